"""Allows one `run` for each database. The kernel drops the lock however its holder ends."""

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


def write_pid_file(database: Path) -> BinaryIO:
    """Locks the .lock file and names this process in it. That lock outlasts a deleted database."""
    file = _locked(pid_file_of(database).open("a+b", buffering=0), database)
    started = timestamp(datetime.now(UTC))
    file.truncate(0)
    file.write(f"process {os.getpid()} on {socket.gethostname()}, since {started}\n".encode())
    return file


def pid_file_of(database: Path) -> Path:
    return Path(f"{database}.lock")


def _locked(file: BinaryIO, database: Path) -> BinaryIO:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        pid_file = pid_file_of(database)
        holder = pid_file.read_text(errors="replace")[:500].strip() if pid_file.exists() else ""
        raise UserError(
            f"Another `htcondor-reconciler run` is using {database}{holder and f': {holder}'}. "
            "Stop that one, or name another file with --database."
        ) from None
    return file
