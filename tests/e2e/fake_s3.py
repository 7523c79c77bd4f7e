"""An S3 bucket on loopback that misbehaves on demand, and counts what it is asked. It ignores signatures."""

import bisect
import hashlib
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import format_datetime
from urllib.parse import quote_plus

from web import Reply, WebServer

BUCKET = "data"


@dataclass
class Request:
    key: str  # Empty for a listing.
    query: dict
    headers: dict
    method: str = "GET"


def error(status, code, message="", **headers):
    return Reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode(), headers)


class FakeS3(WebServer):
    def __init__(self):
        self.objects = {}
        self.etags = {}
        self.day = 1  # Of January 2024, on which every object was written.
        self.page_size = 1000
        self.delay = 0
        # Given the request and the right reply, returns the reply to send, or None to drop the connection.
        self.tamper = lambda request, reply: reply
        self.bytes_sent = 0
        self.closing = threading.Event()
        super().__init__(answer=None)

    def close(self):
        self.closing.set()
        super().close()

    def put(self, objects):
        self.etags.update({key: f'"{hashlib.md5(data).hexdigest()}"' for key, data in objects.items()})
        self.objects.update(objects)
        return objects

    def gets(self):
        return [request for request in self.requests if request.key and request.method == "GET"]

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
        return self.page_of(
            map(bytes.decode, page), page[-1].hex() if start + len(page) < len(keys) else None
        )

    def page_of(self, keys, token):
        """A key that is no object is a folder."""
        body = f"<EncodingType>url</EncodingType><IsTruncated>{str(token is not None).lower()}</IsTruncated>"
        if token is not None:
            body += f"<NextContinuationToken>{token}</NextContinuationToken>"
        for key in keys:
            name = quote_plus(key, safe="/")
            if key not in self.objects:
                body += f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"
                continue
            body += (
                f"<Contents><Key>{name}</Key><ETag>{self.etags[key]}</ETag>"
                f"<Size>{len(self.objects[key])}</Size>"
                f"<LastModified>2024-01-{self.day:02}T00:00:00.000Z</LastModified></Contents>"
            )
        return Reply(200, f"<ListBucketResult>{body}</ListBucketResult>".encode())

    def get_object(self, request):
        if request.key not in self.objects:
            return error(404, "NoSuchKey")
        data, etag = self.objects[request.key], self.etags[request.key]
        if request.headers.get("if-match", etag) != etag:
            return error(412, "PreconditionFailed")
        headers = {
            "ETag": etag,
            "Last-Modified": format_datetime(datetime(2024, 1, self.day, tzinfo=UTC), usegmt=True),
        }
        if "range" not in request.headers:
            return Reply(200, data, headers)
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        if first >= len(data):
            return error(416, "InvalidRange")
        last = min(last, len(data) - 1)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        return Reply(206, data[first : last + 1], headers)

    def put_object(self, request, body):
        reply = self.tamper(request, Reply(200))
        with self.lock:
            if reply and reply.status == 200:
                if request.headers.get("if-none-match") == "*" and request.key in self.objects:
                    return error(412, "PreconditionFailed")
                self.put({request.key: body})
        return reply

    def serve(self, sent):
        bucket, _, key = sent.path[1:].partition("/")
        if "versioning" in sent.query:
            return Reply(200, b"<VersioningConfiguration/>")
        request = Request(
            key, {name: value for name, value in sent.query.items() if value}, sent.headers, sent.method
        )
        return self.answer_for(request, sent.body) if bucket == BUCKET else error(404, "NoSuchBucket")

    def answer_for(self, request, body):
        key = request.key
        with self.recording(request):
            time.sleep(self.delay)
            if request.method == "PUT":
                return self.put_object(request, body)
            reply = self.tamper(request, self.get_object(request) if key else self.list_page(request.query))
        if key and reply is not None and reply.status < 300:
            with self.lock:
                self.bytes_sent += len(reply.body[: reply.cut_after])
        return reply
