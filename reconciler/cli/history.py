"""`history`: lists the findings that `run` has kept."""

import json
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import click

from reconciler.cli import options, service_files, when
from reconciler.model.errors import UserError
from reconciler.model.text import counted, duration, printable
lazy from reconciler.checks import CHECKS
lazy from reconciler.config import load
lazy from reconciler.config.wording import did_you_mean
lazy from reconciler.store.history import BriefRow, History
lazy from reconciler.store.repairs import Repair

_REPAIR = "{:19}  {:7}  {:16}  {:13}  {}  {}"
_LINE = "{:19}  {:19}  {:>7}  {:8}  {:18}  {}"


@click.command(short_help="List past and open findings.")
@options.database
@options.config
@click.option(
    "--since",
    metavar="WHEN",
    help="Only what was open at some time since then: 2h, '3 days ago', yesterday, 14:30, "
    "2027-01-31. Local time, unless it names a zone.",
)
@click.option("--check", "checks", multiple=True, metavar="NAME", help="Only this check or rule.")
@options.as_json
def history(
    database: Path | None,
    config: Path | None,
    since: str | None,
    checks: tuple[str, ...],
    as_json: bool,
) -> None:
    """List findings with when they opened and resolved, oldest first.

    It reads the database of `run`, whether or not that is running, and asks the pool nothing.
    """

    start = None if since is None else when.parse(since, datetime.now(UTC))
    settings = load(config if database else service_files.settings_file(config))
    database = database or service_files.database(settings, config)
    known = [each.name for each in CHECKS] + [rule.name for rule in settings.rules]
    with History(database) as past:
        for name in checks:
            if name not in known and not past.has_check(name):
                hint = did_you_mean(name, known)
                raise UserError(
                    f"--check {name}: no such check, and no finding of such a rule{hint}"
                )
        if as_json:
            _print_json(past.entries(start, checks), past.repairs(start, checks), past.last_cycle)
        else:
            _print_lines(past.brief_rows(start, checks), past.last_cycle)
            _print_repairs(past.repairs(start, checks))


def _print_json(entries: Iterable[object], repairs: list[Repair], last_cycle: str | None) -> None:
    """Prints one finding on each line, so that a long history is never all in memory."""
    sys.stdout.write(f'{{"last_cycle": {json.dumps(last_cycle)}, "findings": [')
    for index, entry in enumerate(entries):
        sys.stdout.write((",\n" if index else "\n") + json.dumps(entry))
    named = [each._asdict() for each in repairs]
    for each in named:
        each["id"], each["check"] = each.pop("finding"), each.pop("check_name")
    sys.stdout.write(f'\n], "repairs": {json.dumps(named)}}}\n')


def _print_repairs(repairs: list[Repair]) -> None:
    if repairs:
        print("\n" + _REPAIR.format("REPAIRED", "OUTCOME", "ACTION", "CHECK", "SUBJECT", "BY"))
    for each in repairs:
        started = _local(datetime.fromisoformat(each.started))
        cells = started, each.outcome, each.action, each.check_name, each.subject, each.who
        print(printable(_REPAIR.format(*cells)))


def _print_lines(rows: Iterable[BriefRow], last_cycle: str | None) -> None:
    total = still_open = 0
    for total, (since, resolved, outcome, severity, ignored, check, subject) in enumerate(rows, 1):
        if total == 1:
            print(_LINE.format("OPENED", "RESOLVED", "LASTED", "SEVERITY", "CHECK", "SUBJECT"))
        still_open += not resolved
        subject += " (expired)" if outcome == "expired" else ""
        cells = *_times(since, resolved), "ignored" if ignored else severity, check, subject
        sys.stdout.write(printable(_LINE.format(*cells)) + "\n")
    counts = f"{counted(total, 'finding')}, {still_open:,} still open" if total else "No findings"
    if last_cycle:
        last = datetime.fromisoformat(last_cycle).astimezone()
        print(f"{counts}, as of the last cycle at {_local(last)} {last:%Z}.")
    else:
        print(f"{counts}: no cycle has been saved yet.")


# The findings of one cycle share their times.
@lru_cache(maxsize=1024)
def _times(since: str, resolved: str | None) -> tuple[str, str, str]:
    opened = datetime.fromisoformat(since)
    if not resolved:
        return _local(opened), "still open", ""
    ended = datetime.fromisoformat(resolved)
    return _local(opened), _local(ended), duration((ended - opened).total_seconds())


def _local(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "seconds")[:19]
