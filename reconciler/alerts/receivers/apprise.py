"""Sends chat and mail through the optional library apprise."""

import json
import logging
import sys
from contextlib import suppress
from threading import Event, Thread

from reconciler.alerts import plain_text
from reconciler.alerts.receivers.receiver import Undelivered
from reconciler.alerts.receivers.secrets import BadSetting, secret
from reconciler.config import alerts
from reconciler.model.alerts import Message
from reconciler.model.text import command

_NOTIFY_TYPES = {
    "critical": "failure",
    "warning": "warning",
    "notice": "info",
    "resolved": "success",
    "silenced": "info",
}


class Apprise:
    def __init__(self, config: alerts.Receiver) -> None:
        # Both libraries would log URLs, which are secrets, and replies.
        for library in ("apprise", "urllib3"):
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)
        try:
            import apprise
        except ImportError:
            install = command(sys.executable, "-m", "pip", "install", "apprise")
            raise BadSetting("url", f"apprise is not installed; run: {install}") from None

        # apprise's own deadline would use a pool of threads, which one hung service can fill.
        asset = apprise.AppriseAsset(
            app_id="htcondor-reconciler", http_redirects=False, service_timeout=0
        )
        service = apprise.Apprise.instantiate(secret(config, "url"), asset)
        if service is None:
            raise BadSetting("url", "apprise cannot use this URL; see `apprise --details`")
        service.socket_connect_timeout = service.socket_read_timeout = self._timeout = (
            config.timeout
        )
        # Escaping can lengthen a note, and one that is refused as too long would block the rest.
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
        self._apprise = apprise.Apprise(service, asset)
        self._room = service.body_maxlen if service.body_maxlen > 0 else sys.maxsize
        self._call = Thread()
        # The message last tried, and those of its notes that are still to be sent.
        self._unsent: tuple[str, list[plain_text.Note]] = "", []

    def send(self, message: Message) -> None:
        if self._unsent[0] != message.id:
            self._unsent = message.id, plain_text.notes(json.loads(message.body), self._room)
        while notes := self._unsent[1]:
            self._send(notes[0])
            del notes[0]

    def _send(self, note: plain_text.Note) -> None:
        sent = Event()

        def notify() -> None:
            with suppress(Exception):  # A traceback would be printed, and may hold the URL.
                if self._apprise.notify(note.text, note.title, _NOTIFY_TYPES[note.level], "text"):
                    sent.set()

        # A call cannot be cut off. No other starts until it ends, which keeps the order.
        if not self._call.is_alive():
            self._call = Thread(target=notify, daemon=True)
            self._call.start()
            self._call.join(self._timeout)
        if self._call.is_alive():
            raise Undelivered(f"no answer within {self._timeout:g} s")
        if not sent.is_set():
            raise Undelivered("apprise could not send it; `apprise -vv -b test URL` shows why")
