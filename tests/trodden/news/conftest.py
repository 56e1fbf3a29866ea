"""A webhook server and a mail server, each on a port of its own on the loopback address."""

import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller


class Webhooks(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.posts, self.down = [], set()

    def url(self, name, scheme="json", login=""):
        return f"{scheme}://{login}127.0.0.1:{self.server_port}/{name}"

    def taken(self, name):
        """What has come to this path since it was last asked for."""
        posts = [body for path, body in self.posts if name in path]
        self.posts = [(path, body) for path, body in self.posts if name not in path]
        return posts


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if is_up := self.path.strip("/") not in self.server.down:
            self.server.posts.append((self.path, body))
        self.send_response(200 if is_up else 503)
        self.end_headers()
        self.wfile.write(b"ok" if is_up else self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def webhooks():
    with Webhooks() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Inbox(list):
    url = ""

    async def handle_DATA(self, server, session, envelope):
        self.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"


@pytest.fixture
def inbox():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    inbox = Inbox()
    inbox.url = f"mailto://127.0.0.1:{port}?from=trodden@shop.test&to=ops@shop.test"
    server = Controller(inbox, "127.0.0.1", port, server_hostname="localhost")
    server.start()
    yield inbox
    server.stop()
