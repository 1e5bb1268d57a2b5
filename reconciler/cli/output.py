"""Prints results on stdout, and progress on stderr."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_CLEAR_LINE = "\r\x1b[K"


def print_json(document: Any) -> None:
    # ASCII alone, so that no name in an ad can drive the terminal.
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    on_terminal = sys.stderr.isatty()

    def show(step: str) -> None:
        if on_terminal:
            print(_CLEAR_LINE + step, end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("")
