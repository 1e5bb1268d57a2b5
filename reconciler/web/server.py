"""Serves the application from a thread, and leaves signals to the daemon."""

import errno
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from threading import Thread

import uvicorn

from reconciler.config import Settings
from reconciler.config.settings import Listen
from reconciler.model.errors import UserError
from reconciler.model.status import Status
from reconciler.web import connections
from reconciler.web.app import application

_FIXES = {
    errno.EADDRINUSE: "Stop the program that has the port, or choose another with --listen.",
    errno.EACCES: "Choose a port above 1023 with --listen.",
}
_OTHER_FIX = "Give --listen an address of this machine, such as 127.0.0.1:19618."
STOP_WITHIN = 1


@dataclass
class WebServer:
    _settings: Callable[[], Settings]
    _status: Callable[[], Status]
    _running: tuple[uvicorn.Server, Thread] | None = None

    def start(self) -> None:
        """Returns once connections are accepted. Raises UserError if it cannot listen."""
        listener = _listener(self._settings().listen)
        on_loopback = ip_address(listener.getsockname()[0]).is_loopback
        config = uvicorn.Config(
            application(self._settings, self._status, on_loopback),
            http=connections.BoundedConnection,
            backlog=connections.ACCEPTED_AT_ONCE,
            loop="asyncio",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        server = connections.Server(config)
        thread = Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        self._running = server, thread

    def stop(self) -> None:
        """Stops the server, without waiting for a slow client."""
        if self._running:
            server, thread = self._running
            server.should_exit = server.force_exit = True
            thread.join(STOP_WITHIN)
            self._running = None


def _listener(listen: Listen) -> socket.socket:
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        address = socket.getaddrinfo(listen.host, listen.port, family)[0][4]
        listener = socket.create_server(address, family=family, dualstack_ipv6=listen.host == "::")
    except socket.gaierror, ValueError:
        raise UserError(f"Cannot listen on {listen.host}: unknown host. {_OTHER_FIX}") from None
    except OSError as error:
        number = error.errno or 0
        raise UserError(
            f"Cannot listen on {listen.host}:{listen.port}: {os.strerror(number).lower()}. "
            + _FIXES.get(number, _OTHER_FIX)
        ) from None
    # Connections inherit it. Without it, a reply's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
