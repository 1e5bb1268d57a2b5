"""Keeps the account of incidents as each cycle is saved: their spans, and the time watched."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import batched, starmap
from typing import Any, NamedTuple

from msgspec import structs
from msgspec.json import decode
from sqlalchemy import Connection, bindparam, func, select

from reconciler.model.finding import Finding
from reconciler.model.groups import gather
from reconciler.model.incident import MOST_CORES, Incident, Span
from reconciler.model.names import host_of
from reconciler.model.report import Report
from reconciler.store import tables
from reconciler.store.findings import PRUNED_AT_ONCE, finding_in
from reconciler.store.grouping import LOOKBACK, Grouping, kind_of
from reconciler.store.sqlite import for_each_row, to_json
from reconciler.store.tables import incidents, spans, watched

# Cores that are first counted this soon after their finding opened were lost from its onset.
_SETTLES_WITHIN = 300
# Seconds: a cycle that takes longer has hung, and a shorter pause between two is no gap.
_HUNG, _LEAST_STALL = 300, 60
_WATCHED_PER_ROW = 3600
_DEFAULT_INTERVAL = 60
_AT_ONCE = 5000
_LISTS = [
    Incident.__struct_fields__.index(name)
    for name in ("checks", "machines", "daemons", "owners", "job_ids", "silences")
]


class Cycle(NamedTuple):
    """The times of the cycle that is being saved."""

    now: int
    # When whatever has changed since the last cycle is taken to have changed.
    changed: int
    # From one cycle to the next.
    seconds: float
    # No cores count from before this.
    horizon: int


def incident_in(row: Any) -> Incident:
    values = list(row)
    for index in _LISTS:
        values[index] = decode(values[index])
    return Incident(*values)


def _spans(connection: Connection, query: Any) -> Iterator[Span]:
    return starmap(Span, connection.execute(query).all())


def last_cycle_of(connection: Connection) -> int | None:
    finished = connection.scalar(select(tables.last_cycle.c.finished))
    return int(datetime.fromisoformat(finished).timestamp()) if finished else None


def prune(connection: Connection, ended_before: datetime) -> None:
    for table in spans, incidents, watched:
        old = select(table.c.id).where(table.c.ended < int(ended_before.timestamp()))
        connection.execute(table.delete().where(table.c.id.in_(old.limit(PRUNED_AT_ONCE))))


def add_past(connection: Connection, past: Iterable[Span], now: int) -> None:
    """Groups and stores spans that no cycle recorded. Give them in the order they were noticed."""
    grouping, last_id, touched = Grouping(_DEFAULT_INTERVAL), _last_id(connection), set()
    for batch in batched(past, _AT_ONCE, strict=False):
        for span in batch:
            span.id = last_id = last_id + 1
            grouping.place(span)
            touched.add(span.incident)
        for_each_row(connection, spans.insert(), list(map(structs.astuple, batch)))
    _sum_up(connection, grouping, touched, now)


def adopt_old_findings(connection: Connection) -> None:
    """Makes incidents of the findings of format 0001, which kept no onset and no cost."""
    of = tables.findings.c

    def old_spans() -> Iterator[Span]:
        columns = *(each for each in of if each is not of.began), of.since
        for row in connection.execute(select(*columns).order_by(of.id)):
            span = Span.of(row.id, finding_in(row), row.machine, None)
            # A subject's kind was not kept, but only a GlobalJobId has this form.
            if row.subject.count("#") == 2:
                span.job, span.jobs = row.subject, 1
            if row.resolved:
                span.ended = int(datetime.fromisoformat(row.resolved).timestamp())
            yield span

    add_past(connection, old_spans(), last_cycle_of(connection) or 0)


class Incidents:
    """Writes spans and incidents. It remembers the open spans, so discard it after a rollback."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        still_open = _spans(connection, spans.select().where(spans.c.ended.is_(None)))
        self._open = {(span.finding, span.machine): span for span in still_open}

    def save(
        self,
        standing: Mapping[int, Finding],
        brief: Iterable[tuple[int, Finding, datetime]],
        at: Cycle,
    ) -> None:
        """Takes the open findings by row, and those that closed unsaved, each with its end."""
        before, self._open = self._open, {}
        ended: list[Span] = []
        new: list[Span] = []
        for row, finding, machine, cores in _parts(standing):
            old = before.pop((row, machine), None)
            state = min(cores, MOST_CORES), finding.severity, finding.ignored
            if old and (old.cores, old.severity, old.ignored) == state:
                self._open[row, machine] = old
                continue
            span = self._open[row, machine] = Span.of(row, finding, machine, cores)
            new.append(span)
            if old:
                ended.append(old)
                _continue(span, old, at)
            elif span.daemon_kind == "pool" and span.noticed < at.changed:
                # A machine that has joined a finding of the whole pool.
                span.onset = span.began = at.changed
                span.noticed = at.now
        ended += before.values()
        for span in ended:
            span.ended = max(at.changed, span.noticed, span.began)
        new += (Span.of_closed(*each) for each in brief)
        if new or ended:
            end_it = spans.update().values(ended=bindparam("ended"))
            ends = [(span.ended, span.id) for span in ended]
            for_each_row(self._connection, end_it.where(spans.c.id == bindparam("row")), ends)
            grouping = self._add(new, at)
            _sum_up(self._connection, grouping, {span.incident for span in (*ended, *new)}, at.now)
            for span in self._open.values():
                span.incident = grouping.incident(span.incident)

    def _add(self, new: list[Span], at: Cycle) -> Grouping:
        grouping = Grouping(at.seconds)
        if not new:
            return grouping
        # One of each kind will do: a rack's reboot leaves thousands that differ only in the job.
        kind = spans.c["incident", "check_name", "daemon", "machine", "severity", "onset", "ended"]
        lately = spans.select().where(spans.c.ended >= at.now - LOOKBACK).group_by(*kind)
        known = [*_spans(self._connection, lately)]
        known += [span for span in self._open.values() if span.id]
        for span in {(each.incident, kind_of(each)): each for each in known}.values():
            grouping.note(span)
        self._count_once(new, at)
        new.sort(key=lambda span: (span.daemon_kind == "pool", span.onset))
        costliest: dict[str | None, Span] = {}
        for number, span in enumerate(new, _last_id(self._connection) + 1):
            span.id = number
            if span.daemon_kind == "pool" and not span.incident:
                costliest = costliest or _costliest_by_machine(self._open.values())
                # A sum of other findings must not make one incident of them all.
                if other := costliest.get(span.machine):
                    span.incident, span.onset = other.incident, max(span.onset, other.onset)
            # One that was a notice until now may have become part of something wider.
            if span.incident and (span.onset < at.changed or span.daemon_kind == "pool"):
                grouping.note(span)
            else:
                grouping.place(span)
        for_each_row(self._connection, spans.insert(), list(map(structs.astuple, new)))
        return grouping

    def _count_once(self, new: list[Span], at: Cycle) -> None:
        """Starts each span after any other that may have counted the same cores."""
        losing = [span for span in new if span.cores]
        earliest = max(at.horizon, min((span.began for span in losing), default=at.now))
        of = spans.c
        ends = select(of.machine, of.check_name, of.finding_id, of.ended)
        by_check: dict[str | None, dict[str, int]] = {}
        by_finding: dict[tuple[str | None, str], int] = {}
        counted = ends.where(of.ended > earliest, of.cores > 0).order_by(of.ended)
        for machine, check, finding_id, ended in self._connection.execute(counted):
            by_check.setdefault(machine, {})[check] = by_finding[machine, finding_id] = ended
        for span in losing:
            # Two findings of one check are about different slots.
            others = by_check.get(span.machine, {}).items()
            floors = [ended for check, ended in others if check != span.check_name]
            own = by_finding.get((span.machine, span.finding_id), 0)
            span.began = min(max(span.began, at.horizon, own, *floors), span.ended or at.now)


class Watching:
    """Records when the pool was watched, and how many cores it had."""

    def __init__(self) -> None:
        # When this process last tried to save a cycle.
        self._last: int | None = None

    def cycle(
        self, connection: Connection, report: Report, interval: float, horizon: datetime
    ) -> Cycle:
        """Records the time since the last cycle, unless it is long. Returns this one's times."""
        now, took = int(report.finished.timestamp()), min(report.seconds, _HUNG)
        began, seconds = now - round(took), max(interval, took)
        last, self._last = self._last, now
        saved = last_cycle_of(connection)
        if last is not None and last == saved and 0 <= now - last <= max(3 * seconds, _LEAST_STALL):
            # A change came after the last cycle's second look, and before this one's first.
            changed, began = (last + max(last, began) + 1) // 2, last
        else:
            changed = min(now, saved) if saved else began
            began = max(began, changed)
        if report.found_pool and began < now:
            _add_watched(connection, began, now, min(report.pool_cores, MOST_CORES))
        return Cycle(now, changed, seconds, int(horizon.timestamp()))


def _add_watched(connection: Connection, began: int, ended: int, cores: int) -> None:
    last = connection.execute(watched.select().order_by(watched.c.id.desc()).limit(1)).first()
    if last and last.ended == began and ended - last.began <= _WATCHED_PER_ROW:
        total = last.cores * (began - last.began) + cores * (ended - began)
        longer = watched.update().values(ended=ended, cores=total / (ended - last.began))
        connection.execute(longer.where(watched.c.id == last.id))
    else:
        connection.execute(watched.insert().values(began=began, ended=ended, cores=cores))


def _parts(standing: Mapping[int, Finding]) -> Iterator[tuple[int, Finding, str | None, int]]:
    """Yields each finding's row, the finding, a machine and the cores that it costs there."""
    sums = {row: each for row, each in standing.items() if each.blame.kind == "pool"}
    # A sum of the whole pool takes over dark machines' cores. Their own findings get them back.
    dark = {name: cores for each in sums.values() for name, cores in each.loss.startds}
    for finding in standing.values() if dark else ():
        if finding.cores and finding.blame.kind != "pool":
            dark |= {name: 0 for name, _ in finding.loss.startds}
    for row, finding in standing.items():
        if row not in sums:
            cores = finding.cores or sum(dark.pop(name, 0) for name, _ in finding.loss.startds)
            yield row, finding, finding.machine and finding.machine.lower(), cores
    for row, finding in sums.items():
        left = gather((host_of(name), dark.pop(name, 0)) for name, _ in finding.loss.startds)
        machines = left or {name.lower(): [] for name in finding.evidence.get("machines", ())}
        yield from ((row, finding, machine, sum(cores)) for machine, cores in machines.items())


def _continue(span: Span, old: Span, at: Cycle) -> None:
    """Makes a span carry on from the one before it of the same finding."""
    span.incident, span.onset, span.noticed = old.incident, old.onset, old.noticed
    is_first_count = span.cores and old.cores == 0 and at.now - old.noticed <= _SETTLES_WITHIN
    span.began = old.onset if is_first_count else max(at.changed, old.noticed, old.began)
    if old.severity == "notice" != span.severity:
        span.onset = at.changed


def _costliest_by_machine(still_open: Iterable[Span]) -> dict[str | None, Span]:
    placed = (s for s in still_open if s.incident and s.daemon_kind != "pool" and s.machine)
    ranked = sorted((s for s in placed if s.severity != "notice"), key=lambda s: s.cores or 0)
    return {span.machine: span for span in ranked}


def _last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(spans.c.id))) or 0


def _sum_up(connection: Connection, grouping: Grouping, touched: set[int], now: int) -> None:
    """Rewrites these incidents from their spans, after any merging."""
    move = spans.update().values(incident=bindparam("into"))
    moves = [(grouping.incident(part), part) for part in grouping.merged]
    for_each_row(connection, move.where(spans.c.incident == bindparam("part")), moves)
    stale = touched | {*move for move in moves}
    for ids in batched(sorted(stale), 500, strict=False):
        connection.execute(incidents.delete().where(incidents.c.id.in_(ids)))
        found = _spans(connection, spans.select().where(spans.c.incident.in_(ids)))
        groups = gather((span.incident, span) for span in found)
        summed = [_row(Incident.of(group, now)) for group in groups.values()]
        for_each_row(connection, incidents.insert(), summed)


def _row(incident: Incident) -> tuple[Any, ...]:
    values: Sequence[Any] = structs.astuple(incident)
    return tuple(to_json(value) if isinstance(value, list) else value for value in values)
