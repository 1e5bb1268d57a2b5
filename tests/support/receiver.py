"""A real HTTP server on loopback that keeps what is posted to it."""

import collections
import json
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.ports import free_port
from tests.support.waiting import wait_for


@dataclass
class Request:
    path: str
    # Names are in lower case.
    headers: dict
    body: bytes
    # What it was answered, and when it came, on the monotonic clock.
    status: int
    time: float

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """`with Receiver() as receiver:` listens at `receiver.url`. `up=False` waits for `start`."""

    def __init__(self, up=True, certificate=None, path="/hook"):
        self.port = free_port()
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.port}{path}"
        self.requests = []
        # The answer when `answer_next` has none left.
        self.status = 200
        self._answers = collections.deque()
        self._certificate = certificate
        self._flowing = threading.Event()
        self._flowing.set()
        self._server = None
        if up:
            self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.receiver = self
        if self._certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(self._certificate)
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self.resume()
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def answer_next(self, status, headers=None, times=1):
        self._answers.extend([(status, headers or {})] * times)

    def stall(self):
        """Until `resume`, every reply drips: a space now and then, and no status."""
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    @property
    def messages(self):
        """The bodies that were accepted, in order."""
        return [request.json for request in list(self.requests) if request.status < 300]

    def alerts(self, status=None, **labels):
        """The entries of accepted webhook messages that have this status and these labels."""
        return [
            alert
            for message in self.messages
            for alert in message["alerts"]
            if status in (None, alert["status"]) and alert["labels"].items() >= labels.items()
        ]

    def firing(self, **labels):
        """The labels of the alerts whose last word was that they fire."""
        last = {alert["fingerprint"]: alert for alert in self.alerts(**labels)}
        return [alert["labels"] for alert in last.values() if alert["status"] == "firing"]

    def wait_for_alerts(self, status=None, **labels):
        return wait_for(lambda: self.alerts(status, **labels), f"a {status} alert with {labels}")

    def wait_for_requests(self, count):
        wait_for(lambda: len(self.requests) >= count, f"{count} requests", every=0.02)
        return list(self.requests)

    def _answer(self, handler):
        body = handler.rfile.read(length := int(handler.headers.get("Content-Length", 0)))
        if len(body) < length:
            return
        status, extra = self._answers.popleft() if self._answers else (self.status, {})
        headers = {name.lower(): value for name, value in handler.headers.items()}
        self.requests.append(Request(handler.path, headers, body, status, time.monotonic()))
        while not self._flowing.wait(0.05):
            handler.wfile.write(b" ")
        handler.send_response_only(status)
        for name, value in ({"Content-Length": 2} | extra).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(b"ok")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A sender that hangs up is part of the tests."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.receiver._answer(self)

    do_GET = do_POST


def private_ca(directory, host="IP:127.0.0.1"):
    """Makes a CA, and a certificate from it. Returns the CA's file and `Receiver`'s certificate."""
    directory.mkdir(parents=True, exist_ok=True)

    def make(name, *options):
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-days", "2"]
        command += ["-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", f"/CN=test {name}"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt", *options]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)

    make("ca", "-addext", "keyUsage=keyCertSign")
    extensions = "-addext", f"subjectAltName={host}", "-addext", "basicConstraints=CA:FALSE"
    make("server", "-CA", "ca.crt", "-CAkey", "ca.key", *extensions)
    parts = ((directory / f"server.{part}").read_text() for part in ("crt", "key"))
    (directory / "server.pem").write_text("".join(parts))
    return directory / "ca.crt", directory / "server.pem"
