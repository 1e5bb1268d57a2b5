"""Prints what `explain` found, on one screen."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import structs
from rich.console import Console
from rich.table import Table
from rich.text import Text

from reconciler.cli import terminal
from reconciler.model import period_wording
from reconciler.model.explanation import Comparison, Explanation, JobsOfOneCause
from reconciler.model.idle import Breakdown
from reconciler.model.incident import Costed
from reconciler.model.job_past import JobPast, Run
from reconciler.model.names import number_of
from reconciler.model.text import counted, duration, printable, shortened

MAX_ROWS = 16
_LONGEST_CLAUSE = 200
_DIFFERS = "(!)"
_MAX_RUNS = 8


def print_explanation(explanation: Explanation) -> None:
    console = terminal.new_console()
    owner = (
        f", owner {explanation.owner}"
        if explanation.owner not in (None, "", explanation.subject)
        else ""
    )
    console.print(
        printable(f"{explanation.subject_type.capitalize()} {explanation.subject}{owner}"),
        style="bold",
    )
    if len(explanation.comparisons) == 1:
        terminal.print_block(console, _in_detail(explanation.comparisons[0]))
    elif explanation.comparisons:
        terminal.print_block(console, _one_row_each(explanation.comparisons))
    _print_causes(console, explanation.causes)
    if explanation.past:
        _print_past(console, explanation.past, explanation.hold_reason)
    if explanation.matchmaking:
        console.print()
        terminal.print_block(console, _clauses(explanation.matchmaking))
    console.print()
    terminal.print_block(console, Text(printable(explanation.conclusion), "bold"))
    console.print()
    # The daemons' views are at the top of the screen already.
    without_views = [structs.replace(finding, evidence={}) for finding in explanation.findings]
    terminal.print_findings(console, without_views)
    if explanation.incidents is not None:
        _print_incidents(console, explanation.incidents)
    for note in explanation.notes:
        console.print(printable(note), style="dim")


def _print_causes(console: Console, causes: Sequence[JobsOfOneCause]) -> None:
    several = len({each.schedd for each in causes}) > 1
    for each in causes[:MAX_ROWS]:
        # As `explain` takes it.
        job = (f"{each.schedd}#" if several else "") + number_of(each.oldest)
        which = f"{'such as ' if each.jobs > 1 else ''}{job} for {duration(each.seconds)}"
        console.print()
        heading = Text.assemble((f"{each.jobs:,} {each.state}", "bold"), printable(f": {which}"))
        terminal.print_block(console, heading)
        if each.reason:
            terminal.print_block(console, Text(printable(each.reason)), indent=2)
    if rest := causes[MAX_ROWS:]:
        jobs = counted(sum(each.jobs for each in rest), "job")
        console.print(f"\nAnd {jobs} of {counted(len(rest), 'other cause')}: see --json.")


def _print_past(console: Console, past: JobPast, present_hold: str | None) -> None:
    console.print()
    terminal.print_block(console, Text(printable(" ".join(_in_words(past, present_hold)))))
    # The views show a first run that is still going.
    if any(run.outcome != "running" for run in past.runs):
        console.print()
        terminal.print_block(console, _runs(past.runs))


def _in_words(past: JobPast, present_hold: str | None) -> Iterator[str]:
    if past.submitted:
        yield f"Submitted {_local(past.submitted)}."
    spent = f", for {duration(past.seconds_on_slots)} on slots" if past.seconds_on_slots else ""
    yield f"Started {counted(past.starts, 'time')}{spent}." if past.starts else "Never started."
    if past.last_evicted and not any(run.began and run.outcome != "running" for run in past.runs):
        yield f"Last evicted {_local(past.last_evicted)}."
    if past.holds:
        why = past.last_hold_reason if present_hold is None else None
        yield f"Held {counted(past.holds, 'time')}" + (f', last for "{why}".' if why else ".")
    if past.ended:
        yield f"Ended {_local(past.ended)}."


def _runs(runs: Sequence[Run]) -> Table:
    table = terminal.new_table("run", "began", "lasted", "slot", "end")
    for run in runs[-_MAX_RUNS:]:
        began = _local(run.began) if run.began else ""
        lasted = "" if run.seconds is None else duration(run.seconds)
        end = run.outcome + (f": {shortened(run.reason, _LONGEST_CLAUSE)}" if run.reason else "")
        table.add_row(*terminal.as_cells((str(run.number), began, lasted, run.slot or "", end)))
    if len(runs) > _MAX_RUNS:
        table.caption = f"And {len(runs) - _MAX_RUNS:,} earlier: see --json."
    return table


def _local(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


def _print_incidents(console: Console, incidents: Sequence[Costed]) -> None:
    if not incidents:
        console.print("No incident of this machine is on record.")
        return
    table = terminal.new_table("id", "began", "lasted", "core-hours here", "recent incident")
    for each in incidents:
        began, lasted = period_wording.minute(each.incident.began), period_wording.lasted(each)
        cells = str(each.incident.id), began, lasted, period_wording.cost(each), each.summary
        table.add_row(*terminal.as_cells(cells))
    terminal.print_block(console, table)
    console.print()


def _in_detail(comparison: Comparison) -> Table:
    def label(row: str) -> str:
        return f"{row} {_DIFFERS}" if row in comparison.differences else row

    return terminal.side_by_side(
        {
            daemon: {label(row): cell for row, cell in cells.items() if cell}
            for daemon, cells in comparison.views.items()
        }
    )


def _one_row_each(comparisons: Sequence[Comparison]) -> Table:
    table = terminal.new_table("", "slot", "schedd", "collector", "startd")
    for each in sorted(comparisons, key=lambda each: not each.differences)[:MAX_ROWS]:
        cells = [_in_brief(each.views.get(daemon)) for daemon in ("schedd", "collector", "startd")]
        slot = (each.slot or "").rpartition("@")[0]
        row = (_DIFFERS if each.differences else "", slot or each.slot or "", *cells)
        table.add_row(*terminal.as_cells(row), style="red" if each.differences else None)
    if len(comparisons) > MAX_ROWS:
        table.caption = f"And {len(comparisons) - MAX_ROWS:,} more: see --json."
    return table


def _in_brief(cells: dict[str, str] | None) -> str:
    job, state, age = ((cells or {}).get(row, "") for row in ("job", "state", "for"))
    # In "Running, disconnected", the age is that of the run.
    state, comma, remark = state.partition(", ")
    return " ".join(part for part in (job, state, age) if part and part != "none") + comma + remark


def _clauses(breakdown: Breakdown) -> Table:
    table = terminal.new_table(f"Of {counted(breakdown.slots, 'slot')}, were the pool empty")
    table.add_column("alone", justify="right")
    table.add_column("with those above", justify="right")
    left = [breakdown.slots, *(row.together for row in breakdown.clauses)]
    # Of a long list, the clauses that rule out some slot are the ones shown.
    by_effect = sorted(range(len(breakdown.clauses)), key=lambda n: left[n] == left[n + 1])
    for row in (breakdown.clauses[n] for n in sorted(by_effect[:MAX_ROWS])):
        clause = shortened(row.clause, _LONGEST_CLAUSE)
        clause += f" (taken as met: it {row.uncertain})" if row.uncertain else ""
        cells = terminal.as_cells((clause, f"{row.alone:,}", f"{row.together:,}"))
        table.add_row(*cells, style=None if row.alone else "red")
    if len(by_effect) > MAX_ROWS:
        table.caption = f"And {len(by_effect) - MAX_ROWS:,} more: see --json."
    return table
