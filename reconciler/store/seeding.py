"""Makes a database with a past that no `run` watched, for the demo and the benchmarks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import batched
from pathlib import Path

from reconciler.model.finding import Closed, Finding
from reconciler.model.incident import Span, iso, moment
from reconciler.store import incidents, tables
from reconciler.store.file import DatabaseFile
from reconciler.store.findings import Findings


def seed(
    path: Path,
    past: Iterable[tuple[Finding, datetime]],
    watched: Sequence[tuple[int, int]],
    cores: int,
) -> None:
    """Takes each finding with its end, oldest first, and the times watched in Unix seconds."""
    with closing(DatabaseFile(path)) as file, (connection := file.connection).begin():
        findings, last = Findings(connection, {}), watched[-1][1]

        def spans() -> Iterator[Span]:
            for batch in batched(past, 5000, strict=False):
                closed = [(Closed(finding, "resolved"), ended) for finding, ended in batch]
                for row, finding, ended in findings.save({}, closed, moment(last)):
                    yield Span.of_closed(row, finding, ended)

        incidents.add_past(connection, spans(), last)
        rows = [{"began": began, "ended": ended, "cores": cores} for began, ended in watched]
        connection.execute(tables.watched.insert(), rows)
        connection.execute(tables.last_cycle.insert().values(finished=iso(last), clock=0))
