"""A directory bucket, as S3 Express has: it wants a session, and lists only whole folders, in no order."""

import hashlib
import time

from fake_s3 import FakeS3, Request, error
from web import Reply

NAME = "data--usw2-az1--x-s3"


class DirectoryBucket(FakeS3):
    def __init__(self):
        super().__init__()
        self.sessions = self.expired = 0

    def create_session(self):
        self.sessions += 1
        keys = {
            "AccessKeyId": f"SESSION{self.sessions}",
            "SecretAccessKey": "hunter2",
            "SessionToken": f"hunter2-{self.sessions}",
            "Expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 300)),
        }
        fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        return Reply(
            200, f"<CreateSessionResult><Credentials>{fields}</Credentials></CreateSessionResult>".encode()
        )

    def list_page(self, query):
        prefix = query.get("prefix", "")
        if "start-after" in query or "versions" in query or not (prefix.endswith("/") or not prefix):
            return error(400, "InvalidRequest", "This bucket does not support that.")
        names = {key for key in list(self.objects) if key.startswith(prefix)}
        if "delimiter" in query:
            names = {prefix + "".join(key[len(prefix) :].partition("/")[:2]) for key in names}
        names = sorted(names, key=lambda name: hashlib.md5(name.encode()).digest())
        start = int(query.get("continuation-token", 0))
        end = start + min(self.page_size, int(query.get("max-keys", 1000)))
        return self.page_of(names[start:end], end if end < len(names) else None)

    def serve(self, sent):
        path, signature = sent.path[1:], sent.headers.get("authorization", "")
        if not sent.headers["host"].startswith(NAME):
            path = path.removeprefix(NAME).removeprefix("/")
        if "/us-west-2/s3express/aws4_request" not in signature:
            return error(403, "AccessDenied")
        if "session" in sent.query:
            return self.create_session()
        number = sent.headers.get("x-amz-s3session-token", "-0").rpartition("-")[2]
        if f"Credential=SESSION{number}/" not in signature or "x-amz-security-token" in sent.headers:
            return error(403, "AccessDenied")
        if int(number) <= self.expired:
            return error(400, "ExpiredToken")
        return self.answer_for(Request(path, sent.query, sent.headers, sent.method), sent.body)
