"""Calls a dead man's switch, which raises the alarm when the calls stop."""

from reconciler.alerts.receivers.endpoint import Endpoint
from reconciler.config import alerts
from reconciler.model.alerts import Message


class Heartbeat:
    def __init__(self, own: alerts.Heartbeat) -> None:
        self._endpoint = Endpoint(own)

    def send(self, message: Message) -> None:
        self._endpoint.get()
