"""Keeps the garbage collector out of a cycle, and hands the cycle's memory back afterwards."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def freeze() -> None:
    """Hides all that exists after start-up from the garbage collector: it lives to the end."""
    gc.collect()
    gc.freeze()


@contextmanager
def collected_afterwards() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.collect()
        gc.enable()
        # malloc_trim is glibc's, which HTCondor's library needs anyway.
        ctypes.CDLL(None).malloc_trim(0)
