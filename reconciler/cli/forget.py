"""`forget`: retires a schedd or startd that is gone for good."""

from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import click

from reconciler.cli import options
from reconciler.model.errors import UserError
from reconciler.model.text import printable
lazy from reconciler.cli import on_call
lazy from reconciler.config.wording import did_you_mean
lazy from reconciler.model.memory import Memory
lazy from reconciler.model.names import host_of, names_of_host
lazy from reconciler.model.silence import names_place
lazy from reconciler.model.source import Source
lazy from reconciler.store import beside, silences
lazy from reconciler.store.history import History


@click.command(short_help="Stop watching a daemon that is gone for good.")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@options.database
@options.config
def forget(names: tuple[str, ...], database: Path | None, config: Path | None) -> None:
    """Retire schedds and startds, so that `run` no longer misses them.

    Name a daemon, its machine, or a pattern such as 'rack12-*'. It holds from the next cycle. A
    daemon that comes back is watched again.
    """
    settings, database = on_call.settings_and_database(config, database, to_write=True)
    with closing(History(database)) as history:
        memory = history.memory()
    daemons = dict.fromkeys(
        *_named(name, memory, settings.scope.expected_machines) for name in names
    )
    with beside.transaction(database) as connection:
        silences.forget(connection, daemons, beside.who(), datetime.now(UTC))
    for daemon in daemons:
        known = memory.daemon(daemon)
        if known.last_answer is not None and not known.failure:
            outlook = "But it answered when last asked, and if it still does it is watched again."
        else:
            outlook = "If it comes back, it is watched again."
        click.echo(printable(f"Forgot {daemon}. {outlook}"))
    on_call.warn_if_unused(database)


def _named(name: str, memory: Memory, expected: Iterable[str]) -> list[Source]:
    """Returns the schedds and startds of this name. Raises UserError unless that is clear."""
    seen = {*names_of_host(each.name) for each in memory.daemons if each.kind == "startd"}
    unseen = (Source("startd", machine) for machine in expected if machine not in seen)
    known = sorted({*memory.daemons, *memory.forgotten, *unseen})
    found = [each for each in known if names_place((name,), each.name)]
    daemons = [each for each in found if each.kind != "collector"]
    if found and not daemons:
        raise UserError(f"{name} is a collector. Take it out of `collectors` or COLLECTOR_HOST.")
    if not daemons:
        hint = did_you_mean(name, {host_of(each.name).partition(".")[0] for each in known})
        raise UserError(f"Nothing was forgotten: `run` knows no schedd or startd {name}{hint}")
    hosts = sorted({host_of(each.name).lower() for each in daemons})
    if len(hosts) > 1 and not set(name) & set("*?["):
        raise UserError(f"{name} could be {' or '.join(hosts[:3])}. Give the name in full.")
    return daemons
