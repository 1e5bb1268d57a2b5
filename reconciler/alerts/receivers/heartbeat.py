"""Calls a dead man's switch, which raises the alarm when the calls stop."""

from reconciler.alerts.receivers.endpoint import Endpoint
from reconciler.model.alerts import Message


class Heartbeat(Endpoint):
    def send(self, message: Message) -> None:
        self._call(None, {})
