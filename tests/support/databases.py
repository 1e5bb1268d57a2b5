"""Reads a database as another program would."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path


def query(path, sql, *parameters):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as database:
        return database.execute(sql, parameters).fetchall()


def column(path, sql, *parameters):
    return [value for (value,) in query(path, sql, *parameters)]


def recovered_copy(path, directory):
    """What the next program to open it will find. The original is left for the product."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for suffix in ("", "-wal", "-journal"):
        if Path(f"{path}{suffix}").exists():
            shutil.copy(f"{path}{suffix}", directory / f"copy.db{suffix}")
    # The first read replays the log or rolls back the journal, and needs to write.
    with closing(sqlite3.connect(directory / "copy.db")) as database:
        database.execute("PRAGMA schema_version")
    return directory / "copy.db"
