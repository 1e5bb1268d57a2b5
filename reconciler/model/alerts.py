"""What alerting must remember across restarts. It is stored, so a new field needs a default.

Times given as numbers are on the alert clock: seconds for which alerting has run. It never steps,
and stands still while the product is stopped or its host sleeps.
"""

from datetime import datetime

from msgspec import Struct


class AlertState(Struct, frozen=True, kw_only=True):
    labels: dict[str, str]
    annotations: dict[str, str]
    starts: datetime
    # None while it fires.
    ends: datetime | None = None
    # When it last started, was repeated or resolved.
    announced: float = 0.0
    # How often it has been repeated.
    repeats: int = 0
    # Since when it has had no finding of its severity.
    quiet_since: float | None = None
    # The receivers that were sent it as firing, and so are owed its end.
    told: tuple[str, ...] = ()

    @property
    def firing(self) -> bool:
        return self.ends is None


class Message(Struct, frozen=True, kw_only=True):
    id: str
    # Names the receiver without revealing its URL.
    receiver: str
    created: datetime
    body: str
    # It holds one alert of a message that was refused, and waits behind all others.
    set_aside: bool = False


class AlertMemory(Struct, frozen=True, kw_only=True):
    # The alert clock at the last cycle.
    clock: float = 0.0
    # By the fingerprint of their labels.
    alerts: dict[str, AlertState] = {}
    # Undelivered messages, each receiver's oldest first.
    outbox: tuple[Message, ...] = ()


class ReceiverStatus(Struct, frozen=True, kw_only=True):
    name: str
    pending: int = 0
    oldest_pending_seconds: float = 0.0
    # Counted since the process started.
    delivered: int = 0
    failed_attempts: int = 0
    dropped: int = 0
    # Why the last attempt failed, if it did. It holds no secret.
    error: str | None = None
