"""Calls a URL that is a secret.

It uses http.client, which logs nothing, follows no redirect and lets a deadline close its socket.
"""

import socket
import ssl
from contextlib import closing, suppress
from email.message import Message as Headers
from http.client import HTTPConnection, HTTPException, HTTPSConnection, responses
from importlib.metadata import version
from pathlib import Path
from threading import Timer
from time import monotonic
from urllib.parse import unquote

from urllib3.exceptions import InvalidHeader, LocationParseError
from urllib3.util import Retry, Url, make_headers, parse_url

from reconciler.alerts.receivers.receiver import Undelivered
from reconciler.alerts.receivers.secrets import BadSetting, secret
from reconciler.config.alerts import HttpReceiver

_ABOUT_THE_CONTENT = {400, 413, 422}
# OpenSSL's codes for a certificate of another host. Its own words would name ours.
_WRONG_HOST = {62, 64}


class Endpoint:
    def __init__(self, config: HttpReceiver, path: str = "") -> None:
        """Checks the settings. `path` is added to the URL, unless that already ends with it."""
        url = _parsed(secret(config, "url"))
        if path:
            url = url._replace(path=(url.path or "").rstrip("/").removesuffix(path) + path)
        if config.ca_file and url.scheme != "https":
            raise BadSetting("ca_file", "it has no effect, since the URL does not begin https://")
        self._url, self._timeout = url, config.timeout
        self._tls = _tls_context(config.ca_file) if url.scheme == "https" else None
        self._headers = {
            "User-Agent": f"htcondor-reconciler/{version('htcondor-reconciler')}",
            **_authorization(url, secret(config, "token")),
        }

    def post(self, body: bytes, headers: dict[str, str] | None = None) -> Headers:
        """Posts JSON, and returns the headers of the reply. Raises Undelivered."""
        return self._call(body, {"Content-Type": "application/json"} | (headers or {}))

    def _call(self, body: bytes | None, headers: dict[str, str]) -> Headers:
        deadline = monotonic() + self._timeout
        try:
            status, reply = self._exchange(body, self._headers | headers, deadline)
        except (OSError, HTTPException) as error:
            late = monotonic() >= deadline
            reason = f"no answer within {self._timeout:g} s" if late else _reason(error)
            raise Undelivered(reason) from None
        if not 200 <= status < 300:
            reason = f"HTTP {status} {responses.get(status, '')}".strip()
            if 300 <= status < 400:
                reason += "; redirects are not followed, so give the final URL"
            raise Undelivered(reason, _retry_after(reply), status in _ABOUT_THE_CONTENT)
        return reply

    def _exchange(
        self, body: bytes | None, headers: dict[str, str], deadline: float
    ) -> tuple[int, Headers]:
        connection = (
            HTTPSConnection(self._url.netloc or "", timeout=self._timeout, context=self._tls)
            if self._tls
            else HTTPConnection(self._url.netloc or "", timeout=self._timeout)
        )
        with closing(connection):
            connection.connect()
            # A timeout bounds each read, so alone it would wait for ever on a reply that drips.
            watchdog = Timer(deadline - monotonic(), _cut, [connection.sock])
            watchdog.daemon = True
            watchdog.start()
            try:
                connection.request("POST" if body else "GET", self._url.request_uri, body, headers)
                with connection.getresponse() as response:
                    return response.status, response.headers
            finally:
                watchdog.cancel()


def _cut(connected: socket.socket) -> None:
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)


def _parsed(text: str) -> Url:
    with suppress(LocationParseError):
        url = parse_url(text)
        if url.scheme in ("http", "https") and url.host and " " not in text:
            return url
    raise BadSetting("url", "write a whole URL with no spaces, beginning http:// or https://")


def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise BadSetting("ca_file", "the file holds no certificate in PEM form") from None
    except OSError as error:
        raise BadSetting("ca_file", f"cannot read the file: {error.strerror}") from None


def _authorization(url: Url, token: str) -> dict[str, str]:
    if url.auth and token:
        raise BadSetting("token", "the URL holds a user name too; give only one of them")
    if url.auth:
        user, _, password = url.auth.partition(":")
        return make_headers(basic_auth=unquote(f"{user}:{password}", "latin-1"))
    if not token.isascii() or " " in token:
        raise BadSetting("token", "give the token alone, in ASCII, without the word Bearer")
    return {"Authorization": f"Bearer {token}"} if token else {}


def _retry_after(reply: Headers) -> float:
    try:
        return Retry().parse_retry_after(reply.get("Retry-After", "0"))
    except InvalidHeader, ValueError, OverflowError:
        return 0


def _reason(error: OSError | HTTPException) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code in _WRONG_HOST:
            return "its certificate is for another host"
        return (
            f"its certificate is not trusted ({error.verify_message}); for a private CA set ca_file"
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, OSError):
        return (error.strerror or "it closed the connection without a reply").lower()
    return "its reply is not HTTP"
