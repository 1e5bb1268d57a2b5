"""Looks at just this host's schedds, and at the startds of their jobs."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from msgspec import structs

from reconciler.model.memory import Memory
from reconciler.model.names import parent_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Target
from reconciler.repair.shadows import spellings
from reconciler.sources.reader import CheckNeeds, Reader


class LocalReader(Reader):
    def __init__(self, here: Collection[str], *args: Any, **options: Any) -> None:
        """`here` has this host's schedds, whose last shadows may end during a look."""
        super().__init__(*args, **options)
        self._here = here

    def first_look(self, memory: Memory, needs: CheckNeeds) -> Snapshot:
        # Every daemon that is remembered would be asked.
        forgetful = structs.replace(memory, findings={}, watches={}, daemons={})
        return super().first_look(forgetful, needs)

    def _schedds(self, pool: Snapshot, needs: CheckNeeds) -> list[Target]:
        located = super()._schedds(pool, needs)
        return [each for each in located if spellings(each.address) & set(self._here)]

    def _with_slots_and_queues(self, pool: Snapshot, needs: CheckNeeds) -> Snapshot:
        _, queues = self._read([self._all_jobs(t, needs) for t in self._schedds(pool, needs)])
        pool = replace(pool, schedds=queues)
        # Only a collector knows where a restarted startd listens now.
        slots = {parent_of(job.slot) for job in pool.running_jobs() if job.slot}
        queries = map(self._all_slots, pool.answering_collectors())
        listed, _ = self._read([structs.replace(query, names=slots) for query in queries])
        return replace(pool, collectors=pool.collectors | listed)
