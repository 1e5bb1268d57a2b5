"""`run`: runs a cycle every interval, keeps the results in SQLite and serves them over HTTP."""

from pathlib import Path
from typing import Any

import click

from reconciler.cli import options
lazy from reconciler.daemon import serve
lazy from reconciler.sources.live.client import live_workers


@click.command(short_help="Watch the pool as a daemon.")
@options.pool
@options.config
@options.settle
@click.option(
    "--interval", type=float, metavar="SECONDS", help="The time between cycles. Default: 60."
)
@options.database
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Where to serve the status page and /metrics. Default: 127.0.0.1:19618.",
)
@options.webhook
def run(config: Path | None, **flags: Any) -> int:
    """Watch the pool: keep a history, serve metrics and a status page, and send alerts.

    SIGHUP reloads the settings, and SIGTERM ends it. It exits 3 if it cannot start, which includes
    having no collector that answers or ever has. No later outage of the pool ends it.
    """

    workers = live_workers()

    return serve(workers, lambda: options.settings(config, **flags))
