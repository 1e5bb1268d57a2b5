"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli import service_files
from reconciler.model.errors import UserError

if TYPE_CHECKING:
    from reconciler.config import Settings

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
    # Unlike one in the settings, it starts at the working directory.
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
    """Returns the settings file of a command that asks a pool."""
    return service_files.settings_file(config, unless="--pool" if collectors else None)


def settings(config: Path | None, **flags: Any) -> "Settings":
    """The settings, with everything in them validated. Raises UserError."""
    from reconciler import checks
    from reconciler.config import load

    loaded = load(config, **flags)
    checks.enabled(loaded)
    if loaded.rules:
        from reconciler.matchmaking import rules

        rules.refuse_bad(loaded.rules)
    for name, constraint in loaded.scope:
        if isinstance(constraint, str):
            from reconciler.matchmaking.rules import syntax_problem

            if problem := syntax_problem(constraint):
                raise UserError(f"scope.{name} {problem}.")
    return loaded
