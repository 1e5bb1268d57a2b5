"""Prints findings by cause, with the views side by side and the remedy to paste."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from reconciler.checks import CHECKS
from reconciler.checks.common.remedies import repair_line, word
from reconciler.model.finding import Finding
from reconciler.model.ranking import causes_of, harm_of, level
from reconciler.model.report import Report
from reconciler.model.source import State
from reconciler.model.text import counted, printable

# Past these, a terminal is no help and --json is.
MAX_CAUSES = 20
MAX_PER_CAUSE = 3
MAX_SOURCES = 5

_STYLES = {
    "critical": "bold red",
    "warning": "bold yellow",
    "notice": "bold blue",
    "clean": "bold green",
}
_TITLES = {check.name: check.title for check in CHECKS}


def new_console() -> Console:
    # ClassAd brackets look like markup, and a job id like an emoji code.
    return Console(markup=False, emoji=False, highlight=False)


def print_report(report: Report, options: Sequence[str] = ()) -> None:
    """`options` are those of the command line that a repair of the same pool needs too."""
    console = new_console()
    print_findings(console, report.findings, options)
    for line in _coverage(report):
        print_block(console, Text(printable(line), "dim"))
    console.print(printable(_verdict(report)), style=_STYLES.get(report.verdict, "bold"))


def print_findings(
    console: Console, findings: Sequence[Finding], options: Sequence[str] = ()
) -> None:
    causes = [cause.findings for cause in causes_of(findings)]
    for group in causes[:MAX_CAUSES]:
        _print_cause(console, group, options)
    if rest := causes[MAX_CAUSES:]:
        more = f"{counted(sum(map(len, rest)), 'finding')} of {counted(len(rest), 'other cause')}"
        console.print(f"And {more}: --json lists them all.\n")


def print_block(console: Console, content: Text | Table, indent: int = 0) -> None:
    options = console.options.update_width(console.width - indent)
    for segments in console.render_lines(content, options, pad=False):
        line = Text.assemble(" " * indent, *((each.text, each.style or "") for each in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def new_table(*headings: str) -> Table:
    columns = (Column(heading, overflow="fold") for heading in as_cells(headings))
    return Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left"
    )


def as_cells(texts: Iterable[str]) -> list[Text]:
    return [Text(printable(text)) for text in texts]


def side_by_side(views: Mapping[str, Mapping[str, str]]) -> Table:
    table = new_table("", *views)
    table.columns[0].style = "dim"
    for row in dict.fromkeys(*cells for cells in views.values()):
        table.add_row(*as_cells([row, *(str(view.get(row, "")) for view in views.values())]))
    return table


def _print_cause(console: Console, findings: Sequence[Finding], options: Sequence[str]) -> None:
    first = findings[0]
    label = level(first).upper()
    heading = Text.assemble(
        (label, "dim" if first.ignored else _STYLES[first.severity]),
        (f" {first.check}", "bold"),
        printable(f": {_TITLES.get(first.check, 'Site rule')} ({first.blame})"),
    )
    print_block(console, heading)
    shown = findings[:MAX_PER_CAUSE]
    for finding in shown:
        note = f"ignored: {finding.ignored}" if finding.ignored else finding.confidence
        print_block(console, Text(printable(f"{finding.summary} [{note}]")), indent=2)
        if views := finding.evidence.get("views"):
            print_block(console, side_by_side(views), indent=4)
    if len(findings) > MAX_PER_CAUSE:
        console.print(f"  And {len(findings) - MAX_PER_CAUSE:,} more like these: see --json.")
    console.print("  Remedy:", style="bold")
    actions = (*finding.actions for finding in shown)
    for line in word(actions, repair_line(first.check, first.blame.name, options)).split("\n"):
        # A command is never wrapped, so that it can be pasted.
        style = "dim" if line.startswith("#") else "cyan"
        console.print(f"    {printable(line)}", style=style, soft_wrap=True)
    console.print()


def _coverage(report: Report) -> list[str]:
    seen, coverage = report.seen, report.coverage
    lines = [
        f"Saw {counted(seen.running_jobs, 'running job')} in {counted(seen.schedds, 'schedd')}, "
        f"and {counted(seen.slots, 'slot')} on {counted(seen.startds, 'startd')}."
    ]
    share = f"{coverage.answered:,} of {counted(coverage.startds, 'startd')}"
    if report.partial:
        lines.append(f"--direct gave the answer of {share}.")
    else:
        unasked = f"; {coverage.not_asked:,} not asked" if coverage.not_asked else ""
        lines.append(f"{share} answered{unasked}.")
    troubled = [source for source in report.sources if source.state is not State.OK]
    lines += [f"{s.kind} {s.name}: {s.state}, {s.reason}." for s in troubled[:MAX_SOURCES]]
    if len(troubled) > MAX_SOURCES:
        lines.append(f"And {len(troubled) - MAX_SOURCES:,} more: see sources in --json.")
    if report.skipped_ads:
        lines.append(f"Skipped {counted(report.skipped_ads, 'malformed ad')}.")
    unjudged = report.unjudged_by_reason.items()
    return lines + [f"Not judged: {', '.join(names)} ({why})." for why, names in unjudged]


def _verdict(report: Report) -> str:
    harm = harm_of(report.findings)
    if serious := harm.critical + harm.warning:
        line = f"{counted(serious, 'finding')}, {harm.critical:,} critical"
    else:
        line = "Could not tell" if report.blind_spots else "No disagreement found"
    line += f", and {counted(harm.notice, 'notice')}" if harm.notice else ""
    line += f" ({harm.ignored:,} ignored)" if harm.ignored else ""
    return "; ".join([line, *report.blind_spots]) + "."
