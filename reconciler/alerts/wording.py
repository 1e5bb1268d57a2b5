"""Words an alert. Its size is bounded, however many findings it has and whatever their ads hold."""

from collections.abc import Sequence
from datetime import datetime

from reconciler.alerts.own_faults import Fault
from reconciler.config import Settings
from reconciler.model.finding import Finding
from reconciler.model.silence import About, Silence, covering, silence_command
from reconciler.model.text import comment, printable

MAX_SUBJECTS = 5
MAX_NAME = 255
MAX_REASON = 1000
MAX_REMEDY = 4000
WHERE_THE_REST_IS = "see the status page, or run htcondor-reconciler check"


def name(text: str) -> str:
    return _clipped(text, MAX_NAME)


def annotations(
    reason: str, subjects: str, remedy: str, runbook_url: str, count: int = 1
) -> dict[str, str]:
    reason = _clipped(reason, MAX_REASON)
    return {
        "summary": reason + (f" (and {count - 1:,} more)" if count > 1 else ""),
        "count": str(count),
        "subjects": subjects,
        "reason": reason,
        "remedy": remedy,
        "runbook_url": runbook_url,
    }


def of_findings(
    findings: list[Finding], owner: str, settings: Settings, now: datetime
) -> dict[str, str]:
    """Words one alert. `owner` is its label of that name, or ""."""
    subjects = ", ".join(name(finding.subject.name) for finding in findings[:MAX_SUBJECTS])
    runbook = settings.check_url(findings[0].check)
    reason = findings[0].summary_at(now)
    worded = annotations(reason, subjects, _remedy(findings), runbook, len(findings))
    return worded | {"silence": silence_command(owner or findings[0].blame.name, findings)}


def of_silence(finding: Finding, silences: Sequence[Silence]) -> str:
    """Returns why the alert of a finding that is now covered has ended."""
    reason = _clipped(finding.ignored or "", MAX_REASON)
    found = covering(silences, About.finding(finding))
    return f"The fault is not mended. It is {found.label if found else 'silenced'}: {reason}"


def of_fault(fault: Fault, settings: Settings) -> dict[str, str]:
    runbook = f"{settings.base_url}/manual/alerts#alerts-about-the-reconciler"
    return annotations(fault.summary, fault.daemon, comment(fault.advice), runbook)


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
