"""One `run` for each database. The kernel drops the lock however its holder ends."""

import fcntl
import os
import socket
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from reconciler.model.errors import UserError
from reconciler.model.finding import timestamp


def acquire(database: Path) -> BinaryIO:
    """Locks the database itself, which it makes if need be, until the returned file is closed.

    Close it after the connections: closing a file drops all of SQLite's locks on it.
    """
    # SQLite would make it with this mode, and gives the files beside it the same.
    file = os.fdopen(os.open(database, os.O_RDWR | os.O_CREAT, 0o644), "r+b", buffering=0)
    return _locked(file, database)


def sign(database: Path) -> BinaryIO:
    """Locks the file beside it that names the holder. That lock outlasts a deleted database."""
    file = _locked(signature_of(database).open("a+b", buffering=0), database)
    started = timestamp(datetime.now(UTC))
    file.truncate(0)
    file.write(f"process {os.getpid()} on {socket.gethostname()}, since {started}\n".encode())
    return file


def signature_of(database: Path) -> Path:
    return Path(f"{database}.lock")


def _locked(file: BinaryIO, database: Path) -> BinaryIO:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        signature = signature_of(database)
        holder = signature.read_text(errors="replace")[:500].strip() if signature.exists() else ""
        raise UserError(
            f"Another `htcondor-reconciler run` is using {database}{holder and f': {holder}'}. "
            "Stop that one, or name another file with --database."
        ) from None
    return file
