"""When a suspicion becomes a finding, and when a finding closes. Pure."""

from datetime import datetime
from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec import structs

from reconciler.config import Settings
from reconciler.cycle.daemons import unread_namesakes
from reconciler.cycle.suspecting import Suspects
from reconciler.model.finding import Closed, Explanation, Finding, FindingKey, Suspicion
from reconciler.model.memory import KnownDaemon, OpenFinding, Watch
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.text import printable

# An open finding that has not changed gets a second look, and fresh wording, this often.
REVERIFY_AFTER = 300


def signature(suspicion: Suspicion) -> str:
    """Equal for suspicions that are about the same run or ad, and disagree in the same way."""
    encoded = msgspec.msgpack.encode((suspicion.same, suspicion.confidence))
    return blake2b(encoded, digest_size=8).hexdigest()


def due_for_second_look(
    suspicions: dict[FindingKey, Suspicion], pool: Snapshot, settle: float
) -> dict[FindingKey, str]:
    """Their signatures. It leaves out what was verified lately, and what is still being watched."""
    due = {}
    for key, suspicion in suspicions.items():
        seen = signature(suspicion)
        standing, watch = pool.memory.findings.get(key), pool.memory.watches.get(key)
        if standing and standing.signature == seen:
            fresh = pool.now - standing.verified < REVERIFY_AFTER
            if fresh and standing.finding.severity == suspicion.severity:
                continue
        if watch and watch.signature == seen and pool.now + settle - watch.since < suspicion.wait:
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
    watches, opened = _watches(pool, suspects), today.replace(microsecond=0)

    for key, seen in first_look.items():
        suspicion = suspects.current.get(key)
        if suspicion is None or signature(suspicion) != seen or not _was_asked(suspicion, pool):
            continue
        if key in watches and pool.now - watches[key].since < suspicion.wait:
            continue
        if explanation := suspects.explain(key):
            since = findings[key].finding.since if key in findings else opened
            watches.pop(key, None)
            findings[key] = OpenFinding(
                finding=_finding(key, suspicion, explanation, since),
                signature=seen,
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


def _watches(pool: Snapshot, suspects: Suspects) -> dict[FindingKey, Watch]:
    watches = {}
    for key, suspicion in suspects.current.items():
        if suspicion.wait and key not in pool.memory.findings:
            seen, watch = signature(suspicion), pool.memory.watches.get(key)
            since = watch.since if watch and watch.signature == seen else pool.began
            watches[key] = Watch(signature=seen, since=since, needs=suspicion.needs)
    return watches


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
    match suspects.checks[finding.check].analysis:
        case "idle_jobs":
            unjudged = standing.needs & pool.idle.failed or finding.subject in pool.idle.skipped
            return not unjudged and all(_was_read(s, standing, pool) for s in standing.needs)
        case "rules":
            return pool.state(standing.listed_by) is State.OK and (
                standing.listed_by not in pool.rules.failed
            )
    if all(_was_read(source, standing, pool) for source in standing.needs):
        return True
    return (
        pool.state(standing.listed_by) is State.OK
        and not unread_namesakes(standing.listed_by, pool)
        and pool.listing(standing.listed_by, finding.subject) != standing.listing
    )


def _was_read(source: Source, standing: OpenFinding, pool: Snapshot) -> bool:
    view = pool.view(source)
    if view is None:
        return False
    if source.kind == "collector" and source.name == standing.finding.subject:
        return view.answered
    # A probable finding never had the startd's word, so it does not wait for it.
    probable = standing.finding.confidence == "probable"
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
