"""--shared-cache, on a store that misbehaves on demand."""

import errno
import json
import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from fake_s3 import FakeS3, error
from helpers import (
    MIB,
    ROOT,
    check_files,
    errno_of,
    eventually,
    make_files,
    shuffled,
    stored_and_shown,
    unavailable,
)
from packing import tar_of
from web import WebServer, ranged

FILES = make_files(120, 20_000) | {"large": random.Random(0).randbytes(6 * MIB + 1)}
SIZE = sum(map(len, FILES.values()))
UNPACKED = 256 * 1024 + 1  # The smallest file that has an entry to itself.


@pytest.fixture
def tier():
    with closing(FakeS3()) as store:
        yield store


@pytest.fixture
def node(feedfs, tier):
    """Mounts with a local cache of its own."""

    def mount(*flags, **options):
        shared = ["--shared-cache", "s3://data/tier", "--shared-cache-endpoint-url", tier.url]
        return feedfs.mount(
            *shared, "--cache-dir", feedfs.home / f"cache-{len(feedfs.points)}", *flags, **options
        )

    return mount


def test_unmount_finishes_the_writes_and_the_next_node_needs_no_origin(feedfs, s3, tier, node):
    s3.put(FILES)
    first = node()
    go = threading.Event()
    tier.tamper = (
        lambda request, reply: (int(request.headers.get("content-length", 0)) < 100 or go.wait()) and reply
    )
    try:
        check_files(first, FILES)
        # Only the large file's last byte gets through.
        eventually(lambda: feedfs.status(first)["shared_cache"]["written"] == 1)
        eventually(lambda: feedfs.status(first)["shared_cache"]["pending_writes"] == len(tier.objects) - 1)
        unmounting = subprocess.Popen(feedfs.command("unmount", first))
        eventually(lambda: not first.is_mount())
    finally:
        go.set()
    assert unmounting.wait(120) == 0 and s3.bytes_sent == SIZE

    second = node()
    check_files(second, FILES)
    assert s3.bytes_sent == SIZE
    assert feedfs.status(second)["shared_cache"]["hit_bytes"] == SIZE
    assert "from s3://data/tier, and 0 B from the origin" in feedfs.run("status", second).stdout
    changed = s3.put({"train/0/00000.bin": bytes(20_000)})
    check_files(node(), changed)


@pytest.mark.parametrize("job", ["warm", "read", "members"])
def test_nodes_that_start_cold_together_take_one_copy(feedfs, s3, node, job):
    s3.put({"all.tar": tar_of(FILES)} if job == "members" else FILES)
    s3.delay = 0.02
    points = [
        node(*{"warm": [f"--node={i}/4"], "members": ["--expand=merge"]}.get(job, [])) for i in range(4)
    ]

    def work(i):
        if job == "warm":
            feedfs.run("warm", points[i])
        check_files(points[i], FILES, sorted(FILES))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert s3.bytes_sent <= 1.2 * SIZE


def test_small_files_share_a_claim_and_an_entry(feedfs, s3, tier, node):
    files = s3.put(make_files(1000, 10_000))
    check_files(node(), files)
    feedfs.unmount(feedfs.points[0])
    entries = len(tier.objects)
    assert entries < 20 and sum(request.method == "PUT" for request in tier.requests) == 2 * entries

    tier.requests.clear()
    check_files(node(), files)
    assert len(tier.gets()) < 3 * entries
    # These two would not keep the neighbours, and take only what they read.
    for flags in (["--cache-size", "256K"], ["--node", "0/100"]):
        tier.bytes_sent = 0
        check_files(node(*flags), files, shuffled(files)[:20])
        assert tier.bytes_sent < 20 * 40_000
    assert len(s3.gets()) == len(files)


@pytest.mark.parametrize("fault", ["changed", "denied"])
def test_a_bad_neighbour_spoils_no_other_file(feedfs, s3, node, fault):
    files = s3.put(make_files(60, 1000))
    point, bad = node(), sorted(files)[30]
    if fault == "changed":
        s3.put({bad: bytes(1000)})
    else:
        s3.tamper = lambda request, reply: error(403, "AccessDenied") if request.key == bad else reply
    check_files(point, files, shuffled(files.keys() - {bad}))
    assert errno_of((point / bad).read_bytes) == {"changed": errno.ESTALE, "denied": errno.EIO}[fault]
    assert len(s3.gets()) < 4 * len(files)


def test_a_tier_that_takes_one_write_a_second_to_a_key(feedfs, s3, tier, node):
    written_at = {}

    def limit(request, reply):
        if request.method == "PUT":
            if time.monotonic() < written_at.get(request.key, 0) + 1:
                return error(429, "TooManyRequests")
            written_at[request.key] = time.monotonic()
        return reply

    tier.tamper = limit
    s3.put(FILES)
    for _ in range(2):
        check_files(node(), FILES)
        feedfs.unmount(feedfs.points[-1])
    assert s3.bytes_sent == SIZE


def test_the_blocks_of_a_large_read_move_side_by_side(feedfs, s3, tier, node):
    files = s3.put({"large": random.Random(1).randbytes(4 * MIB)})
    point = node()
    together = threading.Barrier(4, timeout=4)
    tier.tamper = lambda request, reply: (request.method == "GET" and together.wait(), reply)[1]
    check_files(point, files)
    assert not together.broken and len(tier.gets()) >= 4


@pytest.mark.parametrize(
    "fault", ["flipped", "swapped", "cut", "full", "denied", "old", "failing", "stalled", "gone"]
)
def test_a_bad_tier_costs_only_speed(feedfs, s3, tier, node, fault):
    s3.put(FILES)
    if fault in ("flipped", "swapped", "cut"):
        check_files(node(), FILES)
        feedfs.unmount(feedfs.points[0])
        entries = list(tier.objects.values())
        damage = {
            "flipped": lambda i: entries[i][:60] + bytes(9) + entries[i][69:],
            "swapped": lambda i: entries[i - 1],
            "cut": lambda i: entries[i][:-1],
        }
        tier.put({key: damage[fault](i) for i, key in enumerate(tier.objects)})
    point = node("--retry-for", "0")
    refusal = {"full": error(507, "XMinioStorageFull"), "denied": error(403, "AccessDenied")}.get(fault)
    tier.tamper = {
        "failing": lambda request, reply: error(500, "InternalError"),
        "old": lambda request, reply: error(501, "NotImplemented")
        if "if-none-match" in request.headers
        else reply,
        "stalled": tier.stall,
        "gone": lambda request, reply: None,
    }.get(fault, lambda request, reply: refusal if refusal and request.method == "PUT" else reply)
    check_files(point, FILES)
    status = feedfs.status(point)
    assert status["errors"]["latest"] == []
    words = {
        "full": "it is full",
        "denied": "s3:PutObject",
        "failing": "HTTP 500",
        "stalled": "read",
        "gone": "read",
    }.get(fault)
    if words:
        assert words in status["shared_cache"]["problem"]
        return
    damaged = status["shared_cache"]["damaged"]
    # A read of a part of a large block may miss its damage.
    assert damaged == 0 if fault == "old" else damaged >= len(entries) - 6
    # What was damaged is mended.
    feedfs.unmount(point)
    s3.requests.clear()
    check_files(node(), FILES)
    assert s3.gets() == []


def test_a_first_refusal_that_passes_costs_no_download(feedfs, s3, tier, node):
    files = s3.put(make_files(60, 10))
    check_files(node(), files)
    feedfs.unmount(feedfs.points[0])
    s3.requests.clear()
    refused = set()
    point = node()
    tier.tamper = (
        lambda request, reply: reply
        if request.key in refused
        else refused.add(request.key) or error(503, "SlowDown")
    )
    feedfs.run("warm", point)
    assert refused == set(tier.objects) and s3.gets() == []


def test_a_tier_that_answers_slowly_is_not_swamped(feedfs, s3, tier, node):
    s3.put(make_files(150, UNPACKED))
    s3.delay = 0.3
    point = node()
    asking, most = set(), []

    def count(request, reply):
        if request.method == "GET":
            asking.add(request.key)
            most.append(len(asking))
        time.sleep(0.3)
        asking.discard(request.key)
        return reply

    tier.tamper = count
    feedfs.run("warm", point)
    assert max(most) <= 32 and len(s3.gets()) == 150


def test_a_tier_that_is_much_slower_than_the_origin_is_left_alone(feedfs, s3, tier, node):
    files = s3.put(make_files(40, UNPACKED))
    point = node()
    tier.delay = 0.8
    check_files(point, files, readers=1)
    assert "slower than the origin" in feedfs.status(point)["shared_cache"]["problem"]
    assert len(tier.gets()) < 20


def test_prefetching_too_leaves_a_very_slow_tier_alone(feedfs, s3, tier, node):
    s3.put(make_files(300, UNPACKED))
    point = node()
    tier.delay = 2.5
    feedfs.run("warm", point)
    assert len(tier.gets()) < 200
    tier.delay = 0


@pytest.fixture(params=["file", "url", "list", "table"])
def source_on_this_machine(request, tmp_path):
    """Has one file, `a`."""
    with closing(WebServer(lambda asked: ranged(asked, b"1", {"ETag": '"1"'}))) as server:
        (tmp_path / "a").write_bytes(b"1")
        (tmp_path / "urls.txt").write_text(f"{server.url}/a\n")
        (tmp_path / "urls.csv").write_text(f"url,path\n{server.url}/b,a\n")
        yield {
            "file": tmp_path / "a",
            "url": f"{server.url}/a",
            "list": f"@{tmp_path}/urls.txt",
            "table": f"@{tmp_path}/urls.csv",
        }[request.param]


def test_another_machines_own_files_are_other_objects(feedfs, tier, source_on_this_machine):
    if os.geteuid() != 0:
        unavailable("this test needs root, to take another host name")
    for name, hits in [("one", 0), ("one", 1), ("two", 0)]:
        point = feedfs.new_point()
        shared = ["--shared-cache", "s3://data", "--shared-cache-endpoint-url", tier.url, "--cache-size", "0"]
        mount = feedfs.command("mount", source_on_this_machine, point, *shared)
        named = ["unshare", "--uts", "sh", "-c", f'hostname {name} && exec "$@"', "-"]
        subprocess.run([*named, *mount], env=feedfs.env, check=True)
        assert (point / "a").read_bytes() == b"1"
        assert feedfs.status(point)["shared_cache"]["hits"] == hits
        feedfs.unmount(point)


def test_a_tier_that_comes_back_is_used_again(feedfs, s3, tier, node):
    files = s3.put(make_files(6000, 10))
    tier.tamper = lambda request, reply: error(503, "SlowDown")
    point = node("--cache-size", "0")
    paths = iter(files)
    check_files(point, files, [next(paths) for _ in range(20)])
    assert feedfs.status(point)["shared_cache"]["problem"]
    tier.tamper = lambda request, reply: reply
    eventually(lambda: (point / next(paths)).read_bytes() and feedfs.status(point)["shared_cache"]["written"])


def test_it_has_its_own_endpoint_and_keys(feedfs, s3, tier, node):
    s3.put({"a": b"1"})
    (feedfs.home / ".aws").mkdir()
    profiles = "".join(
        f"[{name}]\naws_access_key_id = {name}\naws_secret_access_key = hunter2\n"
        for name in ("default", "far", "near")
    )
    (feedfs.home / ".aws/credentials").write_text(profiles)
    for flags, key in {
        "--no-sign-request": "default",
        "--profile far --region eu-west-3": "default",
        "--profile far --shared-cache-profile near": "near",
    }.items():
        tier.requests.clear()
        point = node(*flags.split())
        check_files(point, {"a": b"1"})
        assert b"hunter2" not in stored_and_shown(feedfs, point)
        feedfs.unmount(point)
        assert {
            tuple(request.headers["authorization"].split("=")[1].split("/")[0:3:2])
            for request in tier.requests
        } == {(key, "us-east-1")}
    assert all(request.method == "GET" for request in s3.requests)


def test_mistakes_are_named_at_once(feedfs, s3, tier):
    s3.put({"a": b"1"})
    assert "s3://bucket/prefix" in feedfs.fail(
        "mount", "s3://data", feedfs.new_point(), "--shared-cache", "/nfs"
    )
    within = ["--shared-cache", "s3://data/tier"]
    assert "lies within the source" in feedfs.fail("mount", "s3://data", feedfs.points[0], *within)
    flags = ["--shared-cache-endpoint-url", tier.url, "--shared-cache"]
    assert (
        "no bucket 'typo'" in feedfs.run("mount", "s3://data", feedfs.points[0], *flags, "s3://typo").stderr
    )
    assert "--shared-cache-endpoint-url" in feedfs.run("doctor", *flags, "s3://typo", code=1).stdout
    findings = json.loads(feedfs.run("doctor", "--json", *flags, "s3://data").stdout)
    assert (findings[-1]["check"], findings[-1]["verdict"]) == ("shared", "ok")


def test_version_1_of_an_entry_is_read(feedfs, tier, node):
    """Its origin is gone."""
    (entry,) = (ROOT / "tests/fixtures").glob("*.shared")
    tier.put({f"tier/v1/{entry.stem[:3]}/{entry.stem[3:]}": entry.read_bytes()})
    feedfs.run("view", "import", ROOT / "tests/fixtures/hard-2.export", "hard")
    assert (node("--retry-for", "0", source="view://hard") / "cat/2.jpg").read_bytes() == b"c2"
