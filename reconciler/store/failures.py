"""Puts what SQLite and the file system report into plain words."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from sqlalchemy.exc import DBAPIError

from reconciler.model.errors import UserError

DAMAGED = "It is damaged. Restore a copy, or move it away to begin a new history."
_NO_ACCESS = "Check that this account may {verb} it and its directory, or name another file."
_NO_SPACE = "Free some space on its disk."
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program holds a lock on it. End that program's transaction.",
    sqlite3.SQLITE_FULL: _NO_SPACE,
    sqlite3.SQLITE_IOERR: "Check its disk for free space and for faults.",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
}


@contextmanager
def as_user_errors(verb: Literal["read", "write"], path: Path) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, sqlite3.Error, OSError, msgspec.DecodeError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        if isinstance(cause, OSError):
            other = f" ({cause.filename})" if cause.filename not in (None, str(path)) else ""
            reason = f"{cause.strerror}{other}"
            advice = _NO_SPACE if cause.errno in (errno.ENOSPC, errno.EDQUOT) else _NO_ACCESS
        elif isinstance(cause, msgspec.DecodeError):
            reason, advice = str(cause), DAMAGED
        else:
            primary_code = getattr(cause, "sqlite_errorcode", 0) & 255
            reason, advice = str(cause), _ADVICE.get(primary_code, "")
        message = f"Cannot {verb} the database {path}: {reason}. {advice.format(verb=verb)}"
        raise UserError(message.strip()) from None
