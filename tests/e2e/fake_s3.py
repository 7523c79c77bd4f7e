"""An S3 bucket on loopback that misbehaves on demand, and counts what it is asked. It ignores signatures."""

import bisect
import contextlib
import hashlib
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote_plus, unquote

BUCKET = "data"


@dataclass
class Request:
    key: str  # Empty for a listing.
    query: dict
    headers: dict


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_after: int | None = None  # Closes the connection after this much of the body.


def error(status, code, **headers):
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode(), headers)


class FakeS3:
    def __init__(self):
        self.objects = {}
        self.etags = {}
        self.page_size = 1000
        self.delay = 0
        # Given the request and the right reply, returns the reply to send, or None to drop the connection.
        self.tamper = lambda request, reply: reply
        self.requests = []
        self.bytes_sent = 0
        self.in_flight = 0
        self.most_in_flight = 0
        self.closing = threading.Event()
        self.lock = threading.Lock()
        self.server = Server(("127.0.0.1", 0), Handler)
        self.server.store = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def put(self, objects):
        self.objects.update(objects)
        self.etags.update({key: f'"{hashlib.md5(data).hexdigest()}"' for key, data in objects.items()})
        return objects

    def gets(self):
        return [request for request in self.requests if request.key]

    def stall(self, request, reply):
        """A `tamper` that never answers."""
        self.closing.wait()

    def list_page(self, query):
        prefix = query.get("prefix", "")
        keys = sorted(key.encode() for key in list(self.objects) if key.startswith(prefix))
        token = query.get("continuation-token")
        start = bisect.bisect_right(
            keys, bytes.fromhex(token) if token else query.get("start-after", "").encode()
        )
        page = keys[start : start + min(self.page_size, int(query.get("max-keys", 1000)))]
        more = start + len(page) < len(keys)
        body = f"<EncodingType>url</EncodingType><IsTruncated>{str(more).lower()}</IsTruncated>"
        if more:
            body += f"<NextContinuationToken>{page[-1].hex()}</NextContinuationToken>"
        for key in map(bytes.decode, page):
            body += (
                f"<Contents><Key>{quote_plus(key, safe='/')}</Key><ETag>{self.etags[key]}</ETag>"
                f"<Size>{len(self.objects[key])}</Size>"
                "<LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
            )
        return Reply(200, f"<ListBucketResult>{body}</ListBucketResult>".encode())

    def get_object(self, request):
        if request.key not in self.objects:
            return error(404, "NoSuchKey")
        data, etag = self.objects[request.key], self.etags[request.key]
        if request.headers.get("if-match", etag) != etag:
            return error(412, "PreconditionFailed")
        headers = {"ETag": etag, "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        if "range" not in request.headers:
            return Reply(200, data, headers)
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        return Reply(206, data[first : last + 1], headers)

    def answer(self, bucket, request):
        with self.lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            time.sleep(self.delay)
            if bucket != BUCKET:
                return error(404, "NoSuchBucket")
            return self.tamper(
                request, self.get_object(request) if request.key else self.list_page(request.query)
            )
        finally:
            with self.lock:
                self.in_flight -= 1


class Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        store = self.server.store
        path, _, query = self.path.partition("?")
        bucket, _, key = path[1:].partition("/")
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = store.answer(bucket, Request(unquote(key), dict(parse_qsl(query)), headers))
        self.close_connection = reply is None or reply.cut_after is not None
        if reply is None:
            return
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        body = reply.body[: reply.cut_after]
        if key and reply.status < 300:
            with store.lock:
                store.bytes_sent += len(body)
        self.wfile.write(body)

    def log_message(self, *_):
        pass
