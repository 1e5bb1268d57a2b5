"""What `silence` and `forget` share: finding the database of `run`."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import click

from reconciler.cli import service_files
from reconciler.config import Settings, load
from reconciler.model.text import duration
from reconciler.store import beside
from reconciler.store.history import History

# By default `run` saves a cycle every minute.
_LONG_AGO = 600


def settings_and_database(
    config: Path | None, database: Path | None, to_write: bool
) -> tuple[Settings, Path]:
    """Raises UserError if the database is to be written, and this account may not."""
    settings = load(config if database else service_files.settings_file(config))
    if to_write and not (config or database or "database" in settings.model_fields_set):
        # The fallback, this account's own database, would take a silence that quiets nothing.
        beside.require_permission(service_files.database_path())
    database = database or service_files.database(settings, config)
    if to_write:
        beside.require_permission(database)
    return settings, database


def warn_if_unused(database: Path) -> None:
    with closing(History(database)) as history:
        last = history.last_cycle
    age = (datetime.now(UTC) - datetime.fromisoformat(last)).total_seconds() if last else 0
    if age > _LONG_AGO:
        note = f"No cycle was saved for {duration(age)}. Is this the database of a running `run`?"
        click.echo(note, err=True)
