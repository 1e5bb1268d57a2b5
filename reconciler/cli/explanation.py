"""Prints what `explain` found, on one screen."""

from collections.abc import Sequence

from msgspec import structs
from rich.table import Table
from rich.text import Text

from reconciler.cli import terminal
from reconciler.model.explanation import Comparison, Explanation
from reconciler.model.idle import Breakdown
from reconciler.model.text import counted, printable, shortened

MAX_ROWS = 16
_LONGEST_CLAUSE = 200
_DIFFERS = "(!)"


def print_explanation(explanation: Explanation) -> None:
    console = terminal.new_console()
    owner = f", owner {explanation.owner}" if explanation.owner else ""
    console.print(
        printable(f"{explanation.subject_type.capitalize()} {explanation.subject}{owner}"),
        style="bold",
    )
    if len(explanation.comparisons) == 1:
        terminal.print_block(console, _in_detail(explanation.comparisons[0]))
    elif explanation.comparisons:
        terminal.print_block(console, _one_row_each(explanation.comparisons))
    if explanation.matchmaking:
        console.print()
        terminal.print_block(console, _clauses(explanation.matchmaking))
    console.print()
    terminal.print_block(console, Text(printable(explanation.conclusion), "bold"))
    console.print()
    # The daemons' views are at the top of the screen already.
    without_views = [structs.replace(finding, evidence={}) for finding in explanation.findings]
    terminal.print_findings(console, without_views)
    for note in explanation.notes:
        console.print(printable(note), style="dim")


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
