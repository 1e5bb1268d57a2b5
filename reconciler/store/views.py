"""Saves the three views. A daemon that was not read keeps the rows of its last answer."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from itertools import chain
from operator import attrgetter

from sqlalchemy import Connection

from reconciler.model.finding import timestamp
from reconciler.model.snapshot import Snapshot
from reconciler.model.views import CollectorView, View
from reconciler.store import tables
from reconciler.store.mirror import Mirror, Row

# In the order of the tables' columns.
_SLOT = ("name", "state", "activity", "job", "claim", "entered_activity")
_in_startd = attrgetter(*_SLOT)
_in_collector = attrgetter(*_SLOT, "cpus", "offline")
_in_schedd = attrgetter(
    *("id", "status", "slot", "claim", "shadow_starts", "shadow_started"),
    *("disconnected_at", "remote_pool"),
)


class Views:
    def __init__(self, connection: Connection) -> None:
        self._jobs = Mirror(connection, tables.jobs, owner_columns=1)
        self._listed = Mirror(connection, tables.collector_slots, owner_columns=1)
        self._direct = Mirror(connection, tables.startd_slots, owner_columns=1)
        self._readings = Mirror(connection, tables.readings, owner_columns=2)

    def save(self, pool: Snapshot, now: datetime) -> None:
        self._jobs.replace_parts(_parts(pool.schedds, lambda v: map(_in_schedd, v.jobs.values())))
        self._listed.replace_parts(
            _parts(pool.collectors, lambda v: map(_in_collector, chain(*v.slots.values())))
        )
        self._direct.replace_parts(_parts(pool.startds, lambda v: map(_in_startd, v.slots)))
        read_now = [(timestamp(now),)]
        self._readings.replace_parts(
            {view.source: read_now if _was_read(view) else None for view in pool.views()}
        )


def _parts[V: View](
    views: Mapping[str, V], rows: Callable[[V], Iterable[Row]]
) -> dict[Row, Iterable[Row] | None]:
    return {(name,): rows(view) if _was_read(view) else None for name, view in views.items()}


def _was_read(view: View) -> bool:
    # A collector that answered only at the second look counts as refilling, and gave no slots.
    return view.ok or (isinstance(view, CollectorView) and view.answered and bool(view.slots))
