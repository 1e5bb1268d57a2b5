"""Gives `check` and `explain` the silences of this host's `run`, where they can be read."""

from contextlib import closing
from pathlib import Path

import click

from reconciler.cli import service_files
from reconciler.model.errors import UserError
from reconciler.model.memory import Memory
from reconciler.model.names import is_same_pool
from reconciler.model.text import counted, printable
from reconciler.sources.reader import Reader
lazy from reconciler.store.history import History


def memory_for(reader: Reader, config: Path | None, database: Path | None) -> Memory:
    """Returns a memory of only the silences and forgotten daemons, if they are this pool's.

    Only a database that the user named has to be readable.
    """
    path = database or service_files.readable_database(reader.settings, config)
    if not path:
        return Memory()
    try:
        with closing(History(path)) as history:
            memory, collectors = history.silences(), history.collectors()
    except UserError as error:
        if database:
            raise
        click.echo(printable(f"No silence is applied. {error}"), err=True)
        return Memory()
    if not (memory.silences or memory.forgotten):
        return memory
    if not (database or is_same_pool(collectors, reader.collector_addresses())):
        click.echo(printable(f"Not using the silences in {path}: its collectors differ."), err=True)
        return Memory()
    if memory.silences:
        click.echo(
            printable(f"Using {counted(len(memory.silences), 'silence')} in {path}"), err=True
        )
    return memory
