"""Runs one cycle on the part of a pool that a job, machine or user touches, and sums it up."""

from collections.abc import Iterator, Sequence

from reconciler.checks import CHECKS
from reconciler.config import Settings
from reconciler.config.settings import CheckSettings
from reconciler.cycle import cycle
from reconciler.explain import comparing, idle_verdict, job_records, machine_past, user
from reconciler.explain.focused_reader import FocusedReader
from reconciler.explain.lookup import Focus, Lookup, NotFound, checked, is_job_id
from reconciler.explain.machine_past import Database
from reconciler.model import members
from reconciler.model.ads import JobStatus
from reconciler.model.explanation import Comparison, Explanation
from reconciler.model.finding import Finding
from reconciler.model.memory import Memory
from reconciler.model.names import host_of, number_of, schedd_of
from reconciler.model.report import Report
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, State
from reconciler.model.text import counted, duration
from reconciler.sources.reader import Reader

# The other graces are kept: without its grace, every job that is starting would be stuck.
_WITHOUT_GRACE = (
    "unmatchable_job",
    "phantom_job",
    "orphan_job",
    "idle_claim",
    "held_job",
    "closed_machine",
    "eviction_loop",
)
_OF_RUNNING_WORK = ("phantom_job", "stuck_slot")
# Long enough for an update that is on its way to reach the collector.
_SETTLE = 2
_NOTABLE_SKEW = 5
_SIBLINGS = 5


def explanation_of(
    typed: str,
    reader: Reader,
    daemons: Snapshot,
    silenced: Memory,
    database: Database,
    as_user: bool,
) -> Explanation:
    """Explains what the typed id names, given the collectors' daemon ads. Raises UserError."""
    typed, lookup = checked(typed), Lookup(reader, daemons)
    refusal = [f"No schedd knows of a user {typed}. condor_q -allusers lists those with jobs."]
    try:
        focus = None if as_user else lookup.find(typed)
    except NotFound as error:
        focus, refusal = None, [str(error)]
    if focus and focus.record:
        return job_records.explanation(reader, focus.schedds[0], focus.record)
    if focus:
        found = _of_job_or_place(focus, _focused(reader, daemons, focus), lookup, silenced)
        if focus.kind != "machine":
            return found
        if lookup.knows_user(typed):
            found = found.with_notes(f"{typed} is also a user. For that user's jobs, add --user.")
        return machine_past.added_to(found, database)

    if (as_user or not is_job_id(typed)) and (focus := lookup.user(typed)):
        caveats = list(lookup.caveats())
        found = user.explanation(focus, _focused(reader, daemons, focus), bool(caveats))
        return found.with_notes(*caveats)
    if not (as_user or is_job_id(typed) or "@" in typed):
        if isinstance(gone := machine_past.of_gone(typed, database), Explanation):
            return gone.with_notes(*lookup.caveats())
        refusal.append(gone)
    raise NotFound("\n  ".join([*refusal, *lookup.caveats()]))


def _focused(reader: Reader, daemons: Snapshot, focus: Focus) -> FocusedReader:
    focused = FocusedReader(reader.workers, _at_once(reader.settings, focus), focus)
    focused.silent_collectors = {
        name: view for name, view in daemons.collectors.items() if view.failure is Failure.TIMED_OUT
    }
    return focused


def _of_job_or_place(
    focus: Focus, focused: FocusedReader, lookup: Lookup, silenced: Memory
) -> Explanation:
    report, _, pool = cycle(focused, silenced)

    compare = comparing.of_job if focus.kind == "job" else comparing.of_place
    comparisons = compare(pool, focus.name)
    findings = [each for each in report.findings if _concerns(each, focus, comparisons)]
    entry = focus.entry
    if entry and entry.status == JobStatus.IDLE:
        conclusion = idle_verdict.of_idle_job(pool, entry)
    else:
        conclusion = _agreement(focus, comparisons)
    held = entry.hold_reason if entry and entry.status == JobStatus.HELD else None
    explanation = Explanation(
        subject_type=focus.kind,
        subject=focus.name,
        owner=entry.owner if entry else None,
        conclusion=conclusion if held is None else f"Held: {held or 'no reason was given'}",
        comparisons=comparisons,
        matchmaking=next((each.breakdown for each in pool.idle.judgements), None),
        hold_reason=held,
        findings=findings,
        notes=list(_notes(focus, report, lookup.unread, findings)),
    )
    schedd = pool.schedd_of(focus.name) if focus.kind == "job" else None
    if schedd and schedd.ok:
        return job_records.added_to(explanation, focused, schedd.target)
    return explanation


def _at_once(settings: Settings, focus: Focus) -> Settings:
    own = {name: each.severity for name, each in settings.checks.items()}
    waived = {name: CheckSettings(grace=0, severity=own.get(name)) for name in _WITHOUT_GRACE}
    of_whole_pool = {check.name: CheckSettings(enabled=False) for check in CHECKS if check.sum_up}
    changes = {
        "checks": settings.checks | waived | of_whole_pool,
        "rules": tuple(rule.model_copy(update={"grace": 0}) for rule in settings.rules),
        "settle": min(settings.settle, _SETTLE) if focus.slots else 0,
        "scope": settings.scope.model_copy(update={"machines": None}),
    }
    return settings.model_copy(update=changes)


def _concerns(finding: Finding, focus: Focus, comparisons: Sequence[Comparison]) -> bool:
    slots = {each.slot.lower() for each in comparisons if each.slot}
    jobs = {each.job.lower() for each in comparisons if each.job}
    machines, subject = set(map(host_of, slots)), finding.subject.name.lower()
    if focus.kind == "machine" and (finding.machine or "").lower() in machines:
        return True
    if focus.kind == "job" and _lists(finding, focus.name):
        return True
    of_its_daemon = subject == finding.blame.name.lower() and (
        finding.blame.kind != "startd" or host_of(subject) in machines
    )
    of_its_owner = focus.entry is not None and finding.subject.name == focus.entry.owner
    return of_its_daemon or of_its_owner or subject in slots | jobs | machines


def _lists(finding: Finding, job_id: str) -> bool:
    """Returns whether the finding is about a group that the job belongs to."""
    cluster, _, proc = number_of(job_id).partition(".")
    same_schedd = (finding.schedd or "").lower() == schedd_of(job_id).lower()
    return same_schedd and members.includes(finding.evidence.get("members", ()), cluster, proc)


def _agreement(focus: Focus, comparisons: Sequence[Comparison]) -> str:
    if differing := {each.slot for each in comparisons if each.differences}:
        about = f" about {counted(len(differing), 'slot')}" if focus.kind == "machine" else ""
        return f"The views disagree{about}."
    views = [*each.views.values() for each in comparisons]
    states = [view["state"] for view in views]
    if any(state.startswith("not read") for state in states):
        return "Not every daemon could be read. Those that were agree."
    if any(view.get("job") == "not in the ad" for view in views):
        return "The views agree as far as they go: an ad does not name its slot's job."
    if len(states) == 1:
        return f"{states[0].capitalize()}, and on no slot."
    return "The views agree." if states else "It is gone."


def _notes(
    focus: Focus, report: Report, unread: dict[Source, Failure | None], findings: Sequence[Finding]
) -> Iterator[str]:
    if siblings := focus.siblings:
        shown = ", ".join(map(number_of, siblings[:_SIBLINGS]))
        more = ", ..." if len(siblings) > _SIBLINGS else ""
        yield f"Its cluster has {counted(len(siblings), 'other job')}: {shown}{more}"
    for machine in report.machines:
        if machine.skew and abs(machine.skew) > _NOTABLE_SKEW:
            yield (
                f"The clock of {machine.name} is {duration(machine.skew)} "
                f"{'ahead of' if machine.skew > 0 else 'behind'} the collector's. "
                "Each age here is taken on one clock, so it is right all the same."
            )
    troubled = {Source(s.kind, s.name): s.reason for s in report.sources if s.state is not State.OK}
    for source, reason in {**unread, **troubled}.items():
        yield f"{source}: {reason}."
    for run in report.checks:
        if run.error:
            yield f"The check {run.name} failed: {run.error}"
        elif run.unjudged and run.name in _OF_RUNNING_WORK and focus.slots:
            yield f"Not judged by {run.name}: {run.unjudged}."
    if any(finding.check in _WITHOUT_GRACE for finding in findings):
        yield "No grace was waited, so a finding may yet pass by itself. `check` waits for it."
