"""Judges kinds of idle job against a pool."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property

from classad2 import ClassAd
from msgspec import structs

from reconciler.matchmaking import policy, schedds
from reconciler.matchmaking.certainty import TIME, changes, is_unknowable, schedd_keeps
from reconciler.matchmaking.clauses import clauses_of
from reconciler.matchmaking.evaluation import Table, Trial
from reconciler.matchmaking.find_blockers import find_impasse
from reconciler.matchmaking.kinds import as_classad
from reconciler.matchmaking.schedds import ScheddPolicy
from reconciler.matchmaking.slots import SlotKind, Slots
from reconciler.model.idle import Attributes, FreeSlot, JobKind, Judgement


class Judge:
    # `htcondor2` must have been imported, or bare names do not reach the other ad.
    def __init__(
        self,
        slots: Slots | None,
        schedds: Mapping[str, Attributes],
        running: Mapping[str, int],
        now: int,
        unread: Collection[str],
        policies: Mapping[str, ScheddPolicy] | None = None,
    ) -> None:
        # `slots` is None if they are not known. `unread` attributes were not asked for.
        self.knows_slots = slots is not None
        self._slots = slots or Slots([], [])
        self._schedds, self._running, self._now, self._unread = schedds, running, now, unread
        self._policies = policies or {}

    @cached_property
    def emptied(self) -> Table:
        """The empty pool at its best: what may yet be true is taken as true."""
        return Table(self._slots.emptied, self._now, self._may_differ, in_doubt=True)

    @cached_property
    def free(self) -> Table:
        """The free slots, with those that have been free longest first."""
        slots = sorted(self._slots.free, key=lambda kind: -max(kind.slots.values()))
        return Table(slots, self._now, self._is_unknown, in_doubt=False)

    def at_present(self, table: Table) -> Table:
        """Returns the same slots, on which only what was tried and is true now counts as met."""

        def doubted(name: str) -> bool:
            return self._is_unknown(name) or (table.doubted(name) and not changes(name))

        return Table(table.slots, table.now, doubted, in_doubt=False)

    def judge(self, kind: JobKind) -> Judgement:
        """Tries one kind of job on the pool. Raises TooComplex or ClassAdException."""
        job = as_classad(kind.attributes, kind.clock)
        schedd = self._schedds.get(kind.schedd, {})
        advertised = as_classad(schedd, self._now)
        on_schedd = policy.runs_on_schedd(job)
        judgement = Judgement(
            kind=structs.replace(kind, attributes={}),
            on_schedd=on_schedd,
            parallel=policy.is_parallel(job),
            deferral=policy.deferral(job, clauses_of("requirements", kind.attributes), kind.clock),
            flocks="FlockTo" in job or schedd.get("totalflockedjobs", "0") != "0",
        )
        if judgement.missed_deferral:
            return judgement
        if (table := self.table_for(kind, job)) is None:
            return structs.replace(judgement, unjudged=self._lack(kind, job))
        trial = self.trial(kind, table)
        if next(trial.matches(), None) is None:
            impasse = find_impasse(trial, "schedd" if on_schedd else "machine")
            return structs.replace(judgement, impasse=impasse)
        running, settings = self._running.get(kind.schedd, 0), self.policy_of(kind).settings
        return structs.replace(
            judgement,
            free_slot=None if on_schedd else self._free_slot(kind, job),
            unjudged="may fit only slots whose ads are cut down" if _is_guess(trial) else "",
            demand=policy.demand(job, advertised),
            limits=policy.limits(kind, job, advertised, settings, running),
        )

    def trial(self, kind: JobKind, table: Table, added: tuple[str, ...] = ()) -> Trial:
        clauses = clauses_of("requirements", kind.attributes) + added
        return Trial(kind.attributes, kind.clock, clauses, table)

    def policy_of(self, kind: JobKind) -> ScheddPolicy:
        return self._policies.get(kind.schedd) or ScheddPolicy()

    def table_for(self, kind: JobKind, job: ClassAd) -> Table | None:
        """Returns the empty pool or, for a job that its schedd runs, that schedd as one slot."""
        if self._lack(kind, job):
            return None
        if not policy.runs_on_schedd(job):
            return self.emptied
        ad = schedds.ad_for_local_jobs(self._schedds[kind.schedd], self.policy_of(kind).settings)
        start = policy.STARTED_BY_SCHEDD[policy.number(job, "JobUniverse")]
        clauses = clauses_of("start", ad | {"start": start}) if start.lower() in ad else ()
        slot = SlotKind(ad, clauses, {kind.schedd: 0})
        return Table([slot], kind.clock, self._doubted_in(ad), in_doubt=True)

    def _lack(self, kind: JobKind, job: ClassAd) -> str:
        """Returns why the job cannot be tried on anything, or ""."""
        if not policy.runs_on_schedd(job):
            return "" if self.knows_slots else "could be tried on no slot, since none was read"
        uses_startd = self.policy_of(kind).settings.get(schedds.USES_STARTD, "").lower() == "true"
        if uses_startd and not policy.in_scheduler_universe(job):
            return "would run on a schedd's own startd, which no collector lists"
        return "" if self._schedds.get(kind.schedd) else "would run on a schedd with no ad"

    def _free_slot(self, kind: JobKind, job: ClassAd) -> FreeSlot | None:
        added = policy.added_by_schedd(kind, job, self.policy_of(kind))
        trial = self.trial(kind, self.free, tuple(added))
        if (slot := next(trial.matches(), None)) is None:
            return None
        chosen = self.free.slots[slot]
        name, free_for = max(chosen.slots.items(), key=lambda pair: pair[1])
        # A clause that reads something changeable may have come true a moment ago.
        steady = not any(
            changes(name) and not (name == TIME and trial.only_worsens(test.clause))
            for test in trial.tests
            if not policy.is_deferral_clause(test.clause)
            for name in test.reads
        )
        cpus = chosen.attributes.get("cpus", "")
        return FreeSlot(name, free_for if steady else 0, int(cpus) if cpus.isdecimal() else 1)

    def _is_unknown(self, name: str) -> bool:
        return name in self._unread or is_unknowable(name)

    def _may_differ(self, name: str) -> bool:
        return self._is_unknown(name) or changes(name)

    def _doubted_in(self, schedd: Attributes) -> Callable[[str], bool]:
        return lambda name: self._may_differ(name) or (schedd_keeps(name) and name not in schedd)


def _is_guess(trial: Trial) -> bool:
    """Returns whether it matches only by what cut-down ads lack."""
    return trial.table.has_cut_down and all(
        trial.table.slots[slot].cut_down
        and not all(test.is_tried(slot) for test in (*trial.tests, *trial.tests_of(slot)))
        for slot in trial.matches()
    )
