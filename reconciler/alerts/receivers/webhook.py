"""Posts a message as it is, with the headers of Standard Webhooks."""

import hmac
import time
from base64 import b64decode, b64encode
from contextlib import suppress

from reconciler.alerts.receivers.endpoint import Endpoint
from reconciler.alerts.receivers.secrets import BadSetting, secret
from reconciler.config import alerts
from reconciler.model.alerts import Message

MIN_KEY_BYTES = 24


class Webhook:
    def __init__(self, config: alerts.Webhook) -> None:
        self._endpoint = Endpoint(config)
        self._key = _key(text) if (text := secret(config, "secret")) else None

    def send(self, message: Message) -> None:
        body, now = message.body.encode(), int(time.time())
        headers = {"webhook-id": message.id, "webhook-timestamp": str(now)}
        if self._key:
            digest = hmac.digest(self._key, f"{message.id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{b64encode(digest).decode()}"
        self._endpoint.post(body, headers)


def _key(text: str) -> bytes:
    encoded = text.removeprefix("whsec_")
    with suppress(ValueError):
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if len(key) >= MIN_KEY_BYTES:
            return key
    raise BadSetting(
        "secret",
        f"it must be whsec_ and at least {MIN_KEY_BYTES} bytes in base64; "
        "make one with: echo whsec_$(openssl rand -base64 32)",
    )
