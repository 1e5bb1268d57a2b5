"""Chooses which findings to repair, and says why the others are left alone."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from reconciler.checks import CHECKS
from reconciler.model.action import AnyCure, Cure
from reconciler.model.errors import UserError
from reconciler.model.finding import Finding
from reconciler.model.names import host_of, number_of

Outcome = Literal["planned", "cured", "skipped", "failed", "unknown"]
BY_DEFAULT = {check.name for check in CHECKS if check.repaired == "by default"}
REPAIRABLE = [check.name for check in CHECKS if check.repaired]


@dataclass(eq=False)
class Step:
    """One cure of one finding, and what has come of it."""

    finding: Finding
    cure: AnyCure
    outcome: Outcome = "planned"
    reason: str = ""
    # The seconds between its guard and its command, once that is sent.
    window: float | None = None

    def end(self, outcome: Outcome, reason: str = "") -> None:
        self.outcome, self.reason = outcome, reason

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.finding.id,
            "check": self.finding.check,
            "subject": self.finding.subject.name,
            "job": next(iter(self.finding.subject.job_ids), None),
            "summary": self.finding.summary,
            "action": self.cure.name,
            "destroys": self.cure.destroys,
            "outcome": self.outcome,
            "reason": self.reason or None,
            "window_seconds": self.window and round(self.window, 4),
        }


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    # Findings that were asked for, or would be with --check, and why each gets no step.
    left_alone: list[tuple[Finding, str]]
    # The names that no finding has.
    unmatched: list[str]

    def skip_the_rest(self, reason: str) -> None:
        for step in self.steps:
            if step.outcome == "planned":
                step.end("skipped", reason)


def choose(
    findings: Sequence[Finding],
    names: Sequence[str] = (),
    checks: Collection[str] = (),
    doubt: Callable[[Finding], str | None] = lambda finding: None,
) -> Plan:
    """Returns the plan for these checks and names. Raises UserError for an ambiguous name."""
    wanted = [each for each in findings if each.check in (checks or REPAIRABLE)]
    named = {name: _named(name, wanted) for name in names}
    chosen, ids = {each.id for each in (*found for found in named.values())}, set(named)
    plan = Plan([], [], [name for name, found in named.items() if not found])
    for finding in (each for each in wanted if not names or each.id in chosen):
        asked_for = bool(checks) or finding.id in ids or finding.check in BY_DEFAULT
        if why_not := _why_not(finding, asked_for) or doubt(finding):
            plan.left_alone.append((finding, why_not))
        else:
            plan.steps.extend(Step(finding, cure) for cure in cures_of(finding))
    return plan


def cures_of(finding: Finding) -> list[AnyCure]:
    return [action for action in finding.actions if isinstance(action, Cure)]


def _why_not(finding: Finding, asked_for: bool) -> str | None:
    if finding.ignored:
        return f"it is ignored or silenced: {finding.ignored}"
    if finding.confidence != "confirmed":
        return "it is only probable"
    if not cures_of(finding):
        return "no action can be guarded: see its remedy in `check`"
    return None if asked_for else f"its cure is destructive: add --check {finding.check}"


def _named(name: str, findings: Iterable[Finding]) -> list[Finding]:
    found = [(each, _full_names(each).get(name.lower())) for each in findings]
    if exact := [finding for finding, full in found if full == name.lower()]:
        return exact
    if len(meant := sorted({full for _, full in found if full})) > 1:
        raise UserError(f"{name} could be {' or '.join(meant[:3])}. Give the name in full.")
    return [finding for finding, full in found if full]


def _full_names(finding: Finding) -> dict[str, str]:
    """Returns each way to name the finding, with the job, cluster or host that this stands for."""
    names: dict[str, str] = {}
    hosts = (finding.machine, finding.schedd, finding.blame.name, *finding.subject.slot_names)
    for full in map(str.lower, filter(None, hosts)):
        user, at, host = full.rpartition("@")
        names |= {host_of(full).partition(".")[0]: host, host: host}
        names |= {f"{user}@{host.partition('.')[0]}": full, full: full} if at else {}
    if finding.schedd:
        names |= {finding.schedd.lower().partition("@")[0]: finding.schedd.lower()}
    for job in finding.subject.job_ids:
        schedd, cluster = job.partition("#")[0], number_of(job).partition(".")[0]
        names |= {cluster: f"{schedd}#{cluster}", number_of(job): job, job.lower(): job}
    return names | {finding.id: finding.id}
