"""An S3 bucket with every fault that a store can have, drawn from a seed."""

import contextlib
import random
import socket
import time
from collections import Counter
from dataclasses import replace

from fake_s3 import FakeS3, error
from readers import version_of
from web import Reply

CHANCE_FOR_READ = 0.02
CHANCE_FOR_PAGE = 0.1


class FaultyStore(FakeS3):
    def __init__(self, seed):
        self.connections = set()
        self.away = False
        super().__init__()
        self.page_size = 100
        self.random = random.Random(f"store {seed}")
        self.faults = Counter()
        self.throttling = False
        self.lying = False
        self.tamper = self.spoil

    def recording(self, request):
        return contextlib.nullcontext()

    def verify_request(self, connection, address):
        self.connections.add(connection)
        return not self.away

    def close_request(self, connection):
        self.connections.discard(connection)
        super().close_request(connection)

    def vanish(self):
        """Drops every connection, new ones too, until `away` is cleared."""
        self.faults["outage"] += 1
        self.away = True
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def change(self, key):
        self.faults["overwrite or delete"] += 1
        with self.lock:
            if self.random.random() < 0.5:
                self.objects.pop(key, None)
            else:
                self.put({key: version_of(key.removeprefix("files/"), self.faults["overwrite or delete"])})

    def get_object(self, request):
        with self.lock:
            return super().get_object(request)

    def list_page(self, query):
        with self.lock:
            return super().list_page(query)

    def spoil(self, request, reply):
        if self.throttling and self.random.random() < 0.5:
            self.faults["throttling spell"] += 1
            return error(503, "SlowDown")
        if reply.status >= 300 or self.random.random() > (
            CHANCE_FOR_READ if request.key else CHANCE_FOR_PAGE
        ):
            return reply
        if self.lying and request.key:
            return replace(reply, body=bytes(len(reply.body)))
        faults = self.ways_to_fail(reply) | (
            self.wrong_reads(request, reply) if request.key else self.wrong_pages(reply)
        )
        name = self.random.choice(sorted(faults))
        self.faults[name] += 1
        return faults[name]()

    def ways_to_fail(self, reply):
        middle = self.random.randrange(len(reply.body))
        return {
            "500": lambda: error(500, "InternalError"),
            "503": lambda: error(503, "SlowDown"),
            "dropped": lambda: None,
            "cut": lambda: replace(reply, cut_after=middle),
            "reset": lambda: replace(reply, cut_after=middle, reset=True),
        }

    def wrong_reads(self, request, reply):
        middle = self.random.randrange(len(reply.body))

        def stall(sent):
            if sent == middle:
                self.closing.wait(60)
            return middle - sent if sent < middle else len(reply.body)

        def stay_silent():
            self.closing.wait(60)

        def with_headers(**headers):
            return lambda: self.get_object(replace(request, headers=headers))

        return {
            "stall before the reply": stay_silent,
            "stall in the body": lambda: replace(reply, pace=stall),
            "trickle": lambda: replace(reply, pace=lambda sent: time.sleep(0.2) or 200),
            "wrong range": with_headers(range=f"bytes=0-{middle}"),
            "range and version ignored": with_headers(),
            "proxy's page": lambda: Reply(200, b"?" * len(reply.body)),
            "proxy's 404": lambda: Reply(404, b"not found"),
        }

    def wrong_pages(self, reply):
        return {
            "broken XML": lambda: replace(reply, body=reply.body[: self.random.randrange(len(reply.body))]),
            "page of HTML": lambda: Reply(200, b"<html><body>Please wait</body></html>"),
        }
