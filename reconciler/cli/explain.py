"""`explain`: shows what each daemon says of one job, slot or machine."""

import gc
from collections.abc import Iterator
from pathlib import Path

import click

from reconciler.cli import options, output
from reconciler.model.errors import UserError
from reconciler.model.text import duration
lazy from reconciler.checks import refill_grace
lazy from reconciler.cli import service_silences
lazy from reconciler.cli.explanation import print_explanation
lazy from reconciler.config import Settings
lazy from reconciler.cycle.contact import contact
lazy from reconciler.explain import explanation_of
lazy from reconciler.model.snapshot import Snapshot
lazy from reconciler.sources.live.client import live_workers
lazy from reconciler.sources.plan.collectors import is_refilling
lazy from reconciler.sources.reader import Reader


@click.command(short_help="Explain one job, slot or machine.")
@click.argument("subject", metavar="JOB|SLOT|MACHINE")
@options.pool
@options.config
@options.database
@options.as_json
def explain(
    subject: str,
    collectors: tuple[str, ...],
    config: Path | None,
    database: Path | None,
    as_json: bool,
) -> int:
    """Show what each daemon says of a job, slot or machine, and why an idle job waits.

    Name a job as 134.67, 134 or by its GlobalJobId, a slot as slot1@ep8, and a machine as ep8.
    """
    workers = live_workers()
    gc.disable()
    chosen = options.for_live_pool(config, collectors)
    reader = Reader(workers, options.settings(chosen, collectors=collectors))
    silenced = service_silences.memory_for(reader, config, database)
    with output.progress() as show:
        show("Asking the pool")
        daemons = contact(reader, reader.collector_addresses())
        try:
            explanation = explanation_of(subject, reader, daemons, silenced)
        except UserError as refusal:
            raise UserError(
                "\n".join([str(refusal), *_caveats(daemons, reader.settings)])
            ) from None
    if as_json:
        output.print_json(explanation.as_json())
    else:
        print_explanation(explanation)
    return 0


def _caveats(daemons: Snapshot, settings: Settings) -> Iterator[str]:
    views = daemons.collectors.values()
    for view in views:
        if not view.answered:
            yield f"  {view.source} could not be asked: {view.failure}."
        elif is_refilling(view, daemons, refill_grace(settings)):
            yield (
                f"  But {view.source} started {duration(view.uptime)} ago, "
                "and may not list every schedd and slot yet."
            )
    if not any(view.schedds for view in views):
        yield "  No collector lists a schedd that is in scope."
