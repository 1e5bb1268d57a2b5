"""Builds the receivers from the settings. Each kind of receiver has a file here."""

from reconciler.alerts import own_faults
from reconciler.alerts.grouping import QUIET_INTERVALS
from reconciler.alerts.receivers.alertmanager import Alertmanager
from reconciler.alerts.receivers.apprise import Apprise
from reconciler.alerts.receivers.heartbeat import Heartbeat
from reconciler.alerts.receivers.receiver import Receiver, Undelivered, attempt
from reconciler.alerts.receivers.secrets import BadSetting
from reconciler.alerts.receivers.webhook import Webhook
from reconciler.checks import CHECKS
from reconciler.config import Settings, alerts
from reconciler.config.wording import did_you_mean
from reconciler.model.errors import UserError

__all__ = ["Receiver", "Undelivered", "attempt", "build"]


def build(settings: Settings, alert_lifetime: float | None = None) -> dict[str, Receiver]:
    """Returns each receiver by name, with its secrets read. Raises UserError with every problem."""
    # An alert must outlast the wait before it resolves, and then the slowest possible cycle.
    lifetime = alert_lifetime or (QUIET_INTERVALS + 1) * settings.interval + settings.slowest_cycle
    built, problems = {}, []
    for place, config in settings.alerts.receivers().items():
        try:
            if config.public_name in built:
                raise BadSetting("name", "another receiver has this name or URL; name each its own")
            _check_filter(config, settings)
            built[config.public_name] = _receiver(config, lifetime)
        except BadSetting as bad:
            suffix = "_file" if getattr(config, f"{bad.setting}_file", None) else ""
            problems.append(f"{place}.{bad.setting}{suffix}: {bad}")
    if problems:
        raise UserError("\n".join(problems))
    return built


def _receiver(config: alerts.Receiver, lifetime: float) -> Receiver:
    if isinstance(config, alerts.Alertmanager):
        return Alertmanager(config, lifetime)
    if isinstance(config, alerts.Heartbeat):
        return Heartbeat(config)
    return Webhook(config) if isinstance(config, alerts.Webhook) else Apprise(config)


def _check_filter(config: alerts.Receiver, settings: Settings) -> None:
    """Refuses an unknown name in `checks`, since a misspelt name would silence the receiver."""
    known = [check.name for check in CHECKS] + [rule.name for rule in settings.rules]
    known += own_faults.NAMES
    for name in getattr(config, "checks", None) or ():
        if name not in known:
            raise BadSetting(
                "checks", f"no check or rule is named {name}{did_you_mean(name, known)}"
            )
