"""The directory of a new capture."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from reconciler.model.errors import UserError


class Destination:
    """Makes the directory, and leaves it as it was if the capture is not finished."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> Destination:
        directory = self._directory
        with self._plain_errors():
            if not directory.exists():
                directory.mkdir(parents=True)
                self._undo.callback(directory.rmdir)
            if not directory.is_dir() or any(directory.iterdir()):
                raise UserError(
                    f"{directory} already exists, and a capture overwrites nothing. "
                    "Name a new or empty directory."
                )
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            with contextlib.suppress(OSError):
                self._undo.close()

    @contextlib.contextmanager
    def new_file(self, name: str) -> Iterator[BinaryIO]:
        path = self._directory / name
        with self._plain_errors(), path.open("xb") as file:
            self._undo.callback(path.unlink)
            yield file

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"Cannot write to {self._directory}: {error.strerror}.") from None
