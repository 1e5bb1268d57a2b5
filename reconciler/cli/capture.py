"""`capture`: saves both looks at a live pool, for `check DIR`."""

import gc
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from reconciler.cli import options, output
from reconciler.model.text import command, counted, printable
lazy from reconciler import checks
lazy from reconciler.config import Settings
lazy from reconciler.config.settings import CheckSettings
lazy from reconciler.cycle import cycle
lazy from reconciler.cycle.contact import no_pool
lazy from reconciler.model.memory import Memory
lazy from reconciler.sources.live.client import live_workers
lazy from reconciler.sources.reader import Reader
lazy from reconciler.sources.saved import capturing
lazy from reconciler.sources.saved.capture_plan import NotingClient, Plan
lazy from reconciler.sources.saved.destination import Destination
lazy from reconciler.workers.batches import Workers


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

    workers = live_workers()
    config = options.for_live_pool(config, collectors)
    settings = options.settings(config, collectors=collectors, settle=settle)
    gc.disable()
    with Destination(directory) as destination, output.progress() as show:
        manifest = capturing.write(destination, workers, _plan(settings, show), settings, show)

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


def _plan(settings: Settings, show: Callable[[str], None]) -> Plan:
    """Returns what a cycle asks with every check on and no grace: all that any settings need."""

    at_once = {c.name: CheckSettings(grace=0) for c in checks.CHECKS if c.grace is not None}
    eager = settings.model_copy(update={"checks": at_once, "settle": 0})
    with tempfile.NamedTemporaryFile(prefix="htcondor-reconciler-") as notes:
        client = NotingClient(Path(notes.name))
        reader = Reader(Workers(client), eager, progress=show)
        report = cycle(reader, Memory()).report
        if not report.collector_answered:
            raise no_pool(report)
        return client.plan(view.source for view in reader.silent_collectors.values())
