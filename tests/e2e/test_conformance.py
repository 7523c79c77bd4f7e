"""What holds for every kind of source."""

import errno
import io
import itertools
import json
import random
import sys
import tarfile
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
import stores
from helpers import MIB, ROOT, check_files, contents, errno_of, eventually, files_below, make_files
from web import Reply

PAGED = ["s3", "s3-directory", "gcs", "azure", "hub", "hub-bucket"]
KINDS = [*PAGED, "nginx"]
WEB_SERVERS = ["nginx-json", "apache", "python"]
ODD = [
    "a b+c%20&=?#~*'(é).txt",
    "a-b/猫",
    "a/b",
    "a0",
    '<i>"&amp;;:.txt',
    "100%",
    "x" * 200,
    "tab\there",
    "{1,2}",
    "c:d",
]
BIG = random.Random(0).randbytes(5 * MIB + 1)


@pytest.fixture
def store(request, feedfs):
    get = request.getfixturevalue
    makers = {
        "s3": lambda: stores.S3(get("plain_minio")),
        "s3-versioned": lambda: stores.S3(get("plain_minio"), versioned=True),
        "s3-directory": lambda: stores.Express(get("directory_bucket")),
        "hub-bucket": lambda: stores.Hub(get("hub_bucket")),
        "gcs": lambda: stores.Gcs(get("gcs_emulator")),
        "azure": lambda: stores.Azure(get("azurite")),
        "hub": lambda: stores.Hub(get("hub")),
    }
    with closing(makers.get(request.param, lambda: stores.Web(get("file_server")(request.param)))()) as made:
        feedfs.env |= made.env
        yield made
        feedfs.clean_up()


def each(kinds):
    return pytest.mark.parametrize("store", kinds, indirect=True)


@each(KINDS + WEB_SERVERS)
def test_odd_keys_empty_objects_and_ranges(feedfs, store):
    files = store.put(
        {key: key.encode() for key in ODD} | {"empty": b"", "deep/er/empty": b"", "one": b"1", "big": BIG}
    )
    store.upload({f"{store.folder}-sibling/a": b"not below the folder"})
    point = feedfs.mount(source=store.source)
    with open(point / "big", "rb", buffering=0) as file:
        for offset in (len(BIG) - 10, 3 * MIB - 1, 7):
            file.seek(offset)
            assert file.read(5000) == BIG[offset : offset + 5000]
    assert contents(point) == files


@each(KINDS)
def test_one_file_a_pattern_and_what_is_not_there(feedfs, store):
    store.put({f"s-{i:02}.bin": b"%d" % i for i in range(12)} | {"s-03.bin.md5": b"x"})
    assert contents(feedfs.mount(source=f"{store.source}/s-03.bin")) == {"s-03.bin": b"3"}
    assert contents(feedfs.mount(source=store.source + "/s-{03,10}.bin")) == {
        "s-03.bin": b"3",
        "s-10.bin": b"10",
    }
    assert feedfs.ls(store.source + "/s-{01..11}.bin") == [f"s-{i:02}.bin" for i in range(1, 12)]
    assert "s-12.bin" in feedfs.fail("ls", store.source + "/s-{00..12}.bin")
    assert "check the" in feedfs.fail("ls", f"{store.source}/nothing")


@each(PAGED)
def test_empty_and_short_pages(feedfs, store):
    files = store.put(make_files(40, 10) | {f"flat{i}": b"x" for i in range(12)})
    postponed, numbers = {}, itertools.count()

    def tamper(request):
        """Each page is short, and comes only after an empty one."""
        if not store.is_listing(request) or (request.path.endswith("/flat1")):
            return store.forward(request)
        token = request.query.get(store.token_field)
        if token not in postponed:
            token = f"empty{next(numbers)}"
            postponed[token] = request.query
            return store.empty_page(request, token)
        request.set_query(postponed[token] | {store.size_field: 3})
        return store.forward(request)

    store.tamper = tamper
    assert feedfs.ls(store.source) == sorted(files)
    assert len(postponed) > len(files) / 3
    assert feedfs.ls(f"{store.source}/flat1") == ["flat1"]


@each([*KINDS, "s3-versioned", *WEB_SERVERS])
def test_an_overwrite_never_shows(feedfs, store):
    old = store.put({"small": b"old", "big": BIG, "kept": b"kept"})
    point = feedfs.mount(source=store.source)
    new = store.put({"small": b"new", "big": BIG[::-1]})
    assert (point / "kept").read_bytes() == b"kept"
    for name in new:
        if store.keeps_old_versions:
            assert (point / name).read_bytes() == old[name]
        else:
            assert errno_of((point / name).read_bytes) == errno.ESTALE
    assert contents(feedfs.mount(source=store.source)) == old | new


@each([*KINDS, "s3-versioned"])
def test_a_view_says_if_the_store_cannot_keep_old_versions(feedfs, store):
    store.put({"a": b"1"})
    results = [feedfs.create("v", store.source), feedfs.create("w", "view://v")]
    results.append(feedfs.run("view", "export", "w", feedfs.home / "export"))
    for result in results:
        assert ("cannot keep old versions" in result.stderr) != store.keeps_old_versions
        assert "cannot tell" not in result.stderr


@each(KINDS)
@pytest.mark.parametrize("fault", ["429", "503", "cut body"])
def test_faults_are_outlasted(feedfs, store, fault):
    files = store.put(make_files(6, 3000) | {"big": BIG})
    seen, faults = Counter(), Counter()

    def tamper(request):
        """The first answer to each request is spoilt, but not that to what resumes it."""
        reply = store.forward(request)
        subject = request.target, request.headers.get("range", "").partition("-")[2]
        seen[subject] += 1
        if seen[subject] > 1 or (fault == "cut body" and len(reply.body) < 2):
            return reply
        faults[store.is_listing(request)] += 1
        reply.cut_after = len(reply.body) // 2
        return reply if fault == "cut body" else Reply(int(fault))

    store.tamper = tamper
    point = feedfs.mount(source=store.source)
    assert files_below(point) == sorted(files)
    check_files(point, files)
    assert faults[True] > 0 and faults[False] >= len(files)


@each(KINDS)
def test_a_listing_that_fails_late_is_no_listing(feedfs, store):
    store.put(make_files(20, 10))
    pages = itertools.count()

    def tamper(request):
        if store.is_listing(request) and next(pages) >= 2:
            return Reply(403)
        if store.is_listing(request) and store.size_field:
            request.set_query(request.query | {store.size_field: 3})
        return store.forward(request)

    store.tamper = tamper
    result = feedfs.run("ls", store.source, code=1)
    assert result.stdout == "" and "HTTP 403" in result.stderr
    assert "--offline" in feedfs.fail("ls", store.source, "--offline")


@each(KINDS)
def test_views_of_archives_with_a_remote_table_then_offline(feedfs, store):
    members = make_files(20, 2000)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    table = "file,kind\n" + "".join(f"{name},{'ab'[i % 2]}\n" for i, name in enumerate(members))
    store.put({"shards/0.tar": packed.getvalue(), "the labels.csv": table.encode()})
    recipe = ["--expand=merge", "--labels", f"{store.source}/the labels.csv", "--where", "kind = 'a'"]
    feedfs.create("a", f"{store.source}/shards", *recipe)
    wanted = dict(list(members.items())[::2])
    assert "keys under" not in feedfs.run("view", "show", "a").stdout
    assert "Nothing changed" in feedfs.run("view", "refresh", "a").stdout
    feedfs.run("view", "export", "a", feedfs.home / "a.feedfs")
    feedfs.run("view", "import", feedfs.home / "a.feedfs", "b")
    assert contents(feedfs.mount("--cache-size", "0", source="view://b")) == wanted
    point = feedfs.mount(source=store.source)
    assert contents(point / ".views/a") == wanted
    feedfs.unmount(point)
    store.tamper = lambda request: pytest.fail("a request was made")
    assert contents(feedfs.mount("--offline", source="view://a")) == wanted


@each(KINDS)
def test_an_epoch_is_fetched_ahead_and_once(feedfs, store):
    files = store.put(make_files(150, 500))
    point = feedfs.mount(source=store.source)
    store.relay.requests.clear()
    check_files(point, files, random.Random(0).sample(sorted(files), 75), readers=1)
    feedfs.wait_for_fills(point)
    assert len(store.relay.requests) == len(files)
    check_files(point, files)
    assert len(store.relay.requests) == len(files)


@each(KINDS)
def test_a_refusal_quotes_the_store(feedfs, store):
    store.put({"a": b"1"})
    reason = "a policy of the organisation forbids it"
    bodies = {
        stores.Gcs: json.dumps({"error": {"message": reason}}),
        stores.Hub: json.dumps({"error": reason}),
    }
    body = bodies.get(type(store), f"<Error><Code>Forbidden</Code><Message>{reason}</Message></Error>")
    point = feedfs.mount(source=store.source)
    store.tamper = lambda request: Reply(
        403, body.encode(), {"X-Error-Message": reason} if request.method == "HEAD" else {}
    )
    assert reason in feedfs.fail("ls", store.source)
    assert errno_of((point / "a").read_bytes) == errno.EIO
    eventually(lambda: reason in feedfs.log(point))


@each(["s3", "s3-directory", "gcs", "azure"])
def test_named_objects_need_no_right_to_list(feedfs, store):
    files = store.put({f"s-{i:02}.bin": b"x" * (i + 1) for i in range(12)})
    store.put({"train": b""})  # As some tools mark a folder.
    store.tamper = lambda request: Reply(403) if store.is_listing(request) else store.forward(request)
    assert contents(feedfs.mount(source=f"{store.source}/s-03.bin")) == {"s-03.bin": b"xxxx"}
    assert contents(feedfs.mount(source=store.source + "/s-{00..11}.bin")) == files
    for refused in ("", "/train", "/{s-01.bin,train}"):
        assert "HTTP 403" in feedfs.fail("ls", store.source + refused)
    assert "s-12.bin" in feedfs.fail("ls", store.source + "/s-{00..12}.bin")


@each(KINDS)
def test_the_checks_for_a_users_own_store(feedfs, store):
    store.put(make_files(5, 3000) | {"big {1}": BIG, "empty": b""})
    command = [sys.executable, "-B", ROOT / "tests/e2e/read_only.py", store.source]
    result = feedfs.execute(command)
    assert (result.returncode, "FAILED" in result.stdout) == (0, False), result.stdout + result.stderr
    assert {request.method for request in store.relay.requests} <= {"GET", "HEAD"}
    if isinstance(store, stores.Gcs):
        store.tamper = (
            lambda request: replace(reply, body=reply.body[::-1])
            if (reply := store.forward(request)).status == 206
            else reply
        )
        assert "FAILED  ranges" in feedfs.execute(command).stdout


@each([*KINDS, "python"])
def test_doctor(feedfs, store, request):
    store.put({"a": BIG, "b": b"b"})
    findings = {
        row["check"]: row["verdict"]
        for row in json.loads(feedfs.run("doctor", store.source, "--json").stdout)
    }
    assert [findings[check] for check in ("FUSE", "reach", "credentials")] == ["ok"] * 3
    if "python" in request.node.name:
        assert findings["ranges"] == "warning"
    else:
        assert findings["ranges"] == "ok" and {"cache", "latency", "throughput"} <= set(findings)
    store.tamper = lambda request: Reply(403)
    assert "failed   credentials" in feedfs.run("doctor", store.source, code=1).stdout
