"""Reads incidents. It needs only read permission, and never holds `run` up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    MetaData,
    Select,
    Table,
    and_,
    func,
    select,
    true,
)

from reconciler.checks import TITLES
from reconciler.model.finding import Finding
from reconciler.model.groups import gather
from reconciler.model.incident import Costed, Incident, Repair, iso
from reconciler.model.period import HOUR, Before, Lost, Period
from reconciler.store import history, identity, sqlite, tables
from reconciler.store.failures import as_user_errors
from reconciler.store.findings import finding_at
from reconciler.store.incidents import adopt_old_findings, incident_in, last_cycle_of
from reconciler.store.tables import findings, incidents, last_cycle, spans, watched

# A running daemon's last cycle is about this recent, so that much is no gap in watching.
_BETWEEN_CYCLES = 300
# A period's losses are placed in time to one part in so many, which is finer than its chart.
_GRAINS = 300
_FOREVER = 2**40
_of = spans.c


class Recorded(NamedTuple):
    """A finding as it was last verified, and how it closed."""

    row: int
    finding: Finding
    resolved: datetime | None
    outcome: str | None


@contextmanager
def reading(path: Path, inside_run: bool = False) -> Iterator[Past]:
    """Gives one steady view of the database. Raises UserError if it cannot be read.

    `run` must not look at the file's header: closing a file drops all of a process's locks on it.
    """
    with (
        as_user_errors("read", path),
        sqlite.connect(path, "ro") if inside_run else history.connect(path) as connection,
        connection.begin(),
    ):
        if identity.format_of(connection, path) == "0001":
            _stand_in_for_new_tables(connection)
        yield Past(connection)


def recent_incidents(path: Path, machine: str, limit: int = 5) -> list[Costed]:
    """Returns a machine's latest incidents, newest first. Raises UserError if it cannot."""
    with reading(path) as past:
        return past.of_machine(machine, limit)


def _stand_in_for_new_tables(connection: Connection) -> None:
    """Makes them for this connection alone, since only `run` may upgrade the file."""
    for table in spans, incidents, watched, tables.repairs:
        table.to_metadata(MetaData(), schema="temp").create(connection)
    adopt_old_findings(connection)


class Past:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.last_cycle = last_cycle_of(connection)

    def period(self, since: int, until: int, machine: str | None = None) -> Period:
        where = _on(machine) if machine else true()
        grain = max(1, (until - since) // _GRAINS)
        losses = self._losses(since, until, where & _overlaps(spans, since, until), grain)
        every = self._costed(losses, _overlaps(incidents, since, until))
        every.sort(key=lambda e: (-e.measured_core_hours, -e.incident.jobs, e.incident.began))
        watches = self._watches(since, until)
        first = self._connection.scalar(select(func.min(watched.c.began))) or _FOREVER
        is_measured = watches or any(each.cost_is_known for each in every)
        return Period(
            since=since,
            until=until,
            machine=machine,
            last_cycle=self.last_cycle,
            incidents=[each for each in every if each.incident.severity != "notice"],
            notices=[each for each in every if each.incident.severity == "notice"],
            losses=losses,
            core_hours_lost=sum(e.measured_core_hours for e in every) if is_measured else None,
            pool_core_hours=_pool_core_hours(watches, losses),
            unrecorded_until=min(first, until) if first > since else None,
            not_watching=self._gaps(watches, max(since, first), until),
            before=self._before(2 * since - until, since, where),
        )

    def of_machine(self, machine: str, limit: int) -> list[Costed]:
        """Returns its latest incidents, newest first, each with what it cost on this machine."""
        its_own = select(_of.incident).where(_on(machine), _of.severity != "notice")
        latest = select(incidents.c.id).where(incidents.c.id.in_(its_own))
        return self._listed(latest.order_by(incidents.c.began.desc()).limit(limit), _on(machine))

    def last_ended(self, limit: int, check: str | None) -> list[Costed]:
        """Returns the incidents that ended last: of one check, or else of all but notices."""
        which = incidents.c.severity != "notice"
        if check:
            which = incidents.c.checks.contains(f'"{check}"', autoescape=True)
        ended = select(incidents.c.id).where(incidents.c.ended.is_not(None), which)
        return self._listed(ended.order_by(incidents.c.ended.desc()).limit(limit), true())

    def incident(self, number: int) -> tuple[Costed, list[Lost]] | None:
        """Returns an incident and its losses. One that was merged into another gives that one."""
        number = self._connection.scalar(select(_of.incident).where(_of.id == number)) or number
        losses = self._losses(0, _FOREVER, _of.incident == number, grain=1)
        found = self._costed(losses, incidents.c.id == number)
        return (found[0], losses) if found else None

    def rows_of(self, incident: int) -> Sequence[int]:
        """Returns the rows of an incident's findings, oldest first."""
        rows = select(_of.finding).where(_of.incident == incident).distinct()
        return self._connection.scalars(rows.order_by(_of.finding)).all()

    def findings(self, rows: Sequence[int]) -> list[Recorded]:
        chosen = findings.select().where(findings.c.id.in_(rows)).order_by(findings.c.id)
        now = _moment(self._connection.scalar(select(last_cycle.c.finished)))
        return [
            Recorded(row.id, finding_at(row, now), _moment(row.resolved), row.outcome)
            for row in self._connection.execute(chosen)
        ]

    def times_of(self, finding_id: str) -> dict[int, list[int]]:
        """Returns the row of each time that a finding opened, newest first, with its incidents."""
        found = select(_of.finding, _of.incident).where(_of.finding_id == finding_id).distinct()
        return gather(map(tuple, self._connection.execute(found.order_by(_of.finding.desc()))))

    def knows_machine(self, machine: str) -> bool:
        """Returns whether it had an incident, or is a startd that is remembered."""
        startds = select(tables.daemons.c.name).where(tables.daemons.c.kind == "startd")
        hosts = (name.rpartition("@")[2] for name in self._connection.scalars(startds))
        return any(f"{host}.".startswith(f"{machine.lower()}.") for host in hosts) or bool(
            self._connection.scalar(select(_of.id).where(_on(machine)).limit(1))
        )

    def _listed(self, chosen: Select[int], where: ColumnElement[bool]) -> list[Costed]:
        ids = self._connection.scalars(chosen).all()
        losses = self._losses(0, _FOREVER, _of.incident.in_(ids) & where, grain=_FOREVER)
        found = self._costed(losses, incidents.c.id.in_(ids))
        return sorted(found, key=lambda each: ids.index(each.incident.id))

    def _losses(self, since: int, until: int, where: ColumnElement[bool], grain: int) -> list[Lost]:
        """Returns the losses, with those as one that begin and end in the same `grain` seconds."""
        # What is open counts up to the last cycle, since nothing is known of the time after it.
        began = func.max(_of.began, since, type_=Integer)
        last_known = func.min(func.coalesce(_of.ended, self.last_cycle or 0), until)
        ended = func.max(began, last_known, type_=Integer)
        hours = func.sum(_of.cores * (ended - began) * (1 / HOUR))
        alike = _of.incident, _of.machine, _of.check_name
        query = select(*alike, func.min(began), func.max(ended), hours).where(where)
        query = query.group_by(*alike, began // grain, ended // grain, _of.cores.is_(None))
        return list(map(Lost._make, self._connection.execute(query).all()))

    def _costed(self, losses: Sequence[Lost], where: ColumnElement[bool]) -> list[Costed]:
        hours: dict[int, float] = defaultdict(float)
        for lost in losses:
            hours[lost.incident] += lost.core_hours or 0
        unknown = {lost.incident for lost in losses if lost.core_hours is None}
        rows = self._connection.execute(incidents.select().where(where)).all()
        found = [incident_in(row) for row in rows if row[0] in hours]
        repairs = self._repairs(found)
        return [
            Costed(
                incident=each,
                summary=each.summary(TITLES),
                measured_core_hours=hours[each.id],
                cost_is_known=each.id not in unknown,
                repairs=repairs.get(each.id, ()),
            )
            for each in found
        ]

    def _repairs(self, of: Sequence[Incident]) -> dict[int, list[Repair]]:
        """Returns the repairs of each incident: those begun while one of its findings was open."""
        done, first = tables.repairs.c, min((each.began for each in of), default=_FOREVER)
        columns = done["finding", "started", "who", "action", "outcome"]
        lately = done.started >= iso(min(first, self.last_cycle or 0))
        rows = self._connection.execute(select(*columns).where(lately).order_by(done.id)).all()
        if not rows:
            return {}
        times = select(_of.finding_id, _of.incident, _of.onset, _of.ended)
        times = times.where(_of.finding_id.in_(select(done.finding).where(lately)))
        by_finding = gather((row[0], row[1:]) for row in self._connection.execute(times))
        starts: dict[tuple[int, str, str, str], list[int]] = defaultdict(list)
        for finding, text, who, action, outcome in rows:
            started = int(datetime.fromisoformat(text).timestamp())
            # An end is only known to within a cycle, so a cure may seem to come after it.
            during = {
                incident
                for incident, onset, ended in by_finding.get(finding, ())
                if onset <= started <= (ended or _FOREVER) + _BETWEEN_CYCLES
            }
            if during:
                starts[max(during), who, action, outcome].append(started)
        return gather(
            (incident, Repair(min(each), who, action, outcome, len(each)))
            for (incident, who, action, outcome), each in starts.items()
        )

    def _watches(self, since: int, until: int) -> list[tuple[int, int, float]]:
        rows = watched.select().where(watched.c.ended > since, watched.c.began < until)
        return [
            (max(since, began), min(until, ended), cores)
            for _, began, ended, cores in self._connection.execute(rows.order_by(watched.c.began))
        ]

    def _gaps(
        self, watches: Sequence[tuple[int, int, float]], since: int, until: int
    ) -> list[tuple[int, int]]:
        gaps, reached = [], since
        for began, ended, _ in watches:
            if began > reached:
                gaps.append((reached, began))
            reached = max(reached, ended)
        is_running = reached == self.last_cycle and until - reached <= _BETWEEN_CYCLES
        return gaps if reached >= until or is_running else [*gaps, (reached, until)]

    def _before(self, since: int, until: int, where: ColumnElement[bool]) -> Before | None:
        if not (watches := self._watches(since, until)):
            return None
        ended = func.min(func.coalesce(_of.ended, self.last_cycle), until)
        seconds = func.max(0, ended - func.max(_of.began, since))
        counted = func.count(_of.incident.distinct()).filter(_of.severity != "notice")
        totals = select(func.total(_of.cores * seconds), counted)
        lost, count = self._connection.execute(
            totals.where(where, _overlaps(spans, since, until))
        ).one()
        return Before(lost / HOUR, count, sum(ended - began for began, ended, _ in watches))


def _on(machine: str) -> ColumnElement[bool]:
    """Matches a machine's full name, or that name without its domain."""
    name = machine.lower()
    # The slash is the character after the dot.
    return (_of.machine == name) | ((_of.machine > f"{name}.") & (_of.machine < f"{name}/"))


def _overlaps(table: Table, since: int, until: int) -> ColumnElement[bool]:
    return and_(table.c.ended.is_(None) | (table.c.ended > since), table.c.began <= until)


def _pool_core_hours(watches: Sequence[tuple[int, int, float]], losses: Sequence[Lost]) -> float:
    """Returns the pool's mean size, over all the time in which a loss could be counted."""
    seconds = sum(ended - began for began, ended, _ in watches)
    if not seconds:
        return 0
    mean = sum(cores * (ended - began) for began, ended, cores in watches) / seconds
    first = min([watches[0][0], *(lost.began for lost in losses if lost.core_hours)])
    last = max([watches[-1][1], *(lost.ended for lost in losses if lost.core_hours)])
    return mean * (last - first) / HOUR


def _moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
