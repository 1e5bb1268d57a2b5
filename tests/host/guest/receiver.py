"""Takes webhooks on a loopback port of the guest, and writes each body as a line of a file."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

port, messages = int(sys.argv[1]), Path(sys.argv[2])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with messages.open("a") as file:
            file.write(json.dumps(message) + "\n")
        self.send_response(204)
        self.end_headers()


server = HTTPServer(("127.0.0.1", port), Handler)
messages.touch()
server.serve_forever()
