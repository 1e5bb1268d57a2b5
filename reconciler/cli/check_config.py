"""`check-config`: refuses what `run` would refuse in a settings file."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import click

from reconciler.cli import options, service_files
from reconciler.model.text import counted, printable
lazy from reconciler import checks
lazy from reconciler.alerts import receivers
lazy from reconciler.store import identity


@click.command("check-config", short_help="Validate a settings file.")
@click.argument("file", type=options.FILE, default=service_files.settings_path)
def check_config(file: Path) -> int:
    """Validate a settings file, its site rules and the secret files that it names.

    FILE is the service's unless given. It contacts nothing and changes nothing. Run it as the
    account that runs the daemon, so that it can read the same files. Exits 0 if the settings can
    be used, and otherwise 3.
    """

    settings = options.settings(file)
    built = receivers.build(settings)
    # The default database depends on who asks, and the daemon's may be closed to other accounts.
    if "database" in settings.model_fields_set:
        with suppress(PermissionError):
            identity.is_ours(settings.database)

    enabled = counted(len(checks.enabled(settings)), "check")
    click.echo(printable(f"{file} is valid: {enabled} enabled, {counted(len(built), 'receiver')}."))
    for place, receiver in settings.alerts.receivers().items():
        click.echo(f"  {receiver.public_name} ({place})")
    now = datetime.now(UTC)
    for number, ignore in enumerate(settings.ignore, 1):
        if ignore.until and ignore.until.astimezone() <= now:
            note = (
                f"ignore[{number}] ({ignore.reason}) expired on {ignore.until:%Y-%m-%d at %H:%M} "
                "and ignores nothing. Remove it, or give it a later `until`."
            )
            click.echo(printable(note))
    return 0
