"""Defines the receivers' settings. No secret file is read here, since `check` may lack access."""

from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Annotated, ClassVar, Self

from pydantic import Field, SecretStr, model_validator

from reconciler.config.section import ONE_OR_SEVERAL, File, Number, PositiveSeconds, Section, like
from reconciler.model.finding import Severity

_NAME = like(r"[A-Za-z0-9_.-]{1,64}", "use up to 64 letters, digits, dots, hyphens and underscores")
_AT_LEAST_ONE = ONE_OR_SEVERAL, Field(min_length=1)


class Receiver(Section):
    kind: ClassVar[str]

    name: Annotated[str, _NAME] | None = None
    url: SecretStr | None = None
    url_file: File | None = None
    timeout: Annotated[Number, Field(gt=0, le=600)] = 15

    @model_validator(mode="after")
    def _each_secret_once(self) -> Self:
        if self.url is None and self.url_file is None:
            raise ValueError("give url or url_file")
        given = self.model_fields_set
        for setting in given:
            if f"{setting}_file" in given:
                raise ValueError(f"give {setting} or {setting}_file, not both")
        return self

    @property
    def public_name(self) -> str:
        """The name in logs, metrics and the outbox. Reordering the receivers does not change it."""
        where = self.url.get_secret_value().strip() if self.url else str(self.url_file)
        digest = sha256(where.encode(errors="replace")).hexdigest()
        return self.name or f"{self.kind}-{digest[:6]}"


class HttpReceiver(Receiver):
    token: SecretStr | None = None
    token_file: File | None = None
    ca_file: File | None = None


class AlertReceiver(Receiver):
    """A receiver of alerts, with the filters that choose them."""

    severities: Annotated[tuple[Severity, ...], *_AT_LEAST_ONE] | None = None
    checks: Annotated[tuple[str, ...], *_AT_LEAST_ONE] | None = None
    # Patterns. With them it gets only alerts that name such an owner, by default of any severity.
    owners: Annotated[tuple[str, ...], *_AT_LEAST_ONE] | None = None

    @model_validator(mode="before")
    @classmethod
    def _filters_are_plural(cls, entry: object) -> object:
        for written, meant in {
            "severity": "severities",
            "check": "checks",
            "owner": "owners",
        }.items():
            if isinstance(entry, dict) and written in entry:
                raise ValueError(f"it has no setting {written}; did you mean {meant}?")
        return entry

    def wants(self, labels: dict[str, str]) -> bool:
        if self.checks and labels["alertname"] not in self.checks:
            return False
        owner = labels.get("owner")
        if self.owners and not (owner and any(fnmatchcase(owner, each) for each in self.owners)):
            return False
        if self.severities:
            return labels["severity"] in self.severities
        return bool(self.owners) or labels["severity"] != "notice"


class MessageReceiver(AlertReceiver):
    """A webhook or apprise receiver, which is sent each change through a stored outbox."""

    max_alerts: Annotated[int, Field(ge=1, le=10_000, strict=True)] = 20


class Webhook(HttpReceiver, MessageReceiver):
    kind = "webhook"

    secret: SecretStr | None = None
    secret_file: File | None = None


class Apprise(MessageReceiver):
    kind = "apprise"


class Alertmanager(HttpReceiver, AlertReceiver):
    kind = "alertmanager"


class Heartbeat(HttpReceiver):
    kind = "heartbeat"


class Alerts(Section):
    repeat: PositiveSeconds = 4 * 3600
    # For each receiver.
    max_pending: Annotated[int, Field(ge=1, le=100_000, strict=True)] = 5000
    webhooks: Annotated[tuple[Webhook, ...], Field(max_length=100)] = ()
    apprise: Annotated[tuple[Apprise, ...], Field(max_length=100)] = ()
    alertmanagers: Annotated[tuple[Alertmanager, ...], Field(max_length=100)] = ()
    heartbeat: Heartbeat | None = None
    # Set by `with_webhooks`, so that an error names the flag.
    _from_flags: bool = False

    def receivers(self) -> dict[str, Receiver]:
        places = {
            "--webhook" if self._from_flags else "alerts.webhooks": self.webhooks,
            "alerts.apprise": self.apprise,
            "alerts.alertmanagers": self.alertmanagers,
        }
        listed: dict[str, Receiver] = {
            f"{place}[{number}]": receiver
            for place, receivers in places.items()
            for number, receiver in enumerate(receivers, 1)
        }
        return listed | ({"alerts.heartbeat": self.heartbeat} if self.heartbeat else {})

    def message_receivers(self) -> dict[str, MessageReceiver]:
        return {receiver.public_name: receiver for receiver in (*self.webhooks, *self.apprise)}
