"""Marks the findings that a silence or an ignore rule covers."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from msgspec import structs

from reconciler.model.finding import Finding, FindingKey
from reconciler.model.memory import Memory, OpenFinding
from reconciler.model.silence import About, Silence, covering


def marked(standing: OpenFinding, silences: Sequence[Silence]) -> OpenFinding:
    finding = standing.finding
    silence = covering(silences, About.finding(finding)) if silences else None
    if (reason := silence and silence.reason) == finding.ignored:
        return standing
    return structs.replace(standing, finding=structs.replace(finding, ignored=reason))


def of_parts(
    total: Finding,
    findings: Mapping[FindingKey, OpenFinding],
    silences: Sequence[Silence],
    before: Memory,
) -> str | None:
    """Returns the reason of a silence that has taken one of its machines out of a sum."""
    machines = dict.fromkeys(total.evidence.get("machines", ()))
    own = (covering(silences, About(total.check, each, each)) for each in machines)
    every = [each.finding for each in findings.values()]
    # Slots that were already silenced were no part of the sum.
    others = [each for each in newly_covered(every, before) if each.loss.slots]
    others += [each for each in every if each.loss.startds]
    reasons = chain(
        (silence.reason for silence in own if silence),
        (each.ignored for each in others if (each.machine or "").lower() in machines),
    )
    return next(filter(None, reasons), None)


def newly_covered(findings: Iterable[Finding], before: Memory) -> tuple[Finding, ...]:
    def was_covered(finding: Finding) -> bool:
        standing = before.findings.get((finding.check, finding.key))
        return bool(standing and standing.finding.ignored)

    return tuple(each for each in findings if each.ignored and not was_covered(each))
