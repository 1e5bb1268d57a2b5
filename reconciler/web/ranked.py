"""Ranks a Report's findings, causes and checks with the worst first, once for each Report."""

from reconciler.model.finding import Finding
from reconciler.model.groups import gather
from reconciler.model.ranking import Cause, Harm, causes_of, harm_of, total, worst_first
from reconciler.model.report import Report
from reconciler.web.latest import once_per_report


@once_per_report
def findings(report: Report) -> list[Finding]:
    return worst_first(report.findings)


@once_per_report
def causes(report: Report) -> list[Cause]:
    return causes_of(findings(report))


@once_per_report
def total_harm(report: Report) -> Harm:
    return total(harm_by_check(report).values())


@once_per_report
def harm_by_check(report: Report) -> dict[str, Harm]:
    groups = gather((finding.check, finding) for finding in report.findings)
    harms = [(check, harm_of(group)) for check, group in groups.items()]
    return dict(sorted(harms, key=lambda each: each[1].rank))
