"""`explain`: shows what each daemon says of one job, slot or machine, or of a user's jobs."""

import gc
from pathlib import Path

import click

from reconciler.cli import options, output, service_files
lazy from reconciler.cli import service_silences
lazy from reconciler.cli.explanation import print_explanation
lazy from reconciler.cycle.contact import contact
lazy from reconciler.explain import explanation_of
lazy from reconciler.sources.live.client import live_workers
lazy from reconciler.sources.reader import Reader


@click.command(short_help="Explain a job, slot or machine, or a user's jobs.")
@click.argument("subject", metavar="JOB|SLOT|MACHINE|USER")
@click.option("--user", "as_user", is_flag=True, help="Take the name for a user, not a machine.")
@options.pool
@options.config
@options.database
@options.as_json
def explain(
    subject: str,
    as_user: bool,
    collectors: tuple[str, ...],
    config: Path | None,
    database: Path | None,
    as_json: bool,
) -> int:
    """Show what each daemon says of a job, slot or machine, its past, and why an idle job waits.

    Name a job as 134.67, 134 or by its GlobalJobId, a slot as slot1@ep8, and a machine as ep8.
    Name a user, as alice or alice@domain, to see why that user's jobs are not running.
    """
    workers = live_workers()
    gc.disable()
    settings = options.settings(options.for_live_pool(config, collectors), collectors=collectors)
    reader = Reader(workers, settings)
    silenced = service_silences.memory_for(reader, config, database)

    with output.progress() as show:

        def find_database() -> Path:
            # It may say which one it takes.
            show("")
            return database or service_files.database(settings, config)

        show("Asking the pool")
        daemons = contact(reader, reader.collector_addresses())
        explanation = explanation_of(subject, reader, daemons, silenced, find_database, as_user)
    if as_json:
        output.print_json(explanation.as_json())
    else:
        print_explanation(explanation)
    return 0
