"""The database file while `run` has it open, and what others have done to it meanwhile."""

import contextlib
import os
import sqlite3
from pathlib import Path

from reconciler.model.errors import UserError
from reconciler.store import identity, lock, sqlite, upgrading

_WAL_BYTES_KEPT = 32 << 20


class DatabaseFile:
    def __init__(self, path: Path) -> None:
        """Locks it, checks it, and makes or upgrades it."""
        self._path = path
        with contextlib.ExitStack() as held:
            # Before the locks, whose file should not appear beside one that is not ours.
            identity.is_ours(path)
            require_writable(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = held.enter_context(lock.acquire(path))
            self._signature = lock.sign(path)
            held.callback(lambda: self._signature.close())
            old_format = upgrading.inspect(path)
            self.connection = held.enter_context(sqlite.connect(path, "rw"))
            # Before WAL mode, so that the file's header says it is ours from the first commit.
            upgrading.upgrade(self.connection, path, old_format)
            self._driver = sqlite.driver_of(self.connection)
            self._driver.execute("PRAGMA journal_mode = WAL")
            self._driver.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES_KEPT}")
            self._page_size: int = self._driver.execute("PRAGMA page_size").fetchone()[0]
            self._commits_of_others = self._data_version()
            self._wal = held.enter_context(Path(f"{path}-wal").open("r+b"))
            self._companions = self._inodes_of_companions()
            self._own_stamp = self._stamp()
            self.finish_write()
            self._held = held.pop_all()

    def loss(self) -> str | None:
        """Returns what became of the file, if writes to it would succeed and yet be lost."""
        if not self._is_at_its_path():
            return "deleted or replaced"
        if not identity.is_our_header(os.pread(self._file.fileno(), identity.HEADER_BYTES, 0)):
            return "emptied or overwritten"
        if self._is_hollow():
            return "emptied"
        return "overwritten" if self._stamp() != self._own_stamp and self._differs() else None

    def lost_companions(self) -> bool:
        """Returns whether its -wal or -shm is gone, which hides our commits from all others."""
        return self._inodes_of_companions() != self._companions

    def keep_signed(self) -> None:
        if _inode(lock.signature_of(self._path)) != os.fstat(self._signature.fileno()).st_ino:
            deleted, self._signature = self._signature, lock.sign(self._path)
            deleted.close()

    def rows_were_changed(self) -> bool:
        """Returns whether another program has committed since the last call."""
        before, self._commits_of_others = self._commits_of_others, self._data_version()
        return before != self._commits_of_others

    def finish_write(self) -> None:
        """Moves the commit from the -wal into the file, where it hides nothing that others do."""
        self._own_last_cycle = self._last_cycle()
        if not self.loss():
            # The commit stands even if a full disk prevents this.
            with contextlib.suppress(sqlite3.Error):
                self._driver.execute("PRAGMA wal_checkpoint(PASSIVE)")
            self._own_stamp = self._stamp()

    def close(self) -> None:
        is_debris = self._is_at_its_path() and self._is_hollow()
        if self.loss():
            # Otherwise SQLite would copy these pages into what is now another file.
            self._wal.truncate(0)
        else:
            # In WAL mode, an account that cannot write the directory cannot read a file nobody has
            # open. This fails while another program has it open, or if the disk is full.
            with contextlib.suppress(sqlite3.Error):
                self._driver.execute("PRAGMA journal_mode = DELETE")
        self._held.close()
        if is_debris:
            self._path.replace(f"{self._path}.emptied")

    def _is_at_its_path(self) -> bool:
        return _inode(self._path) == os.fstat(self._file.fileno()).st_ino

    def _is_hollow(self) -> bool:
        """Returns whether it was emptied while SQLite wrote to it, which leaves pages of zeros.

        The second page is never blank, and no save writes it: it holds the format's number.
        """
        second = os.pread(self._file.fileno(), self._page_size, self._page_size)
        return second == bytes(self._page_size)

    def _differs(self) -> bool:
        """Returns whether it is damaged, or is not the database that we last saved to."""
        # SQLite would read the pages that it has in memory.
        self._driver.execute("PRAGMA shrink_memory")
        try:
            is_sound = self._driver.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
            return not is_sound or self._last_cycle() != self._own_last_cycle
        except sqlite3.DatabaseError:
            return True

    def _last_cycle(self) -> list[object]:
        return self._driver.execute("SELECT * FROM last_cycle").fetchall()

    def _data_version(self) -> int:
        return int(self._driver.execute("PRAGMA data_version").fetchone()[0])

    def _inodes_of_companions(self) -> tuple[int | None, int | None]:
        return _inode(Path(f"{self._path}-wal")), _inode(Path(f"{self._path}-shm"))

    def _stamp(self) -> tuple[int, int]:
        stat = os.fstat(self._file.fileno())
        return stat.st_size, stat.st_mtime_ns


def require_writable(path: Path) -> None:
    """An open file stays writable whatever its mode becomes, and to root any file is."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise UserError(
            f"Cannot write the database {path}: it is read-only. Let this account write it."
        )


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
