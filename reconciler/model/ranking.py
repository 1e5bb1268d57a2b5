"""The one order of findings, causes and machines: by severity, then by cost."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from reconciler.model.finding import WORST_FIRST, Finding, Severity
from reconciler.model.report import by_cause

Level = Severity | Literal["ignored"]
LEVELS: tuple[Level, ...] = (*WORST_FIRST, "ignored")


def level(finding: Finding) -> Level:
    return "ignored" if finding.ignored else finding.severity


class Harm(NamedTuple):
    """The counts and costs of some findings. Ignored findings are counted apart, at no cost."""

    critical: int = 0
    warning: int = 0
    notice: int = 0
    ignored: int = 0
    cores: int = 0
    jobs_held_up: int = 0

    @property
    def findings(self) -> int:
        return self.critical + self.warning + self.notice

    @property
    def level(self) -> Level:
        if self.critical or self.warning:
            return "critical" if self.critical else "warning"
        return "notice" if self.notice else "ignored"

    @property
    def rank(self) -> tuple[int, ...]:
        """A sort key: the worst first, and no finding at all last."""
        cost = -self.cores, -self.jobs_held_up, -self.critical, -self.warning, -self.notice
        return LEVELS.index(self.level), *cost, not any(self)


class Cause(NamedTuple):
    """The findings of one check about one daemon at fault."""

    findings: Sequence[Finding]
    harm: Harm


def harm_of(findings: Iterable[Finding]) -> Harm:
    critical = warning = notice = ignored = cores = jobs = 0
    for finding in findings:
        if finding.ignored:
            ignored += 1
            continue
        if finding.severity == "critical":
            critical += 1
        elif finding.severity == "warning":
            warning += 1
        else:
            notice += 1
        cores += finding.cores
        jobs += finding.loss.jobs
    return Harm(critical, warning, notice, ignored, cores, jobs)


def total(harms: Iterable[Harm]) -> Harm:
    return Harm(*map(sum, zip(*harms, strict=True)))


def causes_of(*tiers: Sequence[Finding]) -> list[Cause]:
    """Returns the causes, ordered by the first list of findings that has each, then worst first.

    Within a cause, the findings keep their order.
    """
    groups = by_cause(*tier for tier in tiers)
    causes: list[Cause] = []
    for tier in tiers:
        new = (groups.pop((finding.check, finding.blame), None) for finding in tier)
        causes += sorted(
            (Cause(group, harm_of(group)) for group in new if group), key=lambda c: c.harm.rank
        )
    return causes


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=_rank)


def by_worst_cause(findings: Iterable[Finding]) -> list[Finding]:
    causes = causes_of(worst_first(findings))
    ordered = (*cause.findings for cause in causes)
    return sorted(ordered, key=lambda finding: LEVELS.index(level(finding)))


def _rank(finding: Finding) -> tuple[int, int, int]:
    """Returns a sort key like `Harm.rank`, without the cost of a Harm for each finding."""
    return LEVELS.index(level(finding)), -finding.cores, -finding.loss.jobs
