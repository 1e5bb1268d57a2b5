"""The process that workers are forked from, which loads HTCondor's library just once.

The fork server of `multiprocessing` listens in the temporary directory, and for each child it
flushes our log and enters our working directory. Any of those can fail. This one needs only a
socket pair.
"""

import contextlib
import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import NoReturn

from reconciler.model.errors import UserError
from reconciler.workers.worker import NO_LIBRARY, leave_stopping_to_parent, serve

_STDERR = 2
# A server that has loaded the library forks in milliseconds.
_FORK_TIMEOUT = 10
_REAP_EVERY = 1


class ForkServer:
    """Starts the server, and another when it dies or freezes. Any thread may call it."""

    def __init__(self, preloaded: Sequence[str]) -> None:
        self._preloaded = preloaded
        self._lock = threading.Lock()
        # A server that ends before its first fork could not load the library, nor could the next.
        self._has_forked = False
        # A closed standard stream would lend its number to a socket, and log lines would go there.
        while (spare := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
            os.set_inheritable(spare, True)
        os.close(spare)
        self._start()

    def fork(self, pipe: Connection) -> Callable[[], None]:
        with self._lock:
            if not (pid := self._request(pipe)) and self._has_forked:
                self._process.kill()
                self._process.wait()
                ended = self._socket
                self._start()
                ended.close()
                pid = self._request(pipe)
            server = self._socket
        if not pid:
            raise UserError(NO_LIBRARY)
        if (error := -int(pid)) > 0:
            raise OSError(error, f"Cannot start a worker: {os.strerror(error)}")

        def kill() -> None:
            # If that server is gone, the worker ends at its closed pipe or its alarm.
            with contextlib.suppress(OSError):
                server.send(pid)

        return kill

    def _start(self) -> None:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # Without -P it would import from the working directory first, whoever can write there.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *self._preloaded],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self._socket = ours

    def _request(self, pipe: Connection) -> bytes:
        with contextlib.suppress(ConnectionError, TimeoutError):
            socket.send_fds(self._socket, [b"fork"], [pipe.fileno(), _STDERR])
            if reply := self._socket.recv(100):
                self._socket.settimeout(_FORK_TIMEOUT)
                self._has_forked = True
                return reply
        return b""


def _main() -> NoReturn:
    leave_stopping_to_parent()
    for module in sys.argv[1:]:
        importlib.import_module(module)
    parent = socket.socket(fileno=sys.stdin.fileno())
    parent.settimeout(_REAP_EVERY)
    # No worker is reaped before it is killed, so that its id cannot pass to another process.
    running: set[int] = set()
    killed: set[int] = set()
    with contextlib.suppress(ConnectionError):
        while True:
            killed = {pid for pid in killed if not os.waitpid(pid, os.WNOHANG)[0]}
            try:
                request, descriptors, _, _ = socket.recv_fds(parent, 100, 2)
            except TimeoutError:
                continue
            if not request:
                break
            if descriptors:
                parent.send(b"%d" % _fork(parent, running, *descriptors))
            elif (pid := int(request)) in running:
                os.kill(pid, signal.SIGKILL)
                running.remove(pid)
                killed.add(pid)
    for pid in running:
        os.kill(pid, signal.SIGKILL)
    os._exit(0)


def _fork(parent: socket.socket, running: set[int], pipe: int, stderr: int) -> int:
    """Returns the worker's process id, or the negated number of the error."""
    try:
        if (pid := os.fork()) == 0:
            _be_worker(parent, pipe, stderr)
    except OSError as error:
        return -(error.errno or 1)
    finally:
        os.close(pipe)
        os.close(stderr)
    running.add(pid)
    return pid


def _be_worker(parent: socket.socket, pipe: int, stderr: int) -> NoReturn:
    try:
        os.dup2(sys.stdout.fileno(), parent.detach())
        os.dup2(stderr, _STDERR)
        connection = Connection(pipe)
        with contextlib.suppress(EOFError, ConnectionError):
            serve(connection, connection.recv())
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    _main()
