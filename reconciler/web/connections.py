"""Bounds the number of connections and their silence, so that clients cannot stop the cycles."""

import asyncio
import resource
import socket
from typing import cast

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

# However few descriptors the process may have, most of them are left to the cycles.
MAX_CONNECTIONS = min(100, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8)
# Seconds for a client to send a whole request, or to take the next part of a reply.
TIMEOUT = 15
# asyncio accepts this many at once, and they hold descriptors before they are counted.
ACCEPTED_AT_ONCE = 16


class BoundedConnection(H11Protocol):
    """A connection that times out. At the limit the longest silent one makes room for the new."""

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        others = cast(set[BoundedConnection], self.connections)
        if len(others) >= MAX_CONNECTIONS:
            min(others, key=lambda other: (other._is_served(), other._timer.when()))._drop()
        super().connection_made(transport)
        self._timer = self.loop.call_later(TIMEOUT, self._time_out)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._restart_timer()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._restart_timer()
        super().resume_writing()

    def _is_served(self) -> bool:
        return bool(self.cycle) and not (self.cycle.response_complete or self.flow.write_paused)

    def _restart_timer(self) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(TIMEOUT, self._time_out)

    def _time_out(self) -> None:
        # The time that we take over a reply is not the client's silence.
        if self._is_served():
            self._restart_timer()
        else:
            self._drop()

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio has one number for both. Connections that wait in the kernel cost us nothing.
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)
