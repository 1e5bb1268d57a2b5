"""Posts the state of all alerts to the v2 API of one Alertmanager."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from reconciler.alerts.messages import NO_END
from reconciler.alerts.receivers.endpoint import Endpoint
from reconciler.config import alerts
from reconciler.model.alerts import Message
from reconciler.model.finding import timestamp


class Alertmanager:
    def __init__(self, config: alerts.Alertmanager, lifetime: float) -> None:
        # A firing alert ends by itself unless it is sent again within `lifetime` seconds.
        self._endpoint = Endpoint(config, "/api/v2/alerts")
        self._lifetime = lifetime
        self._remote_time_at_boot = time.time() - _uptime()

    def send(self, message: Message) -> None:
        # Alertmanager goes by its own clock, so a step of ours must not end or delay an alert.
        remote_time = self._remote_time_at_boot + _uptime()
        now, expiry = _timestamp(remote_time), _timestamp(remote_time + self._lifetime)
        state = json.loads(message.body)
        for alert in state:
            alert["startsAt"] = min(alert["startsAt"], now)
            alert["endsAt"] = expiry if alert["endsAt"] == NO_END else min(alert["endsAt"], now)
        reply = self._endpoint.post(json.dumps(state).encode())
        with suppress(ValueError):
            date = parsedate_to_datetime(reply.get("Date", ""))
            self._remote_time_at_boot = date.timestamp() - _uptime()


def _uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _timestamp(unix_time: float) -> str:
    return timestamp(datetime.fromtimestamp(unix_time, UTC))
