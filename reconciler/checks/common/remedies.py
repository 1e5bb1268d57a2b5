"""Words actions as a remedy: commands to paste, with every other line a shell comment."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from reconciler.model import action as do
from reconciler.model.names import number_of
from reconciler.model.text import command, comment


def word(actions: Iterable[do.AnyAction], repair: str = "") -> str:
    """Returns the remedy. `repair` is the line that carries out all of its cures."""
    steps: dict[str, dict[str, None]] = {}
    cures: dict[str, None] = {}
    for action in actions:
        if isinstance(action, do.Cure):
            cures[f"To {action.does}, which {action.destroys}, run this {action.where}:"] = None
        else:
            sentence, commands = _step(action)
            steps.setdefault(sentence, {}).update(dict.fromkeys(commands))
    lines = [line for sentence, each in steps.items() for line in (comment(sentence), *each)]
    return "\n".join(filter(None, [*lines, *map(comment, cures), repair if cures else ""]))


@lru_cache
def repair_line(check: str, name: str, options: Sequence[str] = ()) -> str:
    """Returns the command that repairs one check's findings of a daemon."""
    return repair_command([*options, "--check", check], [name])


def repair_command(options: Sequence[str], names: Sequence[str]) -> str:
    dashes = ["--"] * any(name.startswith("-") for name in names)
    return command("htcondor-reconciler", "repair", *options, *dashes, *names)


def on_jobs(tool: str, schedd: str, job_ids: Iterable[str], *options: str) -> str:
    return command(tool, "-name", schedd, *options, *map(number_of, job_ids))


def _step(action: do.Advice | do.Inspect | do.OnJobs) -> tuple[str, Iterable[str]]:
    match action:
        case do.Advice():
            return action.text, ()
        case do.Inspect():
            return f"{action.purpose} (read only):", action.commands
    return action.purpose, [" ".join(_words(action))]


def _words(change: do.OnJobs) -> Iterator[str]:
    tool = "condor_hold" if isinstance(change, do.HoldJobs) else "condor_qedit"
    yield on_jobs(tool, change.schedd, (), "-constraint", change.constraint)
    if isinstance(change, do.EditJobs):
        yield from (command(*pair) for pair in change.values)
    elif isinstance(change, do.DeferJobs):
        yield f'DeferralTime "$(($(date +%s) + {change.seconds_from_now}))"'
