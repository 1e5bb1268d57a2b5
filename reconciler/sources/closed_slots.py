"""Has the workers find the free slots that refuse every job: one query for each collector."""

from contextlib import closing

from reconciler.matchmaking import slots
from reconciler.matchmaking.kinds import sort_into_kinds
from reconciler.matchmaking.refusals import refusals
from reconciler.model.closed_slots import ClosedSlot, ClosedSlots
from reconciler.model.snapshot import Snapshot
from reconciler.sources.client import PoolClient, PoolWorkers
from reconciler.workers.isolation import each_alone
from reconciler.workers.worker import Query

# With no job to try, an ordinary slot's START is true, and its Requirements is undefined.
_MAY_BE_CLOSED = (
    '(State == "Unclaimed" || State == "Owner") && Draining =!= true && '
    "(SlotBrokenReason =!= undefined || Cpus > 0 && DynamicSlot =!= true && "
    "(START =!= true || Requirements =!= undefined && Requirements =!= true))"
)
# The collector adds all that these refer to.
_ATTRIBUTES = (
    *slots.OWN,
    *("Requirements", "Start", "State", "SlotBrokenReason", "PartitionableSlot"),
    *("NumDynamicSlots", "MachineResources"),
)
# Processor time for one kind of slot.
_SECONDS = 2


class ClosedSlotsQuery(Query, frozen=True):
    clock: int

    def run(self, client: PoolClient) -> list[ClosedSlot]:
        ads = client.ask(self.target, "slot", _ATTRIBUTES, _MAY_BE_CLOSED)
        kinds = sort_into_kinds(ads, slots.OWN, ())
        with closing(each_alone(refusals, [kind.attributes for kind in kinds], _SECONDS)) as found:
            return [
                ClosedSlot(name, refused, idle_for)
                for kind, refused in zip(kinds, found, strict=True)
                if refused
                for name, idle_for in slots.ages(kind, self.clock)
                if idle_for >= 0
            ]


def find(workers: PoolWorkers, pool: Snapshot, deadline: float) -> ClosedSlots:
    views = [view for view in pool.answering_collectors() if view.slots]
    results = workers.run([ClosedSlotsQuery(view.target, deadline, view.clock) for view in views])
    return ClosedSlots(
        {result.target.source: result.value for result in results if result.value is not None},
        frozenset(result.target.source for result in results if result.value is None),
    )
