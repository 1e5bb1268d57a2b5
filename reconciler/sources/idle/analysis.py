"""Has the workers try idle jobs against slots."""

import math
from collections.abc import Mapping, Sequence

from msgspec import structs

from reconciler.config import Settings
from reconciler.matchmaking.expressions import distinct
from reconciler.model.idle import IdleJobs, Judgement
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.sources.client import PoolWorkers
from reconciler.sources.idle.judging import Judgements, JudgeQuery
from reconciler.sources.idle.limits import LimitsReader
from reconciler.sources.idle.queue import IdleJobsQuery, Queue, by_turns

IDLE = 'JobStatus == 1 && JobUniverse =!= 9 && Managed =!= "External"'
# A job can hide behind another only where Requirements does not decide its autocluster.
# A new job has no such list yet, and stringListIMember takes a missing list for an empty one.
_MAY_HIDE = '(isString(AutoClusterAttrs) && !stringListIMember("Requirements", AutoClusterAttrs))'


def analyse(
    workers: PoolWorkers, pool: Snapshot, settings: Settings, graces: Mapping[str, int]
) -> IdleJobs:
    """Judges the jobs that have been idle for the shortest grace, and those that need none."""
    reasons = ["DeferralTime =!= undefined", _MAY_HIDE]
    if graces:
        reasons.insert(0, f"(time() - EnteredCurrentStatus >= {min(graces.values())}) =?= true")
    wanted = f"{IDLE} && ({' || '.join(reasons)})"
    idle = judge(workers, pool, settings, wanted, read_by_slots=pool.memory.read_of_jobs)

    def may_be_starved(job: Judgement) -> bool:
        long_enough = "starved_job" in graces and job.matched_for >= graces["starved_job"]
        return bool(job.free_slot and not job.parallel and (job.hiding or long_enough))

    limits = LimitsReader(workers, pool, settings)
    unlisted = not any(collector.negotiators for collector in pool.collectors.values())
    return structs.replace(
        idle,
        judgements=limits.add_limits(idle.judgements, may_be_starved),
        graces=dict(graces),
        negotiated_ago=limits.negotiated_ago() if unlisted and idle.judgements else None,
    )


def judge(
    workers: PoolWorkers,
    pool: Snapshot,
    settings: Settings,
    constraint: str,
    in_full: str = "",
    read_by_slots: Sequence[str] = (),
    most_seconds: float = math.inf,
) -> IdleJobs:
    """Judges the jobs that meet the constraint, and the job `in_full` clause by clause.

    Slots may read any attribute of a job, so the first of two tries may only learn what to fetch.
    A good guess at `read_by_slots` saves the second.
    """
    limit = settings.deadlines
    schedds = [view.target for view in pool.schedds.values() if view.ok]
    collectors = {view.target: view.clock for view in pool.answering_collectors()}
    failed: set[Source] = set()
    unfinished: set[Source] = set()
    skipped: dict[Source, Sequence[str]] = {}
    for last_try in (False, True):
        queries = [
            IdleJobsQuery(t, limit.schedd, constraint, read_by_slots, in_full) for t in schedds
        ]
        results = workers.run(queries)
        queues: dict[Source, Queue] = {r.target.source: r.value or Queue() for r in results}
        failed |= {result.target.source for result in results if result.failure}
        unfinished |= {source for source, queue in queues.items() if not queue.complete}
        skipped |= {source: queue.skipped for source, queue in queues.items()}
        schedds = [target for target in schedds if queues[target.source].kinds]
        if not schedds:
            judged = Judgements()
            break
        query = JudgeQuery(
            target=next(iter(collectors), schedds[0]),
            deadline=limit.collector + limit.schedd,
            collectors=collectors,
            kinds=by_turns(kind for queue in queues.values() for kind in queue.kinds),
            running={t.source.name: _running(pool, t.source.name) for t in schedds},
            policies={t.source.name: queues[t.source].policy for t in schedds},
            read_by_slots=read_by_slots,
            last_try=last_try,
            seconds_to_judge=min(limit.schedd / 2, most_seconds),
            in_full=in_full,
        )
        [result] = workers.run([query])
        judged = result.value or Judgements()
        failed |= set() if result.value else {target.source for target in schedds}
        if not judged.must_try_again:
            break
        read_by_slots = distinct(read_by_slots, judged.read_of_jobs)

    flocking = {source.name for source, queue in queues.items() if queue.flocks}
    return IdleJobs(
        judgements=[
            structs.replace(each, flocks=True) if each.kind.schedd in flocking else each
            for each in judged.judgements
        ],
        skipped=[*judged.skipped, *(*jobs for jobs in skipped.values())],
        failed=frozenset(failed),
        unfinished=frozenset(unfinished | {Source("schedd", name) for name in judged.unfinished}),
        read_of_jobs=tuple(judged.read_of_jobs),
    )


def _running(pool: Snapshot, schedd: str) -> int:
    return len([job for job in pool.schedds[schedd].jobs.values() if job.running and job.slot])
