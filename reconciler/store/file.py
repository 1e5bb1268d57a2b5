"""Holds the database file open for `run`, and notices what other programs do to it."""

import contextlib
import os
import sqlite3
from pathlib import Path
from typing import Literal

from reconciler.model.errors import UserError
from reconciler.store import identity, lock, sqlite, upgrading

_WAL_BYTES_KEPT = 32 << 20


class DatabaseFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with contextlib.ExitStack() as held:
            # Before locking, so that no .lock file appears beside another program's file.
            identity.is_ours(path)
            require_writable(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = held.enter_context(lock.acquire(path))
            self._pid_file = lock.write_pid_file(path)
            held.callback(lambda: self._pid_file.close())
            old_format = upgrading.inspect(path)
            self.connection = held.enter_context(sqlite.connect(path, "rw"))
            # Before WAL mode, so that the file's header says it is ours from the first commit.
            upgrading.upgrade(self.connection, path, old_format)
            self._driver = sqlite.driver_of(self.connection)
            self._driver.execute("PRAGMA journal_mode = WAL")
            self._driver.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES_KEPT}")
            self._page_size: int = self._driver.execute("PRAGMA page_size").fetchone()[0]
            self._commits_of_others = self._count_commits()
            self._wal = held.enter_context(Path(f"{path}-wal").open("r+b"))
            self._wal_and_shm = self._wal_and_shm_inodes()
            self._as_we_left_it = self._size_and_mtime()
            self.finish_write()
            self._held = held.pop_all()

    def loss(self) -> str | None:
        """Returns what became of the file, if writes to it would succeed and yet be lost."""
        if not self._is_at_its_path():
            return "deleted or replaced"
        if not identity.is_our_header(os.pread(self._file.fileno(), identity.HEADER_BYTES, 0)):
            return "emptied or overwritten"
        if self._has_blank_pages():
            return "emptied"
        touched = self._size_and_mtime() != self._as_we_left_it
        return "overwritten" if touched and self._is_damaged_or_another() else None

    def lost_wal_or_shm(self) -> bool:
        """Returns whether the -wal or -shm file is gone, which hides our commits from readers."""
        return self._wal_and_shm_inodes() != self._wal_and_shm

    def restore_pid_file(self) -> None:
        if _inode(lock.pid_file_of(self._path)) != os.fstat(self._pid_file.fileno()).st_ino:
            deleted, self._pid_file = self._pid_file, lock.write_pid_file(self._path)
            deleted.close()

    def other_writer(self) -> Literal["command", "stranger"] | None:
        """Returns who else has committed since the last call. A command hides a stranger."""
        before, self._commits_of_others = self._commits_of_others, self._count_commits()
        if before == self._commits_of_others:
            return None
        return "stranger" if before[1] == self._commits_of_others[1] else "command"

    def finish_write(self) -> None:
        """Moves the commit from the -wal into the file, so that `loss` sees any later damage."""
        self._own_last_cycle = self._last_cycle()
        if not self.loss():
            # The commit stands even if a full disk prevents this.
            with contextlib.suppress(sqlite3.Error):
                self._driver.execute("PRAGMA wal_checkpoint(PASSIVE)")
            self._as_we_left_it = self._size_and_mtime()

    def close(self) -> None:
        was_emptied = self._is_at_its_path() and self._has_blank_pages()
        if self.loss():
            # Otherwise SQLite would copy these pages into what is now another file.
            self._wal.truncate(0)
        else:
            # In WAL mode, an account that cannot write the directory cannot read a file nobody has
            # open. This fails while another program has it open, or if the disk is full.
            with contextlib.suppress(sqlite3.Error):
                self._driver.execute("PRAGMA journal_mode = DELETE")
        self._held.close()
        if was_emptied:
            self._path.replace(f"{self._path}.emptied")

    def _is_at_its_path(self) -> bool:
        return _inode(self._path) == os.fstat(self._file.fileno()).st_ino

    def _has_blank_pages(self) -> bool:
        """Returns whether the file was emptied while SQLite wrote, which leaves pages of zeros.

        The second page is never blank, and no save writes it: it holds the format's number.
        """
        second = os.pread(self._file.fileno(), self._page_size, self._page_size)
        return second == bytes(self._page_size)

    def _is_damaged_or_another(self) -> bool:
        # SQLite would read the pages that it has in memory.
        self._driver.execute("PRAGMA shrink_memory")
        try:
            is_sound = self._driver.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
            return not is_sound or self._last_cycle() != self._own_last_cycle
        except sqlite3.DatabaseError:
            return True

    def _last_cycle(self) -> list[object]:
        return self._driver.execute("SELECT * FROM last_cycle").fetchall()

    def _count_commits(self) -> list[int]:
        """Returns a number that any other program's commit changes, and one that ours count in."""
        pragmas = "data_version", "user_version"
        return [self._driver.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas]

    def _wal_and_shm_inodes(self) -> tuple[int | None, int | None]:
        return _inode(Path(f"{self._path}-wal")), _inode(Path(f"{self._path}-shm"))

    def _size_and_mtime(self) -> tuple[int, int]:
        stat = os.fstat(self._file.fileno())
        return stat.st_size, stat.st_mtime_ns


def require_writable(path: Path) -> None:
    """Refuses a read-only file, though an open file stays writable and root may write any."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise UserError(
            f"Cannot write the database {path}: it is read-only. Let this account write it."
        )


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
