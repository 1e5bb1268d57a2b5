"""Keeps a log that is full, closed or blocked from failing or holding up whoever writes to it."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from queue import SimpleQueue
from threading import Event, Thread

MAX_WAITING_BYTES = 1 << 20
DESCRIPTOR = 2
_FLUSH_WITHIN = 1
# The pipe has no end while a worker lives, so this line marks the end of what we wait for.
_LAST_LINE = "\0"

log = logging.getLogger("stderr")


class Writer:
    """Writes to standard error from a thread. Lines that it cannot write are lost, and counted.

    One thread at a time may call `write`, as a logging handler ensures.
    """

    def __init__(self) -> None:
        self._log = os.dup(DESCRIPTOR)
        self._lines: SimpleQueue[bytes | None] = SimpleQueue()
        # Each count is raised by one thread alone.
        self._bytes_in = self._bytes_out = self._overflowed = 0
        self._thread = Thread(target=self._write_lines, name="log", daemon=True)
        self._thread.start()

    def write(self, text: str) -> None:
        if self._bytes_in - self._bytes_out < MAX_WAITING_BYTES:
            line = text.encode(errors="backslashreplace")
            self._bytes_in += len(line)
            self._lines.put(line)
        else:
            self._overflowed += 1

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(_FLUSH_WITHIN)

    def _write_lines(self) -> None:
        failed = mentioned = 0
        line: bytes | None = b""
        while line is not None:
            line = self._lines.get()
            try:
                if lost := failed + self._overflowed - mentioned:
                    # The newline ends a line of which only a part was taken.
                    self._send(b'\nlevel=warning event="log lines were lost" count=%d\n' % lost)
                    mentioned += lost
                self._send(line or b"")
            except OSError:
                failed += 1
            self._bytes_out += len(line or b"")

    def _send(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._log, data) :]


@contextlib.contextmanager
def captured() -> Iterator[None]:
    """Logs what workers and libraries print to standard error, which must be open."""
    original, stream = os.dup(DESCRIPTOR), sys.stderr
    (read_end, write_end), flushed = os.pipe(), Event()
    Thread(target=_log_printed, args=(read_end, flushed), name="stderr", daemon=True).start()
    os.dup2(write_end, DESCRIPTOR)
    with os.fdopen(write_end, "w", buffering=1, errors="backslashreplace") as sys.stderr:
        try:
            yield
        finally:
            print(f"\n{_LAST_LINE}", file=sys.stderr)
            flushed.wait(_FLUSH_WITHIN)
            os.dup2(original, DESCRIPTOR)
            sys.stderr = stream


def _log_printed(descriptor: int, flushed: Event) -> None:
    with os.fdopen(descriptor, errors="backslashreplace") as pipe:
        for message in _messages(pipe):
            if message == _LAST_LINE:
                flushed.set()
            elif message:
                log.warning(message)


def _messages(lines: Iterable[str]) -> Iterator[str]:
    """Yields each line, but a traceback as one message that begins with its error."""
    frames: list[str] = []
    for line in lines:
        if line.startswith("Traceback ") or (frames and line.startswith(" ")):
            frames.append(line)
        else:
            yield "".join([line, *frames]).rstrip()
            frames = []
