"""The options that several commands share."""

from pathlib import Path
from typing import Any

import click

from reconciler.cli import service_files
from reconciler.model.errors import UserError
lazy from reconciler import checks
lazy from reconciler.config import Settings, load
lazy from reconciler.config.settings import with_webhooks
lazy from reconciler.matchmaking import rules

FILE = click.Path(dir_okay=False, path_type=Path)


def _absolute(path: Path) -> Path:
    try:
        return path.absolute()
    except FileNotFoundError:
        raise UserError(f"Cannot find {path}: the working directory has been deleted.") from None


pool = click.option(
    "--pool",
    "collectors",
    multiple=True,
    metavar="HOST[:PORT]",
    help="A collector of the pool; repeat for each. Default: this machine's COLLECTOR_HOST.",
)
config = click.option("--config", type=FILE, help="A TOML settings file. Flags override it.")
settle = click.option(
    "--settle",
    type=float,
    metavar="SECONDS",
    help="How long to wait before looking again at a disagreement. Default: 15.",
)
database = click.option(
    "--database",
    type=FILE,
    # A relative path starts at the working directory, unlike one in the settings file.
    callback=lambda _, __, path: path and _absolute(path),
    help="The SQLite file. Default: in your state directory; to read, the service's comes first.",
)
webhook = click.option(
    "--webhook",
    "webhooks",
    multiple=True,
    metavar="URL",
    help="Post alerts here, as Alertmanager would; repeat for each. Replaces the file's webhooks.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def for_live_pool(config: Path | None, collectors: tuple[str, ...]) -> Path | None:
    return service_files.settings_file(config, unless="--pool" if collectors else None)


def as_words(collectors: tuple[str, ...], config: Path | None) -> tuple[str, ...]:
    """Returns --pool and --config as they were given, for a command that we print."""
    pools = (*("--pool", collector) for collector in collectors)
    return (*pools, *(("--config", str(_absolute(config))) if config else ()))


def settings(config: Path | None, webhooks: tuple[str, ...] = (), **flags: Any) -> Settings:
    """Returns the settings, with everything in them validated. Raises UserError."""

    loaded = with_webhooks(load(config, **flags), webhooks)
    checks.enabled(loaded)
    if loaded.rules:
        rules.refuse_bad(loaded.rules)
    for name, constraint in loaded.scope:
        if isinstance(constraint, str) and (problem := rules.syntax_problem(constraint)):
            raise UserError(f"scope.{name} {problem}.")
    return loaded
