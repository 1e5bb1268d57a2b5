"""Looks at just the part of a pool that one job, slot, machine or user touches."""

from msgspec import structs

from reconciler.config import Settings
from reconciler.explain.lookup import Focus, of_user
from reconciler.matchmaking.certainty import may_be_fetched
from reconciler.matchmaking.policy import EXPLAINED_ATTRIBUTES
from reconciler.model.ads import JobStatus
from reconciler.model.idle import IdleJobs, Judgement
from reconciler.model.names import schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Target
from reconciler.model.views import CollectorView
from reconciler.sources.client import PoolWorkers
from reconciler.sources.idle import analysis
from reconciler.sources.idle.judging import EVERY_JOB
from reconciler.sources.idle.limits import LimitsReader
from reconciler.sources.queries.collector import SlotsQuery
from reconciler.sources.queries.projections import one_of
from reconciler.sources.queries.schedd import JobsQuery
from reconciler.sources.reader import CheckNeeds, Reader

# Someone is waiting for the answer. The kinds of job that are left over are said to be unjudged.
_SECONDS_FOR_A_USER = 10


class FocusedReader(Reader):
    def __init__(self, workers: PoolWorkers, settings: Settings, focus: Focus) -> None:
        super().__init__(workers, settings)
        self._focus = focus
        self._judged: IdleJobs | None = None

    def _all_slots(self, view: CollectorView) -> SlotsQuery:
        query, slots = super()._all_slots(view), self._focus.slots
        return structs.replace(
            query, names=slots, direct_scope=query.direct_scope if slots else None
        )

    def _all_jobs(self, target: Target, needs: CheckNeeds) -> JobsQuery:
        name = target.source.name.lower()
        ids = frozenset(job for job in self._focus.jobs if schedd_of(job).lower() == name)
        return JobsQuery(target, self.settings.deadlines.schedd, ids=ids)

    def _schedds(self, pool: Snapshot, needs: CheckNeeds) -> list[Target]:
        return list(self._focus.schedds)

    def _idle_jobs(self, pool: Snapshot, needs: CheckNeeds) -> IdleJobs:
        if self._focus.kind == "user":
            return structs.replace(self._of_user(pool), graces=needs.idle_graces)
        # The job is judged once, since all the slots of a large pool take a while to read.
        job = self._focus.entry
        if job is None or job.status != JobStatus.IDLE:
            return IdleJobs()
        if self._judged is None:
            # It may be hidden behind a rejected job of its autocluster.
            ahead = f"AutoClusterId =?= {job.autocluster} && LastRejMatchTime =!= undefined"
            wanted = f"{analysis.IDLE} && ({one_of('GlobalJobId', [job.job])} || {ahead})"
            likely = [*EXPLAINED_ATTRIBUTES, *filter(may_be_fetched, job.significant.split(","))]
            judged = analysis.judge(self.workers, pool, self.settings, wanted, job.job, likely)
            limited = LimitsReader(self.workers, pool, self.settings).add_limits(
                judged.judgements, lambda each: each.kind.oldest == job.job and not each.impasse
            )
            own = [each for each in limited if each.kind.oldest == job.job]
            self._judged = structs.replace(judged, judgements=own, graces=needs.idle_graces)
            offered = any(each.kind.was_offered for each in limited)
            if not offered and any(map(_nothing_holds, own)):
                self._judged = self._with_jobs_ahead(pool, self._judged, likely)
        return self._judged

    def _of_user(self, pool: Snapshot) -> IdleJobs:
        wanted = f"{analysis.IDLE} && ({of_user(self._focus.name)})"
        likely = EXPLAINED_ATTRIBUTES
        judged = analysis.judge(
            self.workers, pool, self.settings, wanted, EVERY_JOB, likely, _SECONDS_FOR_A_USER
        )
        limits = LimitsReader(self.workers, pool, self.settings)
        limited = limits.add_limits(judged.judgements, lambda each: not each.impasse)
        return structs.replace(judged, judgements=limited)

    def _with_jobs_ahead(self, pool: Snapshot, judged: IdleJobs, likely: list[str]) -> IdleJobs:
        """Adds the owner's older jobs that cannot start, which its schedd offers first."""
        kind = judged.judgements[0].kind
        older = f"EnteredCurrentStatus <= {kind.clock - kind.idle_for[0]}"
        others = (
            f"AutoClusterId =!= {kind.autocluster or -1} && !({one_of('GlobalJobId', kind.jobs)})"
        )
        wanted = f"{analysis.IDLE} && {older} && {others} && ({one_of('Owner', [kind.owner])})"
        ahead = analysis.judge(self.workers, pool, self.settings, wanted, read_by_slots=likely)
        judgements = [*judged.judgements, *(j for j in ahead.judgements if not j.free_slot)]
        return structs.replace(judged, judgements=judgements, unfinished=ahead.unfinished)


def _nothing_holds(job: Judgement) -> bool:
    return job.awaits_negotiator and not (job.impasse or job.limits.reached or job.parallel)
