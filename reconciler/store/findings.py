"""Keeps each finding as one row, from its opening until retention ends."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.json import Decoder, decode
from msgspec.structs import asdict, replace
from sqlalchemy import Connection, bindparam, func, null, select

from reconciler.model.action import AnyAction
from reconciler.model.ages import Sentence
from reconciler.model.finding import Closed, Finding, FindingKey, Loss, timestamp
from reconciler.model.memory import OpenFinding
from reconciler.model.source import Source
from reconciler.model.subject import AnySubject, Subject
from reconciler.store.sqlite import for_each_row, to_json
from reconciler.store.tables import findings as table

# Keeps a cycle short when retention has just been lowered.
PRUNED_AT_ONCE = 20_000
_is_open = table.c.resolved.is_(None)
_COLUMNS = table.c.keys()
_CONTENT = _COLUMNS[_COLUMNS.index("subject") : _COLUMNS.index("first_evidence")]


class _Memory(Struct, gc=False):
    """The `memory` column: what an OpenFinding holds beyond the other columns of its row."""

    signature: str
    listed_by: Source
    entry: str | None = field(name="listing")
    must_read: frozenset[Source] = field(name="needs")
    verified: float
    # A row from format 0001 lacks the rest, until its finding next gets a second look.
    steady_since: float | None = None
    subject: AnySubject | None = None
    actions: Sequence[AnyAction] = ()
    loss: Loss = Loss()
    owned: bool = False
    sentence: Sentence | None = None


class _Saved(NamedTuple):
    id: int
    since: datetime
    # None when it is not known what the row holds.
    standing: OpenFinding | None


def finding_in(row: Sequence[Any]) -> Finding:
    _, check, key, since, _, _, subject, machine, schedd, kind, daemon, *rest = row
    severity, confidence, cores, ignored, summary, remedy, evidence, _, _, began = rest
    return Finding(
        check=check,
        key=key,
        subject=Subject(subject),
        machine=machine,
        schedd=schedd,
        severity=severity,
        confidence=confidence,
        since=datetime.fromisoformat(since),
        began=datetime.fromisoformat(began),
        summary=summary,
        evidence=decode(evidence),
        remedy=remedy,
        blame=Source(kind, daemon),
        cores=cores,
        ignored=ignored,
    )


def finding_at(row: Sequence[Any], now: datetime | None) -> Finding:
    """Returns a row's finding. If it is open, its summary has the ages that it has `now`."""
    finding, memory = finding_in(row), row[_COLUMNS.index("memory")]
    if memory:
        finding = replace(finding, sentence=decode(memory, type=_Memory).sentence)
    return replace(finding, summary=finding.summary_at(now))


def _content(of: Finding) -> tuple[Any, ...]:
    """Returns the columns that can change while a finding is open: `subject` to `evidence`."""
    where = of.subject.name, of.machine, of.schedd, *of.blame
    # An ad can claim any number of cores, and SQLite's integers end at 64 bits.
    weight = of.severity, of.confidence, max(0, min(of.cores, 2**63 - 1)), of.ignored
    return *where, *weight, of.summary, of.remedy, to_json(of.evidence)


def _memory(of: OpenFinding) -> str:
    sources = of.listed_by, of.entry, of.must_read
    facts = of.finding.actions, of.finding.loss, of.finding.owned, of.finding.sentence
    fields = of.signature, *sources, of.verified, of.steady_since, of.finding.subject, *facts
    return to_json(_Memory(*fields))


def load_open(connection: Connection) -> dict[FindingKey, OpenFinding]:
    standing, decoder = {}, Decoder(_Memory)
    for row in connection.execute(table.select().where(_is_open)):
        memory = asdict(decoder.decode(row.memory))
        subject = memory.pop("subject") or Subject(row.subject)
        facts = {name: memory.pop(name) for name in ("actions", "loss", "owned", "sentence")}
        finding = replace(finding_in(row), subject=subject, **facts)
        standing[finding.check, finding.key] = OpenFinding(finding=finding, **memory)
    return standing


def prune(connection: Connection, closed_before: datetime) -> None:
    old = select(table.c.id).where(table.c.resolved < timestamp(closed_before))
    connection.execute(table.delete().where(table.c.id.in_(old.limit(PRUNED_AT_ONCE))))


class Findings:
    """Writes the findings. It remembers the open rows, so discard it after a rollback."""

    def __init__(self, connection: Connection, loaded: Mapping[FindingKey, OpenFinding]) -> None:
        """Takes the open rows to hold what is in `loaded`. The next save rewrites others."""
        self._connection = connection
        self._last_id: int = connection.scalar(select(func.max(table.c.id))) or 0
        open_rows = select(table.c.id, table.c.check_name, table.c.key, table.c.since)
        self._open = {
            (check, key): _Saved(row_id, datetime.fromisoformat(since), loaded.get((check, key)))
            for row_id, check, key, since in connection.execute(open_rows.where(_is_open))
        }

    def saved(self) -> dict[FindingKey, OpenFinding]:
        """Returns what the open rows are known to hold."""
        return {key: each.standing for key, each in self._open.items() if each.standing}

    def save(
        self,
        standing: Mapping[FindingKey, OpenFinding],
        closed: Iterable[tuple[Closed, datetime]],
        now: datetime,
    ) -> list[tuple[int, Finding, datetime]]:
        """Writes what changed. `closed` is all that closed since the last commit, saved or not.

        Returns the row, finding and end of each that closed before it was ever saved.
        """
        brief = []
        before, self._open = self._open, {}
        added: list[tuple[Any, ...]] = []
        changed: list[tuple[Any, ...]] = []
        ended: list[tuple[str, str, int]] = []

        def add(finding: Finding, end: tuple[str | None, str | None], memory: str | None) -> int:
            self._last_id += 1
            identity = self._last_id, finding.check, finding.key, timestamp(finding.since)
            began = timestamp(finding.began)
            added.append((*identity, *end, *_content(finding), None, memory, began))
            return self._last_id

        def take(finding: Finding) -> _Saved | None:
            saved = before.get(key := (finding.check, finding.key))
            return before.pop(key) if saved and saved.since == finding.since else None

        for closing, moment in closed:
            finding = closing.finding
            # Our clock may have stepped back since it opened.
            end = timestamp(max(moment, finding.since)), closing.how
            if saved := take(finding):
                ended.append((*end, saved.id))
                if not saved.standing or saved.standing.finding is not finding:
                    changed.append((*_content(finding), None, saved.id))
            else:
                brief.append((add(finding, end, None), finding, moment))
        for key, each in standing.items():
            if not (saved := take(each.finding)):
                row_id = add(each.finding, (None, None), _memory(each))
                saved = _Saved(row_id, each.finding.since, each)
            elif saved.standing is not each:
                changed.append((*_content(each.finding), _memory(each), saved.id))
                saved = _Saved(saved.id, saved.since, each)
            self._open[key] = saved
        # These closed while saving failed, too long ago for their outcome to be remembered.
        ended += [(timestamp(max(now, s.since)), "expired", s.id) for s in before.values()]

        first_evidence = func.coalesce(table.c.first_evidence, table.c.evidence)
        self._update([*_CONTENT, "memory"], changed, first_evidence=first_evidence)
        self._update(["resolved", "outcome"], ended, memory=null())
        for_each_row(self._connection, table.insert(), added)
        return brief

    def open_rows(self) -> dict[int, Finding]:
        """Returns the findings that the last save left open, by their rows."""
        return {each.id: each.standing.finding for each in self._open.values() if each.standing}

    def _update(self, columns: list[str], rows: list[tuple[Any, ...]], **others: Any) -> None:
        """Updates rows, each given as the columns' values in the table's order and then its id."""
        values: dict[str, Any] = {column: bindparam(column) for column in columns} | others
        update = table.update().values(values).where(table.c.id == bindparam("row"))
        for_each_row(self._connection, update, rows)
