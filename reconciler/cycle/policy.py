"""The gate between the checks and their findings: what pages, and what is advised."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec import structs

from reconciler.checks.common.check import Check
from reconciler.cycle import single_look, widespread
from reconciler.model.action import AnyAction, Change, Inspect
from reconciler.model.finding import Description, Severity, Suspicion
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import command
from reconciler.model.views import StartdView

# How long a fault must have lasted to page, for a check that has no grace. With the default
# interval and settle time, the page then comes within 5 minutes.
LASTING = 180
_CHECK_LIVE = Inspect(
    "Saved output shows the past. On a host of the pool, see whether this still holds.\n"
    "If it does, this prints the command that cures it",
    ("htcondor-reconciler check",),
)


def graded(suspicions: Iterable[Suspicion], check: Check, pool: Snapshot) -> list[Suspicion]:
    """Returns all that one check suspects, each with the severity that the evidence bears."""
    weighed = list(filter(None, (single_look.weigh(each, pool) for each in suspicions)))
    spread = widespread.reasons(weighed, check.name, pool)
    unsure = _has_unread_warning(check, pool) if any(each.owned for each in weighed) else False
    found = []
    for each in weighed:
        severity = _severity(each, check, pool)
        if owned := each.owned:
            kept = unsure and _was_warning(each, check, pool)
            rises = each.identity in spread or owned.machine_at_fault or kept
            if rises and severity == "notice" and not check.severity:
                severity = "warning"
            describe = partial(_with_owner, each.describe, owned.owner, spread.get(each.identity))
            each = structs.replace(each, describe=describe)
        found.append(
            each if severity == each.severity else structs.replace(each, severity=severity)
        )
    return found


def permitted(why: Description, suspicion: Suspicion, pool: Snapshot) -> Sequence[AnyAction]:
    """Returns the actions, without any Change if the finding is probable or from saved output."""
    if suspicion.confidence == "confirmed" and pool.vouches.second_look:
        return why.actions
    if suspicion.confidence == "probable" and why.verify:
        return why.verify
    harmless = [action for action in why.actions if not isinstance(action, Change)]
    if len(harmless) == len(why.actions):
        return harmless
    explain = Inspect(
        "This is not confirmed, so change nothing yet. See what each daemon says of it",
        (command("htcondor-reconciler", "explain", "--", suspicion.subject.name),),
    )
    return [*harmless, explain if pool.vouches.second_look else _CHECK_LIVE]


def _with_owner(describe: Callable[[], Description], owner: str, spread: str | None) -> Description:
    why = describe()
    evidence = why.evidence | {"owner": owner} | ({"widespread": spread} if spread else {})
    summary = f"{why.summary} It is widespread: {spread}." if spread else why.summary
    return structs.replace(why, summary=summary, evidence=evidence)


def _has_unread_warning(check: Check, pool: Snapshot) -> bool:
    """Returns whether a schedd went unread whose owners may be what made a cause widespread."""
    return any(
        not pool.answered(standing.listed_by)
        for (name, _), standing in pool.memory.findings.items()
        if name == check.name and "widespread" in standing.finding.evidence
    )


def _was_warning(suspicion: Suspicion, check: Check, pool: Snapshot) -> bool:
    standing = pool.memory.findings.get((check.name, suspicion.identity))
    return standing is not None and standing.finding.severity == "warning"


def _severity(suspicion: Suspicion, check: Check, pool: Snapshot) -> Severity:
    if (asked := check.severity or suspicion.severity) != "critical":
        return asked
    if suspicion.confidence == "probable":
        return "warning"
    # Any user may be listening at an address that only a job gave.
    views = map(pool.view, suspicion.must_read)
    if any(isinstance(view, StartdView) and not view.trusted for view in views):
        return "warning"
    return "critical" if check.severity or _has_lasted(suspicion, check, pool) else "warning"


def _has_lasted(suspicion: Suspicion, check: Check, pool: Snapshot) -> bool:
    """Returns whether the fault has lasted long enough to page, by the ads or by our watch."""
    needed = LASTING if check.grace is None else check.grace
    if max(suspicion.lasted, suspicion.wait) >= needed:
        return True
    standing = pool.memory.findings.get((check.name, suspicion.identity))
    if standing is None or standing.signature != suspicion.signature:
        return False
    since = standing.verified if standing.steady_since is None else standing.steady_since
    return standing.finding.severity == "critical" or pool.now - since >= needed
