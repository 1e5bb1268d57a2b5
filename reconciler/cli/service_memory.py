"""Gives `repair` what this host's service knows, so that it spares what the service is told to."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from reconciler.cli import service_files
from reconciler.config import Settings
from reconciler.config import load as load_settings
from reconciler.model.errors import UserError
from reconciler.model.memory import Memory
from reconciler.model.names import is_same_pool
from reconciler.model.silence import Silence
from reconciler.store.history import History


def require_readable_settings(config: Path | None) -> None:
    path = service_files.settings_path()
    if not config and service_files.may_exist(path) and not os.access(path, os.R_OK):
        raise UserError(
            f"This account may not read {path}, whose ignore rules say what must not be repaired. "
            "Run this as root, or name other settings with --config."
        )


def with_ignore_rules(settings: Settings, unless: Path | None) -> Settings:
    """Adds the service's ignore rules, which hold even if --pool sets the rest aside."""
    path = service_files.settings_path()
    if unless or not path.exists():
        return settings
    return settings.model_copy(update={"ignore": load_settings(path).ignore})


def load(settings: Settings, collectors: Sequence[str]) -> tuple[Path | None, Memory]:
    """Returns the database that is of this pool, if any, and what it remembers.

    The silences are those of every database here, since a collector's name has many spellings.
    """
    paths = [service_files.database_path(), settings.database]
    if os.access(path := service_files.settings_path(), os.R_OK):
        paths.insert(0, load_settings(path).database)
    is_named = "database" in settings.model_fields_set
    found, ours, silences = None, Memory(), list[Silence]()
    for path in filter(service_files.may_exist, dict.fromkeys(paths[::-1] if is_named else paths)):
        with History(path) as history:
            memory = history.memory()
        silences += memory.silences
        watched = [each.name for each in memory.daemons if each.kind == "collector"]
        if not found and is_same_pool(watched, collectors):
            found, ours = path, memory
    return found, structs.replace(ours, silences=tuple(silences))
