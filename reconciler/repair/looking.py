"""Looks at the pool afresh, for the findings that `repair` may act on."""

import math
from collections.abc import Callable, Collection

from msgspec import structs

from reconciler.config import Settings
from reconciler.cycle import cycle
from reconciler.cycle.contact import no_pool
from reconciler.model.action import KillShadow
from reconciler.model.finding import Finding
from reconciler.model.memory import Memory
from reconciler.model.names import listens_at
from reconciler.sources.client import PoolWorkers
from reconciler.sources.reader import Reader


class FreshLook:
    """One cycle of these checks. Raises UserError if there is no pool to look at.

    `memory` may be the service's, since some faults are findings only after being watched.
    """

    def __init__(
        self,
        reader: Callable[..., Reader],
        workers: PoolWorkers,
        settings: Settings,
        memory: Memory,
        checks: Collection[str],
        progress: Callable[[str], None],
    ) -> None:
        reading = reader(workers, settings, clock_start=memory.clock, progress=progress)
        self.report, self.memory, pool = cycle(reading, _to_be_seen_again(memory), checks)
        if not self.report.found_pool:
            raise no_pool(self.report)
        self.findings = self.report.findings
        self._untrusted = {v.source: v.address for v in pool.startds.values() if not v.trusted}

    def doubt(self, finding: Finding) -> str | None:
        standing = self.memory.findings[finding.check, finding.key]
        if standing.verified == -math.inf:
            return "it could not be confirmed just now"
        # Any user may be listening at such an address, and must not get another's run killed.
        witnesses = {
            listens_at(self._untrusted[s]) for s in standing.must_read & self._untrusted.keys()
        }
        kills = (each for each in finding.actions if isinstance(each, KillShadow))
        if any(witnesses - {listens_at(kill.claim)} for kill in kills):
            return "only another job gives the address of its startd: see scope.networks"
        return None


def _to_be_seen_again(memory: Memory) -> Memory:
    """Returns the memory with every finding due for a second look, and no startd left to rest."""
    findings = {k: structs.replace(f, verified=-math.inf) for k, f in memory.findings.items()}
    daemons = {k: structs.replace(d, failing_since=None) for k, d in memory.daemons.items()}
    return structs.replace(memory, findings=findings, daemons=daemons)
