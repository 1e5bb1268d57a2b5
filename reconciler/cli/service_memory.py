"""Gives `repair` what this host's service knows, so that it spares what the service is told to."""

import os
from collections.abc import Sequence
from pathlib import Path

from reconciler.cli import service_files
from reconciler.config import Settings
from reconciler.config import load as load_settings
from reconciler.model.errors import UserError
from reconciler.model.memory import Memory
from reconciler.model.names import is_same_pool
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


def load(
    settings: Settings, config: Path | None, database: Path | None, collectors: Sequence[str]
) -> tuple[Path | None, Memory]:
    """Returns the database and what it remembers, if there is one and it is of this pool."""
    path = database or service_files.database(settings, config)
    if not database and not service_files.may_exist(path):
        return None, Memory()
    with History(path) as history:
        memory = history.memory()
    watched = [each.name for each in memory.daemons if each.kind == "collector"]
    if not is_same_pool(watched, collectors):
        return None, Memory()
    return path, memory
