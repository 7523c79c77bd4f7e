"""Web servers on loopback that answer as a function says, and record what they are asked."""

import contextlib
import http.client
import json
import os
import socket
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlencode


@dataclass
class Request:
    method: str
    target: str  # As it was sent.
    headers: dict  # By lower-case name.
    body: bytes = b""

    @property
    def path(self):
        return unquote(self.target.partition("?")[0])

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    def set_query(self, query):
        self.target = self.target.partition("?")[0] + "?" + urlencode(query, quote_via=quote)


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)  # A Content-Length of None is left out.
    cut_after: int | None = None  # Closes the connection after this much of the body.
    reset: bool = False  # And does so abruptly.
    pace: Callable[[int], int] | None = None  # Given what was sent, waits, and returns how much to send next.


def json_reply(value, status=200, **headers):
    return Reply(status, json.dumps(value).encode(), {"Content-Type": "application/json"} | headers)


def ranged(request, data, headers):
    if "range" not in request.headers:
        return Reply(200, data, headers)
    first, last = request.headers["range"].removeprefix("bytes=").split("-")
    first, last = int(first), min(int(last or len(data)), len(data) - 1)
    if first > last:
        return Reply(416, b"", {"Content-Range": f"bytes */{len(data)}"})
    return Reply(
        206, data[first : last + 1], headers | {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def send(port, request):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(request.method, request.target, request.body or None, request.headers)
        answer = connection.getresponse()
        own = ("connection", "transfer-encoding", "keep-alive")
        headers = {name.title(): value for name, value in answer.getheaders() if name.lower() not in own}
        return Reply(answer.status, answer.read(), headers)


class WebServer(ThreadingHTTPServer):
    """`answer` takes a Request, and returns a Reply, or None to drop the connection."""

    request_queue_size = 1024
    block_on_close = False

    def __init__(self, answer, address=("127.0.0.1", 0)):
        super().__init__(address, Handler)
        self.answer = answer
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.requests = []
        self.failures = []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @contextlib.contextmanager
    def recording(self, request):
        with self.lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            yield
        finally:
            with self.lock:
                self.in_flight -= 1

    def serve(self, request):
        with self.recording(request):
            try:
                return self.answer(request)
            except Exception as failure:
                self.failures.append(failure)
                return Reply(400)

    def close(self):
        """Raises what `answer` raised, so that it may hold assertions."""
        self.shutdown()
        self.server_close()
        if self.failures:
            raise self.failures[0]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        reply = self.server.serve(Request(self.command, self.path, headers, body))
        if reply is None:
            self.close_connection = True
            return
        headers = {"Content-Length": len(reply.body)} | reply.headers
        undelimited = headers["Content-Length"] is None and "Transfer-Encoding" not in headers
        self.close_connection = reply.cut_after is not None or undelimited
        self.send_response_only(reply.status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            body, sent = memoryview(reply.body)[: reply.cut_after], 0
            while sent < len(body):
                sent += self.wfile.write(body[sent : sent + reply.pace(sent) if reply.pace else None])
        if reply.reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())

    do_CONNECT = do_HEAD = do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
