"""Tells a wrong address or a missing permission from an outage."""

from collections.abc import Mapping

from reconciler.model.errors import UserError
from reconciler.model.memory import Memory
from reconciler.model.report import Report
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import WHAT_TO_CHECK, Failure, Source
from reconciler.sources.reader import Reader


def require_contact(reader: Reader, memory: Memory) -> None:
    addresses = reader.collector_addresses()
    if all(memory.daemon(Source("collector", each)).last_answer is None for each in addresses):
        contact(reader, addresses)


def contact(reader: Reader, addresses: list[str]) -> Snapshot:
    """Returns a pool of only the collectors' daemon ads. Raises UserError if none answers."""
    pool = Snapshot(collectors=reader.ask_collectors(addresses))
    if not pool.answering_collectors():
        raise _no_collector({name: view.failure for name, view in pool.collectors.items()})
    return pool


def no_pool(report: Report) -> UserError:
    if report.collector_answered:
        return UserError(
            "No schedd was found, so there are no jobs to compare. Check that one is running and "
            "in scope; after a collector restarts, its ad can take 5 minutes to come back."
        )
    return _no_collector({s.name: s.reason for s in report.sources if s.kind == "collector"})


def _no_collector(failures: Mapping[str, str | None]) -> UserError:
    lines = ["No collector answered."]
    for name, failure in failures.items():
        advice = WHAT_TO_CHECK.get(Failure(failure or ""), "the messages above")
        lines.append(f"  {name}: {failure}. Check the address, and {advice}.")
    return UserError("\n".join(lines))
