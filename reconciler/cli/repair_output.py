"""Prints what `repair` means to do, and what came of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

import click

from reconciler.cli import output
from reconciler.model.groups import gather
from reconciler.model.text import counted, printable
from reconciler.repair.plan import BY_DEFAULT, Plan

# Whatever destroys something is listed in full.
_LISTED = 10


def print_plan(plan: Plan, on_stderr: bool = False) -> None:
    say = partial(_say, on_stderr=on_stderr)
    planned = (step for step in plan.steps if step.outcome == "planned")
    by_cure = gather(((s.finding.check, s.cure.does, s.cure.destroys), s) for s in planned)
    for (check, does, destroys), steps in by_cure.items():
        say([f"{check}, {counted(len(steps), 'action')}: {does}, which {destroys}."])
        lines = [f"{step.finding.id}  {step.finding.summary}" for step in steps]
        say(_listed(lines, _LISTED if check in BY_DEFAULT else len(lines)))
    for (check, why), ids in gather(((f.check, why), f.id) for f, why in plan.left_alone).items():
        say([f"{check}, {counted(len(ids), 'finding')} left alone, since {why}."])
    say(f"No finding that repair looks for names {name}." for name in plan.unmatched)


def print_result(plan: Plan, as_json: bool, instead: str = "") -> None:
    """`instead` says why there is no plan."""
    if instead:
        _say([instead], on_stderr=as_json)
    if as_json:
        left = ((f.id, f.check, f.subject.name, why) for f, why in plan.left_alone)
        keys = "id", "check", "subject", "reason"
        left_alone = [dict(zip(keys, each, strict=True)) for each in left]
        output.print_json({"actions": [s.as_json() for s in plan.steps], "left_alone": left_alone})
    elif not instead:
        reasons = (((s.outcome, s.reason), s.finding.subject.name) for s in plan.steps if s.reason)
        for (outcome, reason), subjects in gather(reasons).items():
            _say([f"{len(subjects):,} {outcome}: {reason}", *_listed(subjects, _LISTED)])
        _say([_in_sum(Counter(step.outcome for step in plan.steps))])


def _in_sum(outcomes: Counter[str]) -> str:
    if not outcomes:
        return "Nothing to repair."
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(outcomes.items()))
    acted = not outcomes.keys() <= {"planned", "skipped"}
    return f"{counts}." if acted else f"{counts}. Nothing was changed."


def _listed(lines: Sequence[str], most: int) -> list[str]:
    rest = [f"And {len(lines) - most:,} more: see --json."] if len(lines) > most else []
    return [f"  {line}" for line in (*lines[:most], *rest)]


def _say(lines: Iterable[str], on_stderr: bool = False) -> None:
    for line in lines:
        click.echo(printable(line), err=on_stderr)
