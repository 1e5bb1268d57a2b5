"""`demo`: replays a capture of a small pool with faults. `make demo-recording` makes it."""

import tempfile
from pathlib import Path

import click

from reconciler.cli import options
from reconciler.cli.check import check_once
lazy from reconciler import daemon
lazy from reconciler.cli import demo_past, repair_output, saved
lazy from reconciler.cycle import cycle
lazy from reconciler.model.memory import Memory
lazy from reconciler.repair.plan import choose
lazy from reconciler.sources.reader import Reader
lazy from reconciler.sources.saved import replay
lazy from reconciler.sources.saved.capture import open_capture
lazy from reconciler.workers.batches import Workers

RECORDING = Path(__file__).parent.parent / "demo"


@click.command(short_help="Check a recording of a pool with faults.")
@click.option("--serve", is_flag=True, help="Serve its status page, with a made-up history.")
@click.option(
    "--listen", metavar="HOST:PORT", help="Where --serve listens. Default: 127.0.0.1:19618."
)
@options.as_json
def demo(serve: bool, listen: str | None, as_json: bool) -> int:
    """Check a recording of a small pool with faults. Needs no HTCondor and no network."""

    if serve and as_json:
        raise click.UsageError("With --serve, the JSON is at /api/findings. Leave out --json.")
    if listen and not serve:
        raise click.UsageError("--listen goes with --serve.")
    if serve:
        return _serve(listen)
    check_once(*saved.of_capture(RECORDING, None), as_json=as_json)
    if not as_json:
        _show_dry_run()
    click.echo(
        "\nThat was a recording of a test pool. `demo --serve` shows its status page, and `check` "
        "reads your own pool.",
        err=True,
    )
    # The recording's faults are meant to be there.
    return 0


def _show_dry_run() -> None:
    workers, settings, _ = saved.of_capture(RECORDING, None)
    plan = choose(cycle(Reader(workers, settings), Memory()).report.findings)
    click.echo("\nThere, `repair --dry-run` would say:\n")
    repair_output.print_plan(plan)
    repair_output.print_result(plan, as_json=False)


def _serve(listen: str | None) -> int:
    saved.forget_this_machines_pool()
    manifest, client = open_capture(RECORDING)
    with tempfile.TemporaryDirectory(prefix="htcondor-reconciler-demo-") as directory:
        chosen = options.settings(None, pool="demo", listen=listen, database=Path(directory, "db"))
        settings = replay.for_capture(chosen, manifest)
        demo_past.make_up(settings.database)
        return daemon.serve(Workers(client), lambda: settings)
