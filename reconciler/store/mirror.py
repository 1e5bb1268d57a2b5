"""Keeps a table equal to a set of rows, writing only those that changed."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, bindparam

from reconciler.store.sqlite import for_each_row

Row = tuple[Any, ...]


class _Stored(NamedTuple):
    """All that is kept of a part between cycles: 16 bytes a row."""

    hashes: array[int]
    ids: array[int]


class Mirror:
    """Writes one table. It remembers the rows, so discard it after a rollback.

    The `owner_columns` after the id divide the table into parts, such as one for each schedd.
    """

    def __init__(self, connection: Connection, table: Table, owner_columns: int = 0) -> None:
        self._connection, self._table = connection, table
        self._parts: dict[Row, _Stored] = defaultdict(lambda: _Stored(array("q"), array("q")))
        self._last_id = 0
        split = 1 + owner_columns
        for row in connection.execute(table.select().order_by(table.c.id)):
            part, self._last_id = self._parts[row[1:split]], row[0]
            part.hashes.append(hash(row[split:]))
            part.ids.append(self._last_id)

    def replace(self, rows: Iterable[Row]) -> None:
        """Replaces the rows of a table that has one part. New rows get rising ids."""
        self.replace_parts({(): rows})

    def replace_parts(self, parts: Mapping[Row, Iterable[Row] | None]) -> None:
        """Replaces each owner's rows. A part given as None stays, and one not given is deleted."""
        gone = [*self._parts.pop(owner).ids for owner in self._parts.keys() - parts.keys()]
        added: list[Row] = []
        for owner, rows in parts.items():
            if rows is None:
                continue
            old = self._parts[owner]
            unseen = dict(zip(old.hashes, old.ids, strict=True))
            # Equal rows are stored once.
            new = {hash(row): row for row in rows}
            ids = array("q", [unseen.pop(digest, 0) for digest in new])
            for index, row in enumerate(new.values()):
                if not ids[index]:
                    ids[index] = self._last_id = self._last_id + 1
                    added.append((self._last_id, *owner, *row))
            self._parts[owner] = _Stored(array("q", list(new)), ids)
            gone += unseen.values()
        delete = self._table.delete().where(self._table.c.id == bindparam("gone"))
        for_each_row(self._connection, delete, [(row_id,) for row_id in sorted(gone)])
        for_each_row(self._connection, self._table.insert(), added)
