"""The part of the Hugging Face Hub that serves one repository's files, and its CDN on another port."""

import hashlib
import re
from urllib.parse import quote, unquote, urlencode

from web import Reply, WebServer, json_reply, ranged

LARGE = 10_000  # From this size a file is in LFS, and so on the CDN.


def blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def error(status, code):
    return json_reply({"error": code}, status, **{"X-Error-Code": code})


class FakeHub:
    def __init__(self, repository="datasets/lab/pets"):
        self.repository = repository
        self.commits = {}
        self.branches = {}
        self.token = None  # If set, the repository is gated.
        self.signature = 0  # The CDN refuses URLs with an earlier one.
        self.server = WebServer(self.answer)
        self.cdn = WebServer(self.answer_from_cdn)
        self.url = self.server.url
        # The official client tells the Hub from its CDN by the name alone.
        self.cdn_url = f"http://localhost:{self.cdn.server_port}"

    def close(self):
        self.server.close()
        self.cdn.close()

    def commit(self, files, branch="main"):
        commit = hashlib.sha1(b"%d" % len(self.commits)).hexdigest()
        self.commits[commit] = self.commits.get(self.branches.get(branch), {}) | files
        self.branches[branch] = commit
        return commit

    def resolves(self):
        return [request for request in self.server.requests if "/resolve/" in request.path]

    def answer(self, request):
        in_api = self.repository if self.repository.startswith("datasets/") else f"models/{self.repository}"
        pattern = rf"/(?:api/{in_api}/(revision|tree)|{self.repository}/(resolve))/([^/?]+)/?([^?]*).*"
        match = re.fullmatch(pattern, request.target)
        if not match:
            return error(401, "RepoNotFound")
        call, revision, path = match[1] or match[2], unquote(match[3]), unquote(match[4])
        commit = self.branches.get(revision, revision)
        if commit not in self.commits:
            return error(404, "RevisionNotFound")
        if call == "tree":
            return self.tree(request, self.commits[commit], path)
        if call == "resolve":
            return self.resolve(request, commit, path)
        return json_reply(
            {
                "id": self.repository.removeprefix("datasets/"),
                "sha": commit,
                "lastModified": "2024-01-01T00:00:00.000Z",
                "gated": "auto" if self.token else False,
                "siblings": [{"rfilename": name} for name in self.commits[commit]],
            }
        )

    def tree(self, request, files, folder):
        start = f"{folder}/" if folder else ""
        entries = {}
        for path, data in files.items():
            entries[path] = {"type": "file", "path": path, "size": len(data), "oid": blob_id(data)}
            if len(data) >= LARGE:
                entries[path]["lfs"] = {
                    "oid": hashlib.sha256(data).hexdigest(),
                    "size": len(data),
                    "pointerSize": 130,
                }
            while path := path.rpartition("/")[0]:
                entries[path] = {"type": "directory", "path": path, "size": 0, "oid": "0" * 40}
        return self.page(request, entries, start)

    def page(self, request, entries, start):
        recursive = request.query.get("recursive", "").lower() == "true"
        below = [
            path
            for path in sorted(entries)
            if path.startswith(start) and (recursive or "/" not in path[len(start) :])
        ]
        if not below:
            return error(404, "EntryNotFound")
        first = int(request.query.get("cursor", 0))
        end = first + int(request.query.get("limit", 1000))
        reply = json_reply([entries[path] for path in below[first:end]])
        if end < len(below):
            url = f"http://{request.headers['host']}{request.target.partition('?')[0]}"
            reply.headers["Link"] = f'<{url}?{urlencode(request.query | {"cursor": end})}>; rel="next"'
        return reply

    def resolve(self, request, commit, path):
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return error(401, "GatedRepo")
        data = self.commits[commit].get(path)
        if data is None:
            return error(404, "EntryNotFound")
        if len(data) < LARGE:
            return ranged(request, data, {"X-Repo-Commit": commit, "ETag": f'"{blob_id(data)}"'})
        signed = urlencode({"Signature": self.signature, "range": request.headers.get("range", "")})
        headers = {
            "Location": f"{self.cdn_url}/{commit}/{quote(path)}?{signed}",
            "X-Repo-Commit": commit,
            "X-Linked-Etag": f'"{hashlib.sha256(data).hexdigest()}"',
            "X-Linked-Size": len(data),
        }
        return Reply(302, b"Found", headers)

    def answer_from_cdn(self, request):
        signed_range = request.query["range"]
        if int(request.query["Signature"]) != self.signature or signed_range not in (
            "",
            request.headers.get("range"),
        ):
            return Reply(403)
        _, commit, path = request.path.split("/", 2)
        return ranged(request, self.commits[commit][path], {"ETag": '"the-cdns-own"'})


class FakeBucket(FakeHub):
    """A Storage Bucket. It has no revisions, and the CDN has each file under its hash."""

    def __init__(self):
        super().__init__("buckets/lab/pets")
        self.files, self.blobs = {}, {}

    def commit(self, files):
        self.files |= files
        self.blobs |= {hashlib.sha256(data).hexdigest(): data for data in files.values()}

    def answer(self, request):
        match = re.fullmatch(
            rf"/(?:api/{self.repository}/(tree)|{self.repository}/resolve)/?([^?]*).*", request.target
        )
        if not match or (self.token and request.headers.get("authorization") != f"Bearer {self.token}"):
            return error(401, "RepoNotFound")
        path = unquote(match[2])
        if match[1]:
            entries = {
                name: {
                    "type": "file",
                    "path": name,
                    "size": len(data),
                    "xetHash": hashlib.sha256(data).hexdigest(),
                }
                for name, data in self.files.items()
            }
            reply = self.page(request, entries, path)
            return json_reply([]) if reply.status == 404 else reply
        if path not in self.files:
            return error(404, "EntryNotFound")
        digest = hashlib.sha256(self.files[path]).hexdigest()
        headers = {
            "Location": f"{self.cdn_url}/{digest}?Signature={self.signature}",
            "X-Xet-Hash": digest,
            "X-Xet-Refresh-Route": f"{self.url}/unused",
            "X-Linked-Size": len(self.files[path]),
        }
        return Reply(302, b"Found", headers)

    def answer_from_cdn(self, request):
        if int(request.query["Signature"]) != self.signature:
            return Reply(403)
        return ranged(request, self.blobs[request.path[1:]], {"ETag": '"the-cdns-own"'})
