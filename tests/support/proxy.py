"""A loopback TCP proxy that spoils a daemon's long replies, and passes all else."""

import threading

from tests.support.forwarding import Forwarder

# Give a daemon these settings, and it advertises the proxy's address in place of its own.
HOST = "127.0.0.2"
BEHIND_PROXY = {"TCP_FORWARDING_HOST": HOST}
# More than any handshake, and less than a list of eight slots or jobs. A 25.14 schedd needs
# 2,000 bytes for the numbers of eight jobs, and a 23.9 schedd 3,300 for the jobs.
INTACT_BYTES = 2400


class Proxy(Forwarder):
    """Part way through a long reply, `fault` hangs up ("cut", "cut once") or slows ("drip")."""

    def __init__(self, port):
        self.fault = None
        self._closed = threading.Event()
        super().__init__((HOST, port), port)

    def close(self):
        self._closed.set()
        super().close()

    def _reply(self, server, client):
        sent, fault = 0, self.fault
        while data := server.recv(65536):
            intact = max(0, INTACT_BYTES - sent) if fault else len(data)
            client.sendall(data[:intact])
            sent += len(data)
            for byte in data[intact:]:
                if fault == "cut once":
                    self.fault = None
                # Each byte comes well within the library's timeout, which is per read.
                if fault != "drip" or self._closed.wait(0.5):
                    return
                client.sendall(bytes([byte]))
