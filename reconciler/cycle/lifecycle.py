"""When a suspicion becomes a finding, and when a finding closes. Pure."""

from datetime import datetime
from typing import Literal

from msgspec import structs

from reconciler.config import Settings
from reconciler.cycle.daemons import unread_namesakes
from reconciler.cycle.suspecting import Suspects
from reconciler.model.finding import (
    Closed,
    Confidence,
    Explanation,
    Finding,
    FindingKey,
    Suspicion,
    digest,
)
from reconciler.model.memory import KnownDaemon, OpenFinding, Watch
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.text import printable

# An open finding that has not changed gets a second look, and fresh wording, this often.
REVERIFY_AFTER = 300


def due_for_second_look(
    suspicions: dict[FindingKey, Suspicion], pool: Snapshot, settle: float
) -> dict[FindingKey, str]:
    """Their signatures. It leaves out what was verified lately, and what is still being watched."""
    due = {}
    for key, suspicion in suspicions.items():
        seen = suspicion.signature
        standing, watch = pool.memory.findings.get(key), pool.memory.watches.get(key)
        if standing and standing.signature == seen:
            fresh = pool.now - standing.verified < REVERIFY_AFTER
            if fresh and standing.finding.severity == suspicion.severity:
                continue
        too_soon = watch is not None and pool.now + settle - watch.since < suspicion.wait
        if too_soon and watch and watch.signature == _watched(suspicion):
            continue
        due[key] = seen
    return due


def advance(
    pool: Snapshot,
    suspects: Suspects,
    first_look: dict[FindingKey, str],
    known: dict[Source, KnownDaemon],
    settings: Settings,
    today: datetime,
) -> tuple[dict[FindingKey, OpenFinding], dict[FindingKey, Watch], list[Closed]]:
    """The open findings and watches after this cycle, and the findings that it closed."""
    findings, closed = dict(pool.memory.findings), []
    for key, standing in pool.memory.findings.items():
        if (suspicion := suspects.current.get(key)) and _is_another(suspicion, standing, pool):
            closed.append(Closed(findings.pop(key).finding, "resolved"))
    watches, opened = _watches(pool, suspects, findings, known), today.replace(microsecond=0)

    for key, seen in first_look.items():
        suspicion, before = suspects.current.get(key), findings.get(key)
        if suspicion is None or suspicion.signature != seen or not _was_asked(suspicion, pool):
            continue
        if key in watches and pool.now - watches[key].since < suspicion.wait:
            continue
        if before and _lost_its_witness(suspicion, before, pool):
            continue
        if explanation := suspects.explain(key, pool):
            watches.pop(key, None)
            since = before.finding.since if before else opened
            steady = before.steady_since if before and before.signature == seen else None
            findings[key] = OpenFinding(
                finding=_finding(key, suspicion, explanation, since),
                signature=seen,
                steady_since=pool.began if steady is None else steady,
                identity=_identity(suspicion),
                listed_by=suspicion.listed_by,
                listing=pool.listing(suspicion.listed_by, suspicion.subject),
                needs=suspicion.needs,
                verified=pool.now,
            )

    for key, standing in list(findings.items()):
        if how := _closing(key, standing, pool, suspects, known):
            closed.append(Closed(findings.pop(key).finding, how))
        else:
            findings[key] = _with_ignore_rules(standing, settings, today)
    return findings, watches, closed


def _identity(suspicion: Suspicion) -> str | None:
    return None if suspicion.identity is None else digest(suspicion.identity)


def _is_another(suspicion: Suspicion, standing: OpenFinding, pool: Snapshot) -> bool:
    """Returns whether a new run or claim has taken the place of the finding's, under its key."""
    if standing.identity is None or standing.signature == suspicion.signature:
        return False
    if _lost_its_witness(suspicion, standing, pool):
        return False
    return _identity(suspicion) not in (None, standing.identity)


def _lost_its_witness(suspicion: Suspicion, standing: OpenFinding, pool: Snapshot) -> bool:
    """A startd that fails to answer does not take back what it has confirmed."""
    if (standing.finding.confidence, suspicion.confidence) != ("confirmed", "probable"):
        return False
    return any(pool.state(source) is State.FAILED for source in standing.needs & suspicion.needs)


def _watched(suspicion: Suspicion) -> str:
    """A watch goes on whether it is the startd or a collector that tells of its subject."""
    return digest((suspicion.same, "confirmed"))


def _watches(
    pool: Snapshot,
    suspects: Suspects,
    findings: dict[FindingKey, OpenFinding],
    known: dict[Source, KnownDaemon],
) -> dict[FindingKey, Watch]:
    watches = {}
    for key, watch in pool.memory.watches.items():
        if key[0] not in suspects.checks or key in suspects.current:
            continue
        if watch.needs <= known.keys() and not _could_be_seen(key[0], watch, pool, suspects):
            # Its clock stands still for this cycle.
            watches[key] = structs.replace(watch, since=watch.since + pool.now - pool.memory.clock)
    for key, suspicion in suspects.current.items():
        if suspicion.wait and key not in findings:
            seen, before = _watched(suspicion), pool.memory.watches.get(key)
            since = before.since if before and before.signature == seen else pool.began
            watches[key] = Watch(
                signature=seen, since=since, needs=suspicion.needs, confidence=suspicion.confidence
            )
    return watches


def _could_be_seen(check: str, watch: Watch, pool: Snapshot, suspects: Suspects) -> bool:
    """For a watch that is no longer suspected: whether that is known, and not just unseen."""
    if check in suspects.errors or watch.needs & suspects.checks[check].not_seen_whole(pool):
        return False
    return all(_was_read(source, watch.confidence, pool) for source in watch.needs)


def _was_asked(suspicion: Suspicion, pool: Snapshot) -> bool:
    return all(pool.state(source) is not State.NOT_ASKED for source in suspicion.needs)


def _closing(
    key: FindingKey,
    standing: OpenFinding,
    pool: Snapshot,
    suspects: Suspects,
    known: dict[Source, KnownDaemon],
) -> Literal["resolved", "expired"] | None:
    if key in suspects.current or key[0] in suspects.errors:
        return None
    left_scope = any(pool.view(source) is None for source in standing.needs)
    if key[0] not in suspects.checks or left_scope:
        return "expired"
    if _is_settled(standing, pool, suspects):
        return "resolved"
    forgotten = (
        source not in known or (unread_namesakes(source, pool) and not known[source].namesakes)
        for source in standing.needs
    )
    return "expired" if any(forgotten) else None


def _is_settled(standing: OpenFinding, pool: Snapshot, suspects: Suspects) -> bool:
    """For a finding that is no longer suspected: whether that is known, and not just unseen."""
    finding = standing.finding
    if (job := pool.job(finding.subject)) and job.withheld:
        return False
    check = suspects.checks[finding.check]
    if standing.needs & check.not_seen_whole(pool):
        return False
    if finding.blame.kind == "collector" and finding.blame.name == finding.subject:
        return all((view := pool.view(source)) and view.answered for source in standing.needs)
    was_read = all(_was_read(source, finding.confidence, pool) for source in standing.needs)
    if check.analysis:
        return was_read and not (
            check.analysis == "idle_jobs" and finding.subject in pool.idle.undecided
        )
    if was_read:
        return True
    return (
        pool.state(standing.listed_by) is State.OK
        and not unread_namesakes(standing.listed_by, pool)
        and pool.listing(standing.listed_by, finding.subject) != standing.listing
    )


def _was_read(source: Source, confidence: Confidence, pool: Snapshot) -> bool:
    view = pool.view(source)
    if view is None:
        return False
    # A probable finding never had the startd's word, so it does not wait for it.
    probable = confidence == "probable"
    if view.ok:
        return probable or not unread_namesakes(source, pool)
    return probable and source.kind == "startd" and view.cannot_be_asked


def _finding(key: FindingKey, of: Suspicion, why: Explanation, since: datetime) -> Finding:
    return Finding(
        check=key[0],
        key=key[1],
        subject=of.subject,
        machine=why.machine,
        schedd=why.schedd,
        severity=of.severity,
        confidence=of.confidence,
        since=since,
        summary=printable(why.summary),
        evidence=why.evidence,
        remedy=why.remedy,
        blame=of.blame,
        cores=why.cores,
    )


def _with_ignore_rules(standing: OpenFinding, settings: Settings, today: datetime) -> OpenFinding:
    finding, reason = standing.finding, None
    for rule in settings.ignore:
        if rule.covers(finding.check, finding.subject, finding.machine, today):
            reason = rule.reason
            break
    if reason == finding.ignored:
        return standing
    return structs.replace(standing, finding=structs.replace(finding, ignored=reason))
