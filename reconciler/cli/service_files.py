"""Finds the settings and the database of this host's service, and says on stderr which are used."""

import os
from pathlib import Path

import click

from reconciler.model.errors import UserError
from reconciler.model.text import printable
lazy from reconciler.config import Settings

_GROUP = "the group htcondor-reconciler"


def settings_path() -> Path:
    return _root() / "etc/htcondor-reconciler/reconciler.toml"


def database_path() -> Path:
    return _root() / "var/lib/htcondor-reconciler/reconciler.db"


def settings_file(config: Path | None, unless: str | None = None) -> Path | None:
    """Returns the file given with --config, or else the service's if this account can read it.

    `unless` names what the user gave that those settings may not suit, such as another pool.
    """
    path = settings_path()
    if config or not may_exist(path):
        return config
    if unless:
        _say(f"Not using the service's settings with {unless}. To use them, add --config {path}")
    elif not os.access(path, os.R_OK):
        _say(
            f"Using the default settings: this account may not read the service's settings, "
            f"{path}. Root and {_GROUP} may."
        )
    else:
        _say(f"Using the service's settings, {path}")
        return path
    return None


def database(settings: Settings, config: Path | None) -> Path:
    """Returns the database to read. `config` is the file that the user named, if any."""
    if _is_another(config):
        return settings.database
    if "database" in settings.model_fields_set:
        _say(f"Using the service's database, {settings.database}")
        return settings.database
    own, services = settings.database, database_path()
    if not may_exist(services):
        return own
    has_own = own != services and os.access(own, os.R_OK)
    if os.access(services, os.R_OK):
        hint = f". For this account's own, add --database {own}" if has_own else ""
        _say(f"Using the service's database, {services}{hint}")
        return services
    refusal = f"may not read the service's database, {services}. Root and {_GROUP} may."
    if not has_own:
        raise UserError(f"This account {refusal}")
    _say(f"Using {own}: this account {refusal}")
    return own


def readable_database(settings: Settings, config: Path | None) -> Path | None:
    """Returns what `database` would, if it can be read. It says and raises nothing."""
    is_named = _is_another(config) or "database" in settings.model_fields_set
    paths = (settings.database,) if is_named else (database_path(), settings.database)
    return next((path for path in paths if os.access(path, os.R_OK)), None)


def _is_another(config: Path | None) -> bool:
    return bool(config and os.path.realpath(config) != os.path.realpath(settings_path()))


def _root() -> Path:
    return Path(os.environ.get("HTCONDOR_RECONCILER_ROOT") or "/")


def may_exist(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _say(note: str) -> None:
    click.echo(printable(note), err=True)
