"""A real mail server and a real web server on loopback, which keep what they are sent."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller


def mail_url(port):
    return f"mailto://127.0.0.1:{port}?from=monitor@example.com&to=pricing@example.com"


@contextmanager
def mail_server(port, refusing=()):
    class Inbox(list):
        async def handle_RCPT(self, server, session, envelope, address, options):
            if address in refusing:
                return "550 No such user"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            self[-1].envelope = envelope
            return "250 OK"

    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port)
    server.start()
    yield inbox
    server.stop()


@contextmanager
def web_server(raw=False):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            received.append(body if raw else json.loads(body or "{}"))
            self.send_response(200)
            self.end_headers()

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, received
        server.shutdown()
