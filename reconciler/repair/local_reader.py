"""Looks at just this host's schedds, and at the startds of their jobs."""

from dataclasses import replace

from msgspec import structs

from reconciler.model.memory import Memory
from reconciler.model.names import listens_at, parent_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Target
from reconciler.repair import shadows
from reconciler.sources.reader import CheckNeeds, Reader


class LocalReader(Reader):
    def first_look(self, memory: Memory, needs: CheckNeeds) -> Snapshot:
        # Every daemon that is remembered would be asked.
        forgetful = structs.replace(memory, findings={}, watches={}, daemons={})
        return super().first_look(forgetful, needs)

    def _schedds(self, pool: Snapshot, needs: CheckNeeds) -> list[Target]:
        here = {shadow.schedd for shadow in shadows.on_this_host()}
        here |= {listens_at(view.address) for view in pool.schedds.values()}
        return [each for each in super()._schedds(pool, needs) if listens_at(each.address) in here]

    def _with_slots_and_queues(self, pool: Snapshot, needs: CheckNeeds) -> Snapshot:
        _, queues = self._read([self._all_jobs(t, needs) for t in self._schedds(pool, needs)])
        pool = replace(pool, schedds=queues)
        # Only a collector knows where a restarted startd listens now.
        slots = {parent_of(job.slot) for job in pool.running_jobs() if job.slot}
        queries = map(self._all_slots, pool.answering_collectors())
        listed, _ = self._read([structs.replace(query, names=slots) for query in queries])
        return replace(pool, collectors=pool.collectors | listed)
