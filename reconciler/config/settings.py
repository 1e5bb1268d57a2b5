"""Defines every setting, with its default."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from reconciler.config.alerts import Alerts, Webhook
from reconciler.config.section import (
    ONE_OR_SEVERAL,
    File,
    Number,
    PositiveSeconds,
    Seconds,
    Section,
    like,
)
from reconciler.config.web import BaseUrl, Web, own_url
from reconciler.model.finding import Severity
from reconciler.model.names import written_out
from reconciler.model.silence import Silence
from reconciler.model.source import Target

_HOST_AND_PORT = r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::(\d{1,5}))?"
_DATE_LENGTH = len("2027-03-31")
# Leap years, far enough from the ends of the calendar for any zone to be applied.
_FIRST_YEAR, _LAST_YEAR = 1972, 9996
_RULE_NAME = like(
    r"[a-z][a-z0-9_]{0,63}",
    "use up to 64 lower-case letters, digits and underscores, such as no_gpu",
)


def _plain_spaces(expression: str) -> str:
    """Replaces the no-break spaces that come from pasting a web page, except inside strings."""
    return re.sub(r'("(?:\\.|[^"\\])*"?)|\xa0', lambda found: found[1] or " ", expression)


Expression = Annotated[str, Field(min_length=1, max_length=20_000), AfterValidator(_plain_spaces)]


class Listen(NamedTuple):
    host: str
    port: int


def _listen(text: object) -> Listen:
    found = re.fullmatch(_HOST_AND_PORT, str(text).strip())
    if not found or not found[2] or int(found[2]) > 65_535:
        raise ValueError("write it as HOST:PORT, such as 127.0.0.1:19618")
    return Listen(found[1].strip("[]"), int(found[2]))


def _daemon_address(text: str) -> str:
    text = text.strip()
    found = re.fullmatch(rf"<?{_HOST_AND_PORT}(\?[^\s,<>]*)?>?", text)
    if not found or not 0 < int(found[2] or 1) <= 65_535:
        raise ValueError("write one address as HOST or HOST:PORT, such as cm.example.org:9618")
    return text


def _addresses(value: object) -> object:
    """Splits addresses at commas and spaces, as in COLLECTOR_HOST."""
    entries = [value] if isinstance(value, str) else value
    if isinstance(entries, list | tuple) and all(isinstance(each, str) for each in entries):
        # An empty entry stays, to be refused: an unset shell variable must not mean the local pool.
        return [part for each in entries for part in re.split(r"[\s,]+", each.strip(" ,"))]
    return value


def _default_database() -> Path:
    if under_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(under_systemd.split(":")[0]) / "reconciler.db"
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state) / "htcondor-reconciler/reconciler.db"


def _network(text: object) -> IPv4Network | IPv6Network:
    try:
        return ip_network(str(text).strip(), strict=False)
    except ValueError:
        raise ValueError("write a network or an IP address, such as 192.0.2.0/24") from None


DaemonAddress = Annotated[str, AfterValidator(_daemon_address)]
Network = Annotated[IPv4Network | IPv6Network, BeforeValidator(_network)]


class CheckSettings(Section):
    enabled: bool = True
    severity: Severity | None = None
    grace: Annotated[int, Field(ge=0, strict=True)] | None = None


class Rule(CheckSettings):
    name: Annotated[str, _RULE_NAME]
    ad: Literal["slot", "job"]
    when: Expression
    summary: str | None = None
    remedy: str | None = None


class Ignore(Section):
    """Covers the findings that match all of its patterns."""

    check: str | None = None
    subject: str | None = None
    machine: str | None = None
    reason: Annotated[str, Field(min_length=1)]
    until: datetime | None = None

    @field_validator("until", mode="before")
    @classmethod
    def _a_day_lasts_to_its_end(cls, until: object) -> object:
        if isinstance(until, str):
            with suppress(ValueError):
                until = (date if len(until) <= _DATE_LENGTH else datetime).fromisoformat(until)
        if type(until) is date:
            until = datetime.combine(until, time.max)
        # A number would be taken for a moment in 1970, and the rule would never apply.
        if not isinstance(until, datetime):
            raise ValueError("write a date or a time, such as 2027-03-31 or 2027-03-31T18:00:00")
        return until.replace(year=min(max(until.year, _FIRST_YEAR), _LAST_YEAR))

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.check or self.subject or self.machine):
            raise ValueError("give at least one of check, subject and machine")
        return self

    def as_silence(self) -> Silence:
        until = self.until and self.until.astimezone()
        return Silence(
            check=self.check,
            subject=self.subject,
            machine=self.machine,
            reason=self.reason,
            until=until,
        )


class ExpectedSchedd(Section):
    name: Annotated[str, Field(min_length=1)]
    address: DaemonAddress | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone(cls, entry: object) -> object:
        return {"name": entry} if isinstance(entry, str) else entry


def _machines(entries: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the names in lower case, with a range such as node[01-40] written out."""
    names = [*written_out(entry.lower()) for entry in entries]
    if not all(re.fullmatch(r"[\w.-]+", name) for name in names):
        raise ValueError("write host names, such as ep1.example.org or ep[01-40].example.org")
    return tuple(dict.fromkeys(names))


class Scope(Section):
    schedds: Expression | None = None
    machines: Expression | None = None
    # Whether to ask startds directly, or a constraint that chooses those to ask.
    direct: bool | Expression = True
    expected_schedds: Annotated[tuple[ExpectedSchedd, ...], ONE_OR_SEVERAL] = ()
    expected_machines: Annotated[tuple[str, ...], AfterValidator(_machines), ONE_OR_SEVERAL] = ()
    # Where a startd may be asked on a job's word alone, as in a pool that jobs flock to.
    networks: Annotated[tuple[Network, ...], ONE_OR_SEVERAL] = ()

    @field_validator("direct", mode="before")
    @classmethod
    def _is_switch_or_constraint(cls, direct: object) -> object:
        if isinstance(direct, bool) or (isinstance(direct, str) and direct):
            return direct
        raise ValueError("write true, false, or a ClassAd constraint in quotes")


class Deadlines(Section):
    startd: PositiveSeconds = 10
    collector: PositiveSeconds = 60
    schedd: PositiveSeconds = 60
    # A look starts no direct query after this long.
    direct_queries: PositiveSeconds = 30

    def of(self, target: Target) -> float:
        by_kind = {"collector": self.collector, "schedd": self.schedd}
        return by_kind.get(target.source.kind, self.startd)


class Settings(Section):
    # The `pool` label of alerts.
    pool: Annotated[str, Field(min_length=1)] = "htcondor"
    collectors: Annotated[tuple[DaemonAddress, ...], BeforeValidator(_addresses)] = ()
    elastic: bool = False
    interval: PositiveSeconds = 60
    settle: Seconds = 15
    forget_after: PositiveSeconds = 86_400
    retention_days: Annotated[Number, Field(gt=0, le=36_500)] = 90
    database: File = Field(default_factory=_default_database)
    listen: Annotated[Listen, BeforeValidator(_listen)] = Listen("127.0.0.1", 19618)
    # Where people reach the web server, which also serves the page of each check.
    docs_url: BaseUrl | None = None
    deadlines: Deadlines = Field(default_factory=Deadlines)
    scope: Scope = Field(default_factory=Scope)
    checks: dict[str, CheckSettings] = Field(default_factory=dict)
    rules: Annotated[tuple[Rule, ...], Field(max_length=100)] = ()
    ignore: tuple[Ignore, ...] = ()
    web: Web = Field(default_factory=Web)
    alerts: Alerts = Field(default_factory=Alerts)

    @property
    def base_url(self) -> str:
        return self.docs_url or own_url(*self.listen)

    def check_url(self, name: str) -> str:
        return f"{self.base_url}/checks/{name}"

    @property
    def slowest_cycle(self) -> float:
        """The seconds that a cycle takes at most, when every daemon uses its whole deadline."""
        limit = self.deadlines
        daemons = limit.collector + max(limit.collector, limit.schedd)
        startds = limit.direct_queries + limit.startd
        analysis = 3 * (limit.collector + limit.schedd)
        return 2 * (daemons + analysis) + 3 * startds + limit.schedd + self.settle


def with_webhooks(settings: Settings, urls: Sequence[str]) -> Settings:
    """Applies `--webhook`, which replaces the file's webhooks as any flag replaces its setting."""
    if not urls:
        return settings
    webhooks = tuple(Webhook(url=SecretStr(url)) for url in dict.fromkeys(urls))
    alerts = settings.alerts.model_copy(update={"webhooks": webhooks})
    alerts._from_flags = True
    return settings.model_copy(update={"alerts": alerts})
