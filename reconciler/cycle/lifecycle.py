"""Decides when a suspicion becomes a finding, and when a finding closes."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import structs

from reconciler.checks.common import remedies
from reconciler.checks.common.check import Check
from reconciler.cycle import lost_cores, silencing
from reconciler.cycle.daemons import unread_namesakes
from reconciler.cycle.runner import CheckRunner
from reconciler.model.ages import Sentence
from reconciler.model.finding import (
    Closed,
    Confidence,
    Description,
    Finding,
    FindingKey,
    Suspicion,
    digest,
)
from reconciler.model.memory import KnownDaemon, OpenFinding, Watch
from reconciler.model.names import startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.views import CollectorView, ScheddView, StartdView

# An open finding that has not changed gets a second look, and fresh wording, this often.
REVERIFY_AFTER = 300
# An ad can give any date, and no fault is older than this many seconds.
_OLDEST = 10**9


def due_for_second_look(
    suspicions: dict[FindingKey, Suspicion], pool: Snapshot, settle: float
) -> dict[FindingKey, str]:
    """Returns each suspicion's signature, unless it was lately verified or is still watched."""
    due = {}
    for key, suspicion in suspicions.items():
        seen = suspicion.signature
        standing, watch = pool.memory.findings.get(key), pool.memory.watches.get(key)
        if standing and standing.signature == seen:
            fresh = pool.now - standing.verified < REVERIFY_AFTER
            if fresh and standing.finding.severity == suspicion.severity:
                continue
        too_soon = watch and pool.now + settle - watch.since < suspicion.wait
        if not (watch and too_soon and watch.signature == _watch_signature(suspicion)):
            due[key] = seen
    return due


def advance(
    pool: Snapshot,
    runner: CheckRunner,
    first_look: dict[FindingKey, str],
    known: dict[Source, KnownDaemon],
    today: datetime,
) -> tuple[dict[FindingKey, OpenFinding], dict[FindingKey, Watch], list[Closed]]:
    silences = pool.silences(today)
    findings, closed = dict(pool.memory.findings), []
    for key, standing in pool.memory.findings.items():
        if (suspicion := runner.current.get(key)) and _is_replaced(suspicion, standing, pool):
            closed.append(Closed(_as_last_seen(findings.pop(key), pool), "resolved"))
    watches = _watches(pool, runner, findings, known)

    def update(due: dict[FindingKey, str], summing_up: bool) -> None:
        _open(due, findings, watches, pool, runner, today)
        for key, standing in list(findings.items()):
            if (key[0] in sums) != summing_up:
                continue
            if how := _closing(key, standing, pool, runner, known):
                finding = _as_last_seen(findings.pop(key), pool)
                if why := summing_up and silencing.of_parts(
                    finding, findings, silences, pool.memory
                ):
                    finding, how = structs.replace(finding, ignored=why), "expired"
                closed.append(Closed(finding, how))
            else:
                findings[key] = silencing.marked(standing, silences)

    sums = {name for name, check in runner.checks.items() if check.sum_up}
    update(first_look, summing_up=False)
    costs = lost_cores.costs((f.finding for key, f in findings.items() if key[0] not in sums), pool)
    # A sum rests on findings that have had their second look, and needs none of its own.
    update(due_for_second_look(runner.sum_up(pool, costs, today), pool, 0), summing_up=True)
    lost_cores.count(findings, pool)
    return findings, watches, closed


def _open(
    first_look: dict[FindingKey, str],
    findings: dict[FindingKey, OpenFinding],
    watches: dict[FindingKey, Watch],
    pool: Snapshot,
    runner: CheckRunner,
    today: datetime,
) -> None:
    """Opens or renews a finding for each suspicion that is still as the first look saw it."""
    opened = today.replace(microsecond=0)
    for key, seen in first_look.items():
        suspicion, before = runner.current.get(key), findings.get(key)
        if suspicion is None or suspicion.signature != seen:
            continue
        if State.NOT_ASKED in map(pool.state, suspicion.must_read):
            continue
        if key in watches and pool.now - watches[key].since < suspicion.wait:
            continue
        if before and _lost_confirmation(suspicion, before, pool):
            continue
        if description := runner.describe(key, pool):
            watched = pool.now - watches.pop(key).since if key in watches else 0
            began = opened - timedelta(seconds=int(min(max(description.age, watched), _OLDEST)))
            times = (before.finding.since, before.finding.began) if before else (opened, began)
            steady = before.steady_since if before and before.signature == seen else None
            findings[key] = OpenFinding(
                finding=_finding(key, suspicion, description, today, *times),
                signature=seen,
                steady_since=pool.began if steady is None else steady,
                listed_by=suspicion.listed_by,
                entry=_entry(pool, suspicion.listed_by, suspicion.subject.name),
                must_read=suspicion.must_read,
                verified=pool.now,
            )


def _as_last_seen(standing: OpenFinding, pool: Snapshot) -> Finding:
    """Returns a finding that is closing, with its ages fixed at the last cycle that had it."""
    finding = standing.finding
    if not finding.sentence:
        return finding
    summary = finding.sentence.after(pool.memory.clock - standing.verified)
    return finding if summary == finding.summary else structs.replace(finding, summary=summary)


def _is_replaced(suspicion: Suspicion, standing: OpenFinding, pool: Snapshot) -> bool:
    if standing.signature == suspicion.signature or _lost_confirmation(suspicion, standing, pool):
        return False
    return suspicion.subject.replaces(standing.finding.subject)


def _lost_confirmation(suspicion: Suspicion, standing: OpenFinding, pool: Snapshot) -> bool:
    """Returns whether a confirmed finding looks probable only because a daemon did not answer."""
    if (standing.finding.confidence, suspicion.confidence) != ("confirmed", "probable"):
        return False
    return State.FAILED in map(pool.state, standing.must_read & suspicion.must_read)


def _watch_signature(suspicion: Suspicion) -> str:
    """Returns a signature without the confidence, so a watch outlasts a startd's silence."""
    return digest((suspicion.fingerprint, "confirmed"))


def _watches(
    pool: Snapshot,
    runner: CheckRunner,
    findings: dict[FindingKey, OpenFinding],
    known: dict[Source, KnownDaemon],
) -> dict[FindingKey, Watch]:
    watches = {}
    for key, watch in pool.memory.watches.items():
        if key[0] not in runner.checks or key in runner.current:
            continue
        check = runner.checks[key[0]]
        unjudged = check.name in runner.errors or watch.must_read & check.not_seen_whole(pool)
        unread = not all(_was_read(source, watch.confidence, pool) for source in watch.must_read)
        if (unjudged or unread) and watch.must_read <= known.keys():
            # The watch is kept, and its clock stands still for this cycle.
            watches[key] = structs.replace(watch, since=watch.since + pool.now - pool.memory.clock)
    for key, suspicion in runner.current.items():
        if suspicion.wait and key not in findings:
            seen, before = _watch_signature(suspicion), pool.memory.watches.get(key)
            since = before.since if before and before.signature == seen else pool.began
            watches[key] = Watch(
                signature=seen,
                since=since,
                must_read=suspicion.must_read,
                confidence=suspicion.confidence,
            )
    return watches


def _closing(
    key: FindingKey,
    standing: OpenFinding,
    pool: Snapshot,
    runner: CheckRunner,
    known: dict[Source, KnownDaemon],
) -> Literal["resolved", "expired"] | None:
    if key in runner.current or key[0] in runner.errors:
        return None
    left_scope = any(pool.view(source) is None for source in standing.must_read)
    if key[0] not in runner.checks or left_scope:
        return "expired"
    if _is_known_to_be_gone(standing, runner.checks[key[0]], pool):
        return "resolved"
    forgotten = (
        source not in known or (unread_namesakes(source, pool) and not known[source].namesakes)
        for source in standing.must_read
    )
    return "expired" if any(forgotten) else None


def _is_known_to_be_gone(standing: OpenFinding, check: Check, pool: Snapshot) -> bool:
    """Returns whether a finding that is no longer suspected has ended, and is not just unseen."""
    finding, lister, name = standing.finding, standing.listed_by, standing.finding.subject.name
    job, unseen = pool.job(name), standing.must_read & check.not_seen_whole(pool)
    if unseen or (job and job.withheld):
        return False
    # A finding about a collector itself need not wait for it to refill.
    if finding.blame == Source("collector", name):
        return all(map(pool.answered, standing.must_read))
    was_read = all(_was_read(source, finding.confidence, pool) for source in standing.must_read)
    if was_read or check.analysis:
        return was_read and not check.skipped(pool, name)
    listed_in_full = pool.state(lister) is State.OK and not unread_namesakes(lister, pool)
    return listed_in_full and _entry(pool, lister, name) != standing.entry


def _entry(pool: Snapshot, source: Source, subject: str) -> str | None:
    """Returns what a daemon lists under this name: a job's run, "" for all else, or None."""
    view = pool.view(source)
    if view is None or subject == source.name:
        return ""
    if isinstance(view, ScheddView):
        job = view.jobs.get(subject)
        return f"{job.shadow_starts} {job.claim}" if job and job.running else None
    if isinstance(view, CollectorView):
        is_daemon = subject in view.schedds or subject.lower() in view.slots
        slots = view.slots.get(startd_of(subject), ())
        return "" if is_daemon or pool.named(slots, subject) else None
    return "" if isinstance(view, StartdView) and pool.named(view.slots, subject) else None


def _was_read(source: Source, confidence: Confidence, pool: Snapshot) -> bool:
    view = pool.view(source)
    if view is None:
        return False
    # A probable finding opened without the startd's answer, so it may close without it.
    probable = confidence == "probable"
    if view.ok:
        return probable or not unread_namesakes(source, pool)
    return probable and source.kind == "startd" and view.cannot_be_asked


def _finding(
    key: FindingKey,
    of: Suspicion,
    why: Description,
    today: datetime,
    since: datetime,
    began: datetime,
) -> Finding:
    sentence = Sentence.of(why.summary, today)
    return Finding(
        check=key[0],
        key=key[1],
        subject=of.subject,
        machine=why.machine,
        schedd=why.schedd,
        severity=of.severity,
        confidence=of.confidence,
        since=since,
        began=began,
        summary=sentence.after(0),
        sentence=sentence,
        evidence=why.evidence,
        actions=why.actions,
        remedy=remedies.word(why.actions, remedies.repair_line(key[0], of.blame.name)),
        blame=of.blame,
        loss=why.loss,
        owned=of.owned is not None,
    )
