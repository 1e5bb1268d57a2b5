"""Judges kinds of idle job against a pool."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property

from msgspec import structs

from reconciler.matchmaking import policy
from reconciler.matchmaking.blame import find_impasse
from reconciler.matchmaking.certainty import changes, is_unknowable, schedd_keeps
from reconciler.matchmaking.clauses import clauses_of
from reconciler.matchmaking.kinds import as_classad
from reconciler.matchmaking.slots import SlotKind, Slots
from reconciler.matchmaking.trial import Table, Trial
from reconciler.model.idle import Attributes, FreeSlot, JobKind, Judgement


class Judge:
    """`htcondor2` must have been imported, or bare names do not reach the other ad."""

    def __init__(
        self,
        slots: Slots | None,
        schedds: Mapping[str, Attributes],
        running: Mapping[str, int],
        now: int,
        unread: Collection[str],
    ) -> None:
        """`slots` is None if they are not known. `unread` attributes were not asked for."""
        self.knows_slots = slots is not None
        self._slots = slots or Slots([], [])
        self._schedds, self._running, self._now, self._unread = schedds, running, now, unread

    @cached_property
    def emptied(self) -> Table:
        return Table(self._slots.emptied, self._now, self._may_differ, in_doubt=True)

    @cached_property
    def free(self) -> Table:
        """Those that have been free longest come first."""
        slots = sorted(self._slots.free, key=lambda kind: -max(kind.slots.values()))
        return Table(slots, self._now, self._is_unknown, in_doubt=False)

    def judge(self, kind: JobKind) -> Judgement:
        """Raises TooComplex or ClassAdException."""
        job = as_classad(kind.attributes, kind.clock)
        schedd = self._schedds.get(kind.schedd, {})
        own_table = self.schedd_table(kind)
        on_schedd = policy.number(job, "JobUniverse") in policy.STARTED_BY_SCHEDD
        judgement = Judgement(
            kind=structs.replace(kind, attributes={}),
            on_schedd=on_schedd,
            parallel=policy.is_parallel(job),
            deferral=policy.deferral(job, clauses_of("requirements", kind.attributes), kind.clock),
            flocks="FlockTo" in job or schedd.get("totalflockedjobs", "0") != "0",
        )
        if judgement.missed_deferral or not (own_table if on_schedd else self.knows_slots):
            return judgement
        trial = self.trial(kind, own_table or self.emptied)
        if next(trial.matches(), None) is None:
            impasse = find_impasse(trial, "schedd" if on_schedd else "machine")
            return structs.replace(judgement, impasse=impasse)
        if on_schedd:
            return judgement
        running = self._running.get(kind.schedd, 0)
        return structs.replace(
            judgement,
            free_slot=self._free_slot(kind),
            policy=policy.holding_back(kind, job, as_classad(schedd, self._now), running),
        )

    def trial(self, kind: JobKind, table: Table, added: tuple[str, ...] = ()) -> Trial:
        clauses = clauses_of("requirements", kind.attributes) + added
        return Trial(kind.attributes, kind.clock, clauses, table)

    def schedd_table(self, kind: JobKind) -> Table | None:
        """For a job that its schedd runs itself: that schedd, as a pool of one slot."""
        universe = policy.number(as_classad(kind.attributes, kind.clock), "JobUniverse")
        schedd = self._schedds.get(kind.schedd)
        if universe not in policy.STARTED_BY_SCHEDD or not schedd:
            return None
        start = policy.STARTED_BY_SCHEDD[universe]
        clauses = clauses_of("start", schedd | {"start": start}) if start.lower() in schedd else ()
        slot = SlotKind(schedd, clauses, {kind.schedd: 0})
        return Table([slot], kind.clock, self._doubted_in(schedd), in_doubt=True)

    def _free_slot(self, kind: JobKind) -> FreeSlot | None:
        trial = self.trial(kind, self.free)
        if (slot := next(trial.matches(), None)) is None:
            return None
        name, free_for = max(self.free.slots[slot].slots.items(), key=lambda pair: pair[1])
        # A clause that reads something changeable may have come true a moment ago.
        tests = (test for test in trial.tests if not policy.is_deferral_clause(test.clause))
        steady = not any(changes(name) for test in tests for name in test.reads)
        return FreeSlot(name, free_for if steady else 0)

    def _is_unknown(self, name: str) -> bool:
        return name in self._unread or is_unknowable(name)

    def _may_differ(self, name: str) -> bool:
        return self._is_unknown(name) or changes(name)

    def _doubted_in(self, schedd: Attributes) -> Callable[[str], bool]:
        return lambda name: self._may_differ(name) or (schedd_keeps(name) and name not in schedd)
