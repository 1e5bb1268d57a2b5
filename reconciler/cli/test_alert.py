"""`test-alert`: sends one made-up alert to each receiver."""

from pathlib import Path

import click

from reconciler.cli import options, service_files
from reconciler.model.errors import COULD_NOT_TELL, UserError
lazy from reconciler.alerts import test_message
lazy from reconciler.model.finding import Severity


@click.command("test-alert", short_help="Send a test alert to each receiver.")
@options.config
@options.webhook
@click.option(
    "--severity",
    type=click.Choice(["notice", "warning", "critical"]),
    default="warning",
    help="The alert's severity, to try a route in Alertmanager. Default: warning.",
)
@click.option("--owner", default="", metavar="NAME", help="An owner label, for the same purpose.")
def send_test_alert(
    config: Path | None, webhooks: tuple[str, ...], severity: Severity, owner: str
) -> int:
    """Send one test alert to each receiver, whatever its filter.

    It needs no pool. Exits 0 if every receiver took the alert, and otherwise 3.
    """

    config = service_files.settings_file(config, unless="--webhook" if webhooks else None)
    settings = options.settings(config, webhooks)
    places = {each.public_name: place for place, each in settings.alerts.receivers().items()}
    if not places:
        raise UserError(
            "There is no receiver to send to. Give --webhook URL, or --config with a file that has "
            "[[alerts.webhooks]], [[alerts.apprise]], [[alerts.alertmanagers]] or "
            "[alerts.heartbeat]."
        )
    code = 0
    for name, failure in test_message.send(settings, severity, owner):
        click.echo(f"{name} ({places[name]}): {f'FAILED: {failure}' if failure else 'delivered'}")
        if failure:
            code = COULD_NOT_TELL
    return code
