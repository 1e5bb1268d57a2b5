"""The gate between the checks and their findings: what may page, and what may be advised. Pure."""

from msgspec import structs

from reconciler.checks import remedies
from reconciler.checks.check import Check
from reconciler.model.finding import Explanation, Severity, Suspicion
from reconciler.model.snapshot import Snapshot
from reconciler.model.views import StartdView

# How long a fault must have lasted to page, for a check that has no grace. With the default
# interval and settle time, the page then comes within 5 minutes.
LASTING = 180


def graded(suspicion: Suspicion, check: Check, pool: Snapshot) -> Suspicion:
    """Returns the suspicion with the severity that its evidence bears."""
    severity = _severity(suspicion, check, pool)
    if severity == suspicion.severity:
        return suspicion
    return structs.replace(suspicion, severity=severity)


def advised(explanation: Explanation, suspicion: Suspicion, pool: Snapshot) -> Explanation:
    """Replaces the remedy of a finding that is unconfirmed, or in the past, with how to verify."""
    if suspicion.confidence == "probable" and explanation.verify:
        return structs.replace(explanation, remedy=explanation.verify)
    if suspicion.confidence == "confirmed" and not pool.from_files:
        return explanation
    if not remedies.has_command(explanation.remedy):
        return explanation
    verify = remedies.check_live() if pool.from_files else remedies.explain(suspicion.subject)
    return structs.replace(explanation, remedy=verify)


def _severity(suspicion: Suspicion, check: Check, pool: Snapshot) -> Severity:
    if suspicion.confidence == "probable":
        return "warning"
    if (check.severity or suspicion.severity) == "warning" or _rests_on_a_user(suspicion, pool):
        return "warning"
    return "critical" if check.severity or _has_lasted(suspicion, check, pool) else "warning"


def _rests_on_a_user(suspicion: Suspicion, pool: Snapshot) -> bool:
    views = map(pool.view, suspicion.needs)
    return any(isinstance(view, StartdView) and not view.trusted for view in views)


def _has_lasted(suspicion: Suspicion, check: Check, pool: Snapshot) -> bool:
    """The ads show that it has, or it has been watched for that long."""
    needed = LASTING if check.grace is None else check.grace
    if max(suspicion.lasted, suspicion.wait) >= needed:
        return True
    standing = pool.memory.findings.get((check.name, suspicion.key or suspicion.subject))
    if standing is None or standing.signature != suspicion.signature:
        return False
    since = standing.verified if standing.steady_since is None else standing.steady_since
    return standing.finding.severity == "critical" or pool.now - since >= needed
