"""No secret reaches a log, a stored file, the list of processes or the target of a redirect."""

import base64

import pytest
import stores
from helpers import contents, errno_of, stored_and_shown
from web import Reply, ranged

LOGIN = base64.b64encode(b"me:hunter2")


@pytest.mark.parametrize("way", ["header", "header=", "login", "query", "list", "pattern"])
def test_of_a_web_source(feedfs, serve, way):
    elsewhere = serve(lambda request: ranged(request, b"data", {"ETag": '"1"'}))
    server = serve(lambda request: Reply(302, headers={"Location": elsewhere.url + request.path}))
    url = f"{server.url}/a1"
    (feedfs.home / "urls").write_text(f"{url}?X-Amz-Signature=hunter2")
    source, *flags = {
        "header": [url, "-H", "Authorization: Bearer hunter2", "-HX-Key: hunter2"],
        "header=": [url, "--header=Cookie: hunter2"],
        "login": [url.replace("//", "//me:hunter2@")],
        "query": [f"{url}?name=UTF-8''a b&sig=hunter2"],
        "list": [f"@{feedfs.home}/urls"],
        "pattern": [server.url + "/a{1..2}?token=hunter2"],
    }[way]
    point = feedfs.new_point()
    results = [
        feedfs.run("mount", source, point, *flags, "--cache-size", "0"),
        feedfs.create("v", source, *flags),
    ]
    assert contents(point / ".views/v")["a1"] == b"data"
    sent = repr(server.requests[-1])
    assert "hunter2" in sent or LOGIN.decode() in sent

    results.append(feedfs.run("mount", source, failing := feedfs.new_point(), *flags, "--retry-for", "0"))
    server.answer = lambda request: Reply(403)
    errno_of((failing / "a1").read_bytes)
    results += [
        feedfs.run("ls", source, *flags, code=1),
        feedfs.run("doctor", source, *flags, code=1),
        feedfs.run("status", "x", source, *flags, code=2),
        feedfs.run("cache", "ls"),
    ]
    everything = (
        stored_and_shown(feedfs, failing)
        + repr([elsewhere.requests, [(r.stdout, r.stderr) for r in results]]).encode()
    )
    assert b"HTTP 403" in everything
    assert b"hunter2" not in everything and LOGIN not in everything


@pytest.mark.parametrize("kind", ["s3", "azure"])
def test_a_buckets_redirect_is_not_followed(feedfs, serve, azurite, kind):
    elsewhere = serve(lambda request: Reply(200))
    store = stores.Azure(azurite)
    store.tamper = lambda request: Reply(307, headers={"Location": elsewhere.url + request.target})
    keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_SESSION_TOKEN": "hunter2"}
    source = store.source if kind == "azure" else "s3://data"
    message = feedfs.fail("ls", source, env=store.env | keys | {"AWS_ENDPOINT_URL": store.relay.url})
    store.close()
    assert "HTTP 307" in message and "sig=" not in message and "hunter2" not in message
    assert elsewhere.requests == []
