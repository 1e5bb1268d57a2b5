"""One file per kind of receiver, and the making of them from the settings."""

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
    """Each receiver by its name, with its secrets read. Raises UserError with every problem."""
    # It outlasts the wait before an alert resolves, and then the slowest legal cycle.
    lifetime = alert_lifetime or (QUIET_INTERVALS + 1) * settings.interval + settings.slowest_cycle
    built, problems = {}, []
    for place, own in settings.alerts.receivers().items():
        try:
            if own.public_name in built:
                raise BadSetting("name", "another receiver has this name or URL; name each its own")
            _check_filter(own, settings)
            built[own.public_name] = _receiver(own, lifetime)
        except BadSetting as bad:
            suffix = "_file" if getattr(own, f"{bad.setting}_file", None) else ""
            problems.append(f"{place}.{bad.setting}{suffix}: {bad}")
    if problems:
        raise UserError("\n".join(problems))
    return built


def _receiver(own: alerts.Receiver, lifetime: float) -> Receiver:
    if isinstance(own, alerts.Alertmanager):
        return Alertmanager(own, lifetime)
    if isinstance(own, alerts.Heartbeat):
        return Heartbeat(own)
    return Webhook(own) if isinstance(own, alerts.Webhook) else Apprise(own)


def _check_filter(own: alerts.Receiver, settings: Settings) -> None:
    """A misspelt check would silence the receiver."""
    known = [check.name for check in CHECKS] + [rule.name for rule in settings.rules]
    known += own_faults.NAMES
    for name in getattr(own, "checks", None) or ():
        if name not in known:
            raise BadSetting(
                "checks", f"no check or rule is named {name}{did_you_mean(name, known)}"
            )
