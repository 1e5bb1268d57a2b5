"""`check`: one cycle, with no memory, on a live pool, on saved output or on a capture."""

import gc
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import click
lazy from msgspec import structs

from reconciler.cli import options, output
from reconciler.model.errors import EXIT_CODES
from reconciler.model.text import printable
lazy from reconciler.cli import saved, service_silences
lazy from reconciler.cli.terminal import print_report
lazy from reconciler.config import Settings
lazy from reconciler.cycle import cycle
lazy from reconciler.cycle.contact import no_pool
lazy from reconciler.model.memory import Memory
lazy from reconciler.sources.client import PoolWorkers
lazy from reconciler.sources.live.client import live_workers
lazy from reconciler.sources.reader import Reader

Files = tuple[Path, ...]
_STDIN = Path("/dev/stdin")


def _file_option[F: Callable[..., int]](name: str, tool: str) -> Callable[[F], F]:
    return click.option(
        name,
        type=options.FILE,
        multiple=True,
        callback=lambda _, __, paths: tuple(_STDIN if str(p) == "-" else p for p in paths),
        help=f"Saved output of `{tool}` with -long, -json or -xml; may be repeated.",
    )


@click.command(short_help="Print what the pool's daemons disagree about.")
@click.argument("capture", required=False, metavar="[DIR]", type=click.Path(path_type=Path))
@options.pool
@_file_option("--jobs", "condor_q")
@_file_option("--slots", "condor_status")
@_file_option("--direct", "condor_status -direct")
@options.config
@options.database
@options.settle
@options.as_json
def check(
    capture: Path | None,
    collectors: tuple[str, ...],
    jobs: Files,
    slots: Files,
    direct: Files,
    config: Path | None,
    database: Path | None,
    settle: float | None,
    as_json: bool,
) -> int:
    """Compare the schedds, collectors and startds, and print what disagrees.

    It reads the live pool, unless it is given saved output or the directory of a capture.

    Exits 0 if the pool is clean, 1 for a warning, 2 for a critical finding, and 3 if it could not
    tell.
    """
    files = jobs or slots or direct
    if capture and files:
        raise click.UsageError(
            f"Give either a capture or saved output, not both. If {capture} is saved output, "
            "put --jobs, --slots or --direct before it: each takes one file."
        )
    if (capture or files) and (collectors or settle is not None):
        raise click.UsageError("--pool and --settle are for a live pool, not for what was saved.")
    if (capture or files) and database:
        raise click.UsageError("--database is for a live pool, not for what was saved.")
    # The process is about to end, and collecting among this many ads is slow.
    gc.disable()
    if capture or files:
        if capture:
            return check_once(*saved.of_capture(capture, config), as_json=as_json)
        return check_once(*saved.of_files(jobs, slots, direct, config), as_json=as_json)

    workers = live_workers()
    given = options.as_words(collectors, config)
    given += ("--database", str(database)) if database else ()
    chosen = options.for_live_pool(config, collectors)
    settings = options.settings(chosen, collectors=collectors, settle=settle)
    silenced = service_silences.memory_for(Reader(workers, settings), config, database)
    return check_once(workers, settings, None, as_json, given, silenced)


def check_once(
    workers: PoolWorkers,
    settings: Settings,
    as_of: datetime | None,
    as_json: bool,
    given: tuple[str, ...] = (),
    silenced: Memory | None = None,
) -> int:
    """Prints one cycle's report. Saved ads are dated `as_of`, so they read the same on any day."""

    with output.progress() as show:
        report, _, pool = cycle(Reader(workers, settings, progress=show), silenced or Memory())
    _never_free(pool)
    if as_of:
        dated = tuple(
            structs.replace(each, since=as_of, began=as_of - (each.since - each.began))
            for each in report.findings
        )
        report = structs.replace(report, findings=dated)
    if as_json:
        output.print_json(report.as_json())
    elif report.found_pool:
        print_report(report, given)
    if not report.found_pool:
        raise no_pool(report)
    if settings.scope.machines and not (report.seen.slots or report.coverage.answered):
        click.echo(
            "No slot meets scope.machines, so no machine was checked. It is a ClassAd constraint, "
            'such as Machine == "ep8.example.org".',
            err=True,
        )
    if as_json and report.verdict == "unknown":
        click.echo(printable(f"Could not tell: {'; '.join(report.blind_spots)}."), err=True)
    return EXIT_CODES[report.verdict]


def _never_free(large: object) -> None:
    """Keeps the object to the end of the process, since exiting is quicker than freeing each ad."""
    ring = [large]
    ring.append(ring)
    gc.freeze()
