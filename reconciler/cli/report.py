"""`report`: tells what a period's incidents were, and what they cost."""

import gc
import math
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from reconciler.cli import options, output, service_files, when
from reconciler.model.errors import UserError
from reconciler.model.text import counted, duration, printable
lazy from reconciler.config import load
lazy from reconciler.model import period_wording as words
lazy from reconciler.model.incident import Costed, some_of
lazy from reconciler.model.period import Period
lazy from reconciler.store.past import reading
lazy from reconciler.web import mailed

_INCIDENT = "{:>7}  {:>10}  {:16}  {:>10}  {}"
_INCIDENTS_SHOWN, _OTHERS_SHOWN = 25, 5


@click.command(short_help="Sum up a period's incidents and their cost.")
@click.option(
    "--since",
    metavar="WHEN",
    help="The period's start: 12h, yesterday, 2027-01-31. Local time, unless it names a zone. "
    "Default: a week before its end.",
)
@click.option("--until", metavar="WHEN", help="The period's end. Default: now.")
@click.option("--machine", metavar="NAME", help="Only this machine's incidents and cores.")
@options.database
@options.config
@options.as_json
@click.option("--html", "as_html", is_flag=True, help="Print one self-contained HTML page.")
def report(
    since: str | None,
    until: str | None,
    machine: str | None,
    database: Path | None,
    config: Path | None,
    as_json: bool,
    as_html: bool,
) -> None:
    """List a period's incidents, costliest first, with the core-hours that the pool lost.

    It reads the database of `run`, whether or not that is running, and asks the pool nothing.
    """

    if as_json and as_html:
        raise click.UsageError("Choose --json or --html.")
    # Nothing here becomes garbage, and looking for it slows a long report.
    gc.disable()
    start, end = _bounds(since, until)
    settings = load(config if database else service_files.settings_file(config))
    with reading(database or service_files.database(settings, config)) as past:
        if machine is not None and not past.knows_machine(machine):
            raise UserError(
                f"--machine {machine}: the database knows no such machine. "
                "Give its Machine name, with or without the domain."
            )
        period = past.period(start, end, machine)
    if as_json:
        output.print_json(period.as_json())
    elif as_html:
        sys.stdout.buffer.write(mailed.page(period, settings.pool).encode())
    else:
        sys.stdout.writelines(printable(line.rstrip()) + "\n" for line in _lines(period))


def _bounds(since: str | None, until: str | None) -> tuple[int, int]:
    now = datetime.now(UTC)
    end = now if until is None else min(now, when.parse(until, now, "--until"))
    # Nothing is older than the epoch, and a date long before it cannot be printed in every zone.
    start = end.timestamp() - timedelta(weeks=1).total_seconds()
    if since is not None:
        start = when.parse(since, now).timestamp()
    if max(0, start) >= end.timestamp():
        raise UserError("The period is empty: --since must be in the past, and before --until.")
    return max(0, math.floor(start)), math.ceil(end.timestamp())


def _lines(period: Period) -> Iterator[str]:
    yield f"Incidents{f' of {period.machine}' if period.machine else ''}, {words.extent(period)}"
    yield ""
    for label, value, note in words.figures(period):
        yield f"  {label:16} {value}{f' ({note})' if note else ''}"
    if caveats := list(words.caveats(period)):
        yield from ("", *caveats)

    if period.incidents:
        yield from ("", _INCIDENT.format("ID", "CORE-HOURS", "BEGAN", "LASTED", "INCIDENT"))
    for each in period.incidents[:_INCIDENTS_SHOWN]:
        began = words.minute(each.incident.began)
        cells = each.incident.id, words.cost(each), began, words.lasted(each), each.summary
        yield _INCIDENT.format(*cells)
        yield from (_INCIDENT.format("", "", "", "", line) for line in _details(each))
    yield from _more(len(period.incidents) - _INCIDENTS_SHOWN)

    if not period.machine:
        yield from _section(
            "Machines with several incidents",
            [
                f"{each.machine}: {each.incidents:,} incidents, "
                f"{words.hours(each.core_hours)} core-hours"
                for each in period.offenders()
            ],
        )
    yield from _section(
        "Notices, which only the jobs' owners can mend",
        [
            f"{each.owner or 'no owner'}: {each.check}, {counted(each.jobs, 'job')}"
            + (f", {words.hours(each.core_hours)} core-hours" if each.core_hours else "")
            for each in period.owners()
        ],
    )
    longest = sorted(period.not_watching, key=lambda gap: gap[0] - gap[1])
    yield from _section(
        "Not watching", [f"from {words.minute(a)} for {duration(b - a)}" for a, b in longest]
    )


def _details(of: Costed) -> Iterator[str]:
    each = of.incident
    owners = f" of {some_of(each.owners)}" if each.owners and each.jobs else ""
    yield f"{each.severity}; {words.scope(of)}{owners}; {', '.join(each.checks)}"
    yield from (f"repair by {words.repair(repair)}" for repair in of.repairs)
    yield from (f"silenced: {reason}" for reason in each.silences)


def _section(heading: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield from ("", heading, *(f"  {line}" for line in lines[:_OTHERS_SHOWN]))
        yield from _more(len(lines) - _OTHERS_SHOWN)


def _more(count: int) -> Iterator[str]:
    if count > 0:
        yield f"  And {count:,} more, which --json lists."
