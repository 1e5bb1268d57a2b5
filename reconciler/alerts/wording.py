"""What an alert says. Its size does not depend on its findings, or on what their ads hold."""

from reconciler.alerts.own_faults import Fault
from reconciler.config import Settings
from reconciler.model.finding import Finding
from reconciler.model.text import comment, printable

MAX_SUBJECTS = 5
MAX_NAME = 255
MAX_REASON = 1000
MAX_REMEDY = 4000
WHERE_THE_REST_IS = "see the status page, or run htcondor-reconciler check"


def name(text: str) -> str:
    return _clipped(text, MAX_NAME)


def annotations(findings: list[Finding], settings: Settings) -> dict[str, str]:
    first, others = findings[0], len(findings) - 1
    reason = _clipped(first.summary, MAX_REASON)
    return {
        "summary": reason + (f" (and {others:,} more)" if others else ""),
        "count": str(len(findings)),
        "subjects": ", ".join(name(finding.subject) for finding in findings[:MAX_SUBJECTS]),
        "reason": reason,
        "remedy": _remedy(findings),
        "runbook_url": settings.check_url(first.check),
    }


def of_fault(fault: Fault, settings: Settings) -> dict[str, str]:
    reason = _clipped(fault.summary, MAX_REASON)
    return {
        "summary": reason,
        "count": "1",
        "subjects": fault.daemon,
        "reason": reason,
        "remedy": comment(fault.advice),
        "runbook_url": f"{settings.base_url}/manual/alerts#alerts-about-the-reconciler",
    }


def _remedy(findings: list[Finding]) -> str:
    remedy = findings[0].remedy
    # Never clipped: half a command can do more than the whole.
    if len(remedy) > MAX_REMEDY:
        return comment(f"The remedy is too long for an alert: {WHERE_THE_REST_IS}.")
    lines = [printable(line) for line in remedy.split("\n")]
    if any(finding.remedy != remedy for finding in findings):
        lines.append(comment(f"That is for the first finding. For the rest, {WHERE_THE_REST_IS}."))
    return "\n".join(lines)


def _clipped(text: str, limit: int) -> str:
    text = printable(text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 3] + "..."
