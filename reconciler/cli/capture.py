"""`capture`: saves both looks at a live pool, for `check DIR`."""

import gc
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reconciler.cli import options

if TYPE_CHECKING:
    from collections.abc import Callable

    from reconciler.config import Settings
    from reconciler.sources.saved.rehearsal import Plan


@click.command(short_help="Save two looks at the pool, to check later or elsewhere.")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@options.pool
@options.config
@options.settle
def capture(
    directory: Path, collectors: tuple[str, ...], config: Path | None, settle: float | None
) -> int:
    """Save two looks at the pool in a new directory, to check later or elsewhere.

    `check DIR` reads it. It holds the names of hosts and users, but no claim secret and no job's
    arguments or environment.
    """
    from reconciler.cli import output
    from reconciler.model.text import command, counted, printable
    from reconciler.sources.live import LiveWire
    from reconciler.sources.saved import capturing
    from reconciler.sources.saved.destination import Destination
    from reconciler.sources.workers import Workers

    workers = Workers(LiveWire())
    config = options.for_live_pool(config, collectors)
    settings = options.settings(config, collectors=collectors, settle=settle)
    gc.disable()
    with Destination(directory) as destination, output.progress() as show:
        manifest = capturing.write(destination, workers, _rehearse(settings, show), settings, show)

    daemons = manifest.looks[0]
    answered = {(daemon.kind, daemon.name) for daemon in daemons if not daemon.failure}
    failed = {(daemon.kind, daemon.name) for daemon in daemons} - answered
    kinds = [kind for kind, _ in answered]
    saved = ", ".join(counted(kinds.count(k), k) for k in ("collector", "schedd", "startd"))
    silent = f"; {counted(len(failed), 'daemon')} did not answer" if failed else ""
    click.echo(printable(f"Saved {saved} in {directory}{silent}. To check it:"))
    with_settings = ("--config", str(config)) if config else ()
    click.echo(command("htcondor-reconciler", "check", str(directory), *with_settings))
    return 0


def _rehearse(settings: "Settings", show: "Callable[[str], None]") -> "Plan":
    """With every check on and no grace, a cycle asks for all that any later settings can need."""
    from reconciler import checks
    from reconciler.cli import output
    from reconciler.config.settings import CheckSettings
    from reconciler.cycle import cycle
    from reconciler.model.memory import Memory
    from reconciler.sources.reader import Reader
    from reconciler.sources.saved.rehearsal import NotingWire
    from reconciler.sources.workers import Workers

    at_once = {c.name: CheckSettings(grace=0) for c in checks.CHECKS if c.grace is not None}
    eager = settings.model_copy(update={"checks": at_once, "settle": 0})
    with tempfile.NamedTemporaryFile(prefix="htcondor-reconciler-") as notes:
        wire = NotingWire(Path(notes.name))
        reader = Reader(Workers(wire), eager, progress=show)
        report = cycle(reader, Memory()).report
        if not report.collector_answered:
            raise output.no_pool(report)
        return wire.plan(view.source for view in reader.silent_collectors.values())
