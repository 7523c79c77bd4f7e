"""A store that misbehaves gives the right bytes or an error: never wrong ones, and never an absence."""

import errno
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from fake_s3 import Reply, error
from helpers import (
    MIB,
    check_files,
    contents,
    errno_of,
    eventually,
    files_below,
    is_mounted,
    is_running,
    make_files,
)


def without(header, request):
    return replace(
        request, headers={name: value for name, value in request.headers.items() if name != header}
    )


def from_the_start(s3, request, reply):
    """The right amount of the wrong bytes, honestly labelled."""
    return s3.get_object(replace(request, headers={"range": f"bytes=0-{len(reply.body) - 1}"}))


def first_half(s3, request, reply):
    first = int(request.headers.get("range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
    return s3.get_object(replace(request, headers={"range": f"bytes={first}-{first + len(reply.body) // 2}"}))


def unsized(s3, request, before):
    """The whole object after `before`, with nothing to say how long it is."""
    reply = s3.get_object(without("range", request))
    return Reply(200, before + reply.body, reply.headers | {"Content-Length": None}, cut_after=1 << 40)


READ_FAULTS = {
    "proxy's 404": lambda s3, request, reply: Reply(404, b"404 page not found"),
    "no length": lambda s3, request, reply: unsized(s3, request, b""),
    "transcoded": lambda s3, request, reply: unsized(s3, request, b"inflated"),
    "500": lambda s3, request, reply: error(500, "InternalError"),
    "503": lambda s3, request, reply: error(503, "SlowDown"),
    "request timeout": lambda s3, request, reply: error(400, "RequestTimeout"),
    "dropped": lambda s3, request, reply: None,
    "cut": lambda s3, request, reply: replace(reply, cut_after=len(reply.body) // 2),
    "range ignored": lambda s3, request, reply: s3.get_object(without("range", request)),
    "wrong range": from_the_start,
    "short range": first_half,
    "proxy's page": lambda s3, request, reply: Reply(200, b"?" * len(reply.body)),
    "wrong length": lambda s3, request, reply: replace(reply, body=b"?" + reply.body),
}


@pytest.mark.parametrize("fault", READ_FAULTS)
def test_reads_are_right_through(feedfs, s3, fault):
    files = s3.put(make_files(20, 100_000) | {"big": random.Random(0).randbytes(9 * MIB)})
    point = feedfs.mount()
    tried = set()

    def spoil_first_attempts(request, reply):
        attempt = (
            request.key,
            request.headers.get("range", "").partition("-")[2] or str(len(reply.body) - 1),
        )
        first = attempt not in tried
        tried.add(attempt)
        return READ_FAULTS[fault](s3, request, reply) if first else reply

    s3.tamper = spoil_first_attempts
    check_files(point, files)
    assert feedfs.status(point)["errors"]["eio"] == 0


def test_a_cut_download_resumes_where_it_stopped(feedfs, s3):
    files = s3.put({"file": random.Random(0).randbytes(MIB)})
    s3.tamper = lambda request, reply: replace(reply, cut_after=300_000)
    check_files(feedfs.mount(), files)
    assert (s3.bytes_sent, len(s3.gets())) == (MIB, 4)


@pytest.mark.parametrize("honours_if_match", [True, False])
def test_a_changed_or_deleted_object_is_stale(feedfs, s3, honours_if_match):
    old = s3.put({"changed": b"old", "deleted": b"old", "big": bytes(16 * MIB)})
    point = feedfs.mount()
    if not honours_if_match:
        s3.tamper = (
            lambda request, reply: s3.get_object(without("if-match", request)) if request.key else reply
        )
    with open(point / "big", "rb", buffering=0) as big:
        assert big.read(10) == bytes(10)
        s3.put({"changed": b"new", "big": b"\1" * len(old["big"])})
        del s3.objects["deleted"]
        assert errno_of(lambda: os.pread(big.fileno(), 10, 8 * MIB)) == errno.ESTALE
        assert os.pread(big.fileno(), 10, 0) == bytes(10)
    assert errno_of((point / "changed").read_bytes) == errno.ESTALE
    assert errno_of((point / "deleted").read_bytes) == errno.ESTALE
    assert files_below(point) == sorted(old)
    errors = feedfs.status(point)["errors"]
    assert errors["estale"] >= 3
    assert "deleted" in errors["latest"][-1]
    assert (feedfs.mount() / "changed").read_bytes() == b"new"


def test_a_store_without_etags_is_pinned_by_time(feedfs, s3):
    files = s3.put({"same": b"1", "changed": b"2"})
    s3.etags = dict.fromkeys(files, "")
    point = feedfs.mount()
    check_files(point, files, ["same"])
    s3.tamper = lambda request, reply: replace(
        reply, headers={"Last-Modified": "Tue, 02 Jan 2024 00:00:00 GMT"}
    )
    assert errno_of((point / "changed").read_bytes) == errno.ESTALE


@pytest.mark.parametrize("outage", ["error", "stall"])
def test_a_long_outage_is_eio_and_then_forgotten(feedfs, s3, outage):
    files = s3.put(make_files(2, 50_000))
    path = min(files)
    point = feedfs.mount("--retry-for", "500ms")
    s3.tamper = s3.stall if outage == "stall" else lambda request, reply: error(500, "InternalError")
    assert errno_of((point / path).read_bytes) == errno.EIO
    assert files_below(point) == sorted(files)
    status = feedfs.status(point)
    assert status["errors"]["eio"] == 1
    with open(status["log_file"]) as log:
        assert f"EIO on {path}: gave up after 500 ms" in log.read()
    s3.tamper = lambda request, reply: reply
    check_files(point, files)


def test_readers_that_queue_behind_an_outage_give_up_with_it(feedfs, s3):
    files = s3.put(make_files(40, 1000))
    point = feedfs.mount("--retry-for", "500ms", "--max-requests", "1")
    s3.tamper = s3.stall
    with ThreadPoolExecutor(len(files)) as pool:
        assert set(pool.map(lambda path: errno_of((point / path).read_bytes), files)) == {errno.EIO}
    assert len(s3.gets()) < len(files) / 2


def test_an_archived_object_does_not_stop_a_fill(feedfs, s3):
    files = s3.put(make_files(400, 100))
    archived = error(403, "InvalidObjectState")
    s3.tamper = lambda request, reply: archived if request.key == min(files) else reply
    point = feedfs.mount("--max-requests", "2")
    assert "restore it first" in feedfs.fail("warm", point)
    assert len(s3.gets()) == len(files)


def test_a_lazily_unmounted_daemon_leaves_its_successor_alone(feedfs, s3):
    files = s3.put({"file": b"1"})
    point = feedfs.mount()
    daemon = feedfs.status(point)["pid"]
    with open(point / "file"):
        feedfs.run("unmount", "--lazy", point)
        feedfs.run("mount", "s3://data", point)
        os.kill(daemon, signal.SIGTERM)
        eventually(lambda: not is_running(daemon))
    check_files(point, files)


def test_a_short_outage_is_waited_out(feedfs, s3):
    files = s3.put(make_files(100, 1000))
    point = feedfs.mount()
    s3.tamper = lambda request, reply: reply if len(s3.gets()) > 25 else None
    check_files(point, files)
    assert feedfs.status(point)["downloads"]["retries"] > 0


def start_reader(feedfs, point, flags=0, prelude=""):
    """Starts a process that reads the file `stuck`, and returns once it waits."""
    script = f"import os, signal, sys\n{prelude}\nprint(os.read(os.open(sys.argv[1], {flags}), 4096))"
    reader = subprocess.Popen([sys.executable, "-c", script, point / "stuck"], stdout=subprocess.PIPE)
    eventually(lambda: feedfs.status(point)["reads"]["open"] > 0)
    return reader


@pytest.mark.parametrize("flags", [0, os.O_DIRECT])
@pytest.mark.parametrize("fatal", [signal.SIGKILL, signal.SIGTERM])
def test_a_stuck_read_holds_up_nothing_and_a_fatal_signal_ends_it(feedfs, s3, flags, fatal):
    files = s3.put({"stuck": b"1", "other": b"2"})
    point = feedfs.mount()
    s3.tamper = lambda request, reply: s3.stall(request, reply) if request.key == "stuck" else reply
    reader = start_reader(feedfs, point, flags)
    check_files(point, files, ["other"])
    reader.send_signal(fatal)
    assert reader.wait(60) == -fatal
    feedfs.unmount(point)


def test_a_handled_signal_does_not_fail_a_read(feedfs, s3):
    s3.put({"stuck": b"1"})
    point = feedfs.mount()
    release = threading.Event()
    s3.tamper = lambda request, reply: release.wait() and reply
    reader = start_reader(feedfs, point, os.O_DIRECT, "signal.signal(signal.SIGUSR1, lambda *_: sys.exit(9))")
    reader.send_signal(signal.SIGUSR1)
    with pytest.raises(subprocess.TimeoutExpired):
        reader.wait(0.6)
    release.set()
    assert reader.wait(60) == 9


def test_terminating_the_daemon_fails_waiting_reads_and_unmounts(feedfs, s3):
    s3.put({"stuck": b"1"})
    point = feedfs.mount()
    s3.tamper = s3.stall
    reader = start_reader(feedfs, point)
    daemon = feedfs.status(point)["pid"]
    os.kill(daemon, signal.SIGTERM)
    assert (reader.wait(60), reader.stdout.read()) == (1, b"")
    eventually(lambda: not is_running(daemon))
    assert not is_mounted(point)


LIST_FAULTS = {
    "503": lambda reply: error(503, "SlowDown"),
    "dropped": lambda reply: None,
    "cut": lambda reply: replace(reply, cut_after=len(reply.body) // 2),
    "broken XML": lambda reply: replace(reply, body=reply.body[: reply.body.rfind(b"<Contents>")]),
}


@pytest.mark.parametrize("fault", LIST_FAULTS)
def test_a_listing_is_whole_or_fails(feedfs, s3, fault):
    files = s3.put(make_files(300, 1))
    s3.page_size = 20
    s3.tamper = lambda request, reply: LIST_FAULTS[fault](reply) if len(s3.requests) % 4 == 1 else reply
    assert feedfs.run("ls", "s3://data").stdout.splitlines() == sorted(files)

    s3.put({"train/9/newer": b""})
    s3.tamper = lambda request, reply: LIST_FAULTS[fault](reply) if b"train/9/" in reply.body else reply
    point = feedfs.new_point()
    assert "cannot list s3://data" in feedfs.fail("mount", "s3://data", point, "--retry-for", "300ms")
    assert not is_mounted(point)
    assert feedfs.run("ls", "s3://data", "--offline").stdout.splitlines() == sorted(files)


def test_a_redirect_names_the_region_and_is_not_followed(feedfs, s3):
    files = s3.put({"file": b"1"})
    moved = error(
        301, "PermanentRedirect", **{"x-amz-bucket-region": "ap-south-1", "Location": s3.url + "/data/trap"}
    )
    s3.tamper = lambda request, reply: reply if "/ap-south-1/" in request.headers["authorization"] else moved
    keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
    feedfs.run("ls", "s3://data", env=keys)
    # With a stored listing it is a read that has to find the region.
    check_files(feedfs.mount("--max-age", "1h", env=keys), files)
    assert [request.key for request in s3.requests] == ["", "", "file", "file"]


@pytest.mark.parametrize("slowness", ["silent", "stalled", "trickling"])
def test_a_slow_request_is_hedged_and_then_dropped(feedfs, s3, slowness):
    def pace(sent):
        if sent > 0:
            s3.closing.wait(0.05 if slowness == "trickling" else None)
        return 1 if sent else 300_000

    def slow_first(request, reply):
        if len(s3.gets()) > 1:
            return reply
        return s3.stall(request, reply) if slowness == "silent" else replace(reply, pace=pace)

    files = s3.put({"file": random.Random(0).randbytes(MIB)})
    point = feedfs.mount("--hedge-after", "200ms")
    s3.tamper = slow_first
    check_files(point, files)
    eventually(lambda: feedfs.status(point)["downloads"]["in_flight"] == 0)
    downloads = feedfs.status(point)["downloads"]
    assert (downloads["hedged"] > 0, downloads["retries"]) == (True, 0)


def test_a_window_full_of_stalled_reads_holds_up_no_other(feedfs, s3):
    stuck = s3.put(make_files(40, 10))
    files = s3.put({"other": b"1"})
    point = feedfs.mount("--hedge-after", "0")
    release = threading.Event()
    s3.tamper = lambda request, reply: (request.key == "other" or release.wait()) and reply
    with ThreadPoolExecutor() as pool:
        try:
            waiting = pool.submit(check_files, point, stuck, readers=40)
            eventually(lambda: feedfs.status(point)["reads"]["open"] == 40)
            check_files(point, files)
            assert feedfs.status(point)["downloads"]["retries"] == 0
        finally:
            release.set()
        waiting.result()
    assert feedfs.status(point)["downloads"]["hedged"] == 0


@pytest.mark.parametrize(
    "etag",
    ["0" * 32 + "-1", "0" * 32, "1", "d41d8cd98f00b204e9800998ecf8427e", "9e107d9d372bb6826bd81d3542a419d6"],
)
def test_an_etag_that_never_changes_is_not_trusted(feedfs, s3, etag):
    def put(files, day):
        s3.put(files)
        s3.etags = dict.fromkeys(files, f'"{etag}"')
        s3.day = day
        return files

    files = put({"a": b"old", "b": b"two"}, 1)
    assert contents(feedfs.mount()) == files
    feedfs.create("v", "s3://data")
    files = put({"a": b"new", "b": b"two"}, 2)
    assert contents(feedfs.mount()) == files
    assert errno_of((feedfs.mount("--cache-size", "0", source="view://v") / "a").read_bytes) == errno.ESTALE
