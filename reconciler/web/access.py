"""Decides who is served what, and sets headers that let a browser do no more than show it."""

from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reconciler.config import Settings
from reconciler.config.web import host_in

MONITORING = ("/metrics", "/healthz")
MANUAL = ("/checks/", "/manual/", "/static/")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Back and Forward show a stored copy without asking, and so would show an old verdict.
    "Cache-Control": "no-store",
}


@dataclass
class Guard:
    """Middleware. It tells the pages, as `request.state.details`, whether to show the pool."""

    _app: ASGIApp
    _settings: Callable[[], Settings]
    _on_loopback: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        settings = self._settings()
        details = self._on_loopback or settings.web.expose_details
        scope["state"] = {"details": details}
        app = self._refusal(scope, settings, details) or self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope, settings: Settings, details: bool) -> Response | None:
        if self._on_loopback and _is_foreign(Headers(scope=scope).get("host"), settings):
            return PlainTextResponse(
                "This server answers to localhost only. Behind a reverse proxy, "
                "add the proxy's host name to allowed_hosts under [web] in the settings.\n",
                403,
            )
        path = scope["path"]
        if details or path in MONITORING or (settings.docs_url and path.startswith(MANUAL)):
            return None
        return PlainTextResponse(
            "Beyond loopback, only /metrics and /healthz are served. In the settings, docs_url "
            "adds the pages of the checks, and expose_details under [web] adds the status page "
            "and the API, which hold job and user names.\n",
            403,
        )


def _is_foreign(header: str | None, settings: Settings) -> bool:
    """Returns whether Host is a foreign name, by which another site's page can reach loopback."""
    if header is None:  # No browser leaves it out, and some health checkers do.
        return False
    host = host_in(header) or ""
    if host in ("localhost", settings.listen.host.lower(), *settings.web.allowed_hosts):
        return False
    try:
        return not ip_address(host).is_loopback
    except ValueError:
        return True
