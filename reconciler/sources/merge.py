"""Merges later answers into the views of earlier ones."""

from collections.abc import Iterable

from msgspec import structs

from reconciler.model.names import endpoint, startd_of
from reconciler.model.source import DaemonKind, State, Target
from reconciler.model.views import CollectorView, ScheddView, StartdView, View
from reconciler.sources.client import StartdDirectory
from reconciler.workers.worker import Result


def views_of[V: View](
    view_type: type[V], kind: DaemonKind, results: Iterable[Result]
) -> dict[str, V]:
    views = {}
    for (source, address), view, failure, seconds in results:
        if source.kind == kind:
            failed = view_type(source=source, state=State.FAILED, address=address, failure=failure)
            view = view or failed
            views[source.name] = structs.replace(view, seconds=view.seconds + seconds)
    return views


def carry_over(first: CollectorView, fresh: CollectorView) -> CollectorView:
    if not (first.answered and fresh.answered):
        return fresh
    return structs.replace(
        fresh,
        state=first.state,
        seconds=first.seconds,
        slots=first.slots,
        skipped_ads=first.skipped_ads,
        out_of_scope=first.out_of_scope | fresh.out_of_scope,
        off_limits=first.off_limits,
    )


def patch_slots(view: CollectorView, reply: CollectorView, names: set[str]) -> CollectorView:
    if not reply.answered:
        return reply
    slots, asked = dict(view.slots), {name.lower() for name in names}
    for startd in dict.fromkeys(map(startd_of, names)):
        kept = [slot for slot in slots.pop(startd, ()) if slot.name.lower() not in asked]
        if ads := kept + reply.slots.get(startd, []):
            slots[startd] = ads
    return structs.replace(view, slots=slots, clock=reply.clock, read_at=reply.read_at)


def patch_jobs(view: ScheddView, reply: ScheddView) -> ScheddView:
    if not (view.ok and reply.ok):
        return reply
    jobs = view.jobs | reply.jobs
    for job_id in reply.missing:
        jobs.pop(job_id, None)
    # A schedd tells the time only with a job.
    timed = reply if reply.clock else view
    return structs.replace(
        view,
        address=reply.address,
        jobs=jobs,
        missing=(view.missing | reply.missing).difference(reply.jobs),
        clock=timed.clock,
        read_at=timed.read_at,
    )


def startd_view(
    directory: StartdDirectory, attempts: list[Result], hung: set[Target]
) -> StartdView:
    unasked = directory.unasked[attempts[0].target.source.name]
    if any(result.value is None and result.failure is None for result in attempts):
        return unasked
    answers: dict[str, StartdView] = {}
    for result in attempts:
        if result.value:
            answers.setdefault(endpoint(result.value.processes[0]), result.value)
    failed = structs.replace(unasked, state=State.FAILED, failure=attempts[0].failure)
    return structs.replace(
        next(iter(answers.values()), failed),
        tried={endpoint(result.target.address): result.failure for result in attempts},
        hung=frozenset(endpoint(r.target.address) for r in attempts if r.target in hung),
        trusted=not any(r.value and r.target.address in directory.untrusted for r in attempts),
        seconds=max(result.seconds for result in attempts),
        slots=[*view.slots for view in answers.values()],
        processes=[view.processes[0] for view in answers.values()],
    )
