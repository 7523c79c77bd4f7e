"""What lets the data path grow with the machine: its connections, threads, disks and limits."""

import ctypes
import fcntl
import json
import os
import random
import shutil
import socket
import struct
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import harness
import pytest
from helpers import (
    BUILD,
    MIB,
    check_files,
    disk_usage,
    drop_pages,
    eventually,
    make_files,
    unavailable,
)
from jobs import CONFINED
from web import Reply, WebServer


def threads_of(pid):
    return [path.read_text().strip() for path in Path(f"/proc/{pid}/task").glob("*/comm")]


def test_many_sources_share_the_network_threads(feedfs, s3):
    files = s3.put({f"{i}/{i}-{j}": bytes([i, j]) for i in range(20) for j in range(5)})
    point = feedfs.new_point()
    feedfs.run("mount", *(f"s3://data/{i}" for i in range(20)), point)
    assert sorted(path.read_bytes() for path in point.rglob("*-*")) == sorted(files.values())
    assert 1 <= threads_of(feedfs.status(point)["pid"]).count("feedfs-http") <= os.cpu_count()


def test_connections_are_spread_over_a_hosts_addresses(feedfs, s3):
    if os.geteuid() != 0:
        unavailable("this test needs root, for an /etc/hosts of its own")
    files = s3.put(make_files(600, 10))
    s3.delay = 0.05
    addresses = [f"127.0.0.{i}" for i in range(2, 10)]
    (feedfs.home / "hosts").write_text("".join(f"{address} store.test\n" for address in addresses))
    (feedfs.home / "host.conf").write_text("multi on\n")
    with ExitStack() as stack:
        servers = [
            stack.enter_context(closing(WebServer(s3.serve, (each, s3.server_port)))) for each in addresses
        ]
        own_hosts = 'mount --bind "$HOME/hosts" /etc/hosts'
        own_hosts += ' && "$0" run s3://data "$1" --endpoint-url "$2" -- "$0" warm "$1"'
        arguments = [feedfs.program, feedfs.new_point(), f"http://store.test:{s3.server_port}"]
        env = {"RESOLV_HOST_CONF": str(feedfs.home / "host.conf")}
        result = feedfs.execute(["unshare", "--mount", "sh", "-c", own_hosts, *arguments], env)
        assert result.returncode == 0, result.stderr
        assert min(len(server.requests) for server in servers) >= len(files) / len(servers) / 4


@contextmanager
def counting_opens(path):
    """Gives a function that tells how often `path` has been opened since it was last called."""
    libc, opened, closed = ctypes.CDLL(None), 0x20, 0x10
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as events:
        libc.inotify_add_watch(events.fileno(), bytes(path), opened | closed)
        yield lambda: sum(
            mask == opened for _, mask, _, _ in struct.iter_unpack("iIII", events.read(MIB) or b"")
        )


def test_tls_sessions_are_resumed_and_the_authorities_parsed_once(feedfs, tmp_path):
    files = make_files(1500, 20_000)
    for name, data in files.items():
        (tmp_path / "root/data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "root/data" / name).write_bytes(data)
    pem = harness.make_pem(tmp_path)
    command = [BUILD / "bin/origin", tmp_path / "root", "5", "0", f"pem={pem}", "close=10"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as server,
        counting_opens(tmp_path / "certificate") as opens,
    ):
        try:
            origin = harness.Origin(f"127.0.0.1:{int(server.stdout.readline())}", tmp_path, pem)
            trust = ["--ca-bundle", tmp_path / "certificate", "--max-requests", "8"]
            point = feedfs.mount("--endpoint-url", origin.url, *trust, env={"SSL_CERT_DIR": str(tmp_path)})
            opens()
            feedfs.run("warm", point)
            check_files(point, files)
            stats = origin.stats()
        finally:
            server.terminate()
        assert opens() == 0
    assert stats["gets"] == len(files) and feedfs.status(point)["downloads"]["retries"] == 0
    assert stats["connections"] >= 150 and stats["resumed"] >= stats["connections"] - 50


def chunked(body):
    return (
        b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:7], body[7:]) if part) + b"0\r\n\r\n"
    )


@pytest.mark.parametrize(
    "form", ["chunked", "until closed", "closed when idle", "with a reply too many", "trickled"]
)
def test_each_way_that_a_store_may_end_a_reply(feedfs, s3, form):
    files = s3.put(make_files(40, 30))
    point = feedfs.mount()
    wrong = f'HTTP/1.1 200 OK\r\nContent-Length: 30\r\nETag: "0"\r\n\r\n{"x" * 30}'.encode()
    no_length = {"Content-Length": None}
    s3.tamper = lambda request, reply: {
        "chunked": Reply(
            200, chunked(reply.body), reply.headers | no_length | {"Transfer-Encoding": "chunked"}
        ),
        "until closed": Reply(200, reply.body, reply.headers | no_length),
        "closed when idle": Reply(200, reply.body, reply.headers, cut_after=30),
        "with a reply too many": Reply(200, reply.body + wrong, reply.headers | {"Content-Length": 30}),
        "trickled": Reply(200, reply.body, reply.headers | {"Empty": ""}, pace=lambda sent: 1),
    }[form]
    check_files(point, files, readers=1)
    assert feedfs.status(point)["downloads"]["retries"] == 0


def test_a_head_that_arrives_a_byte_at_a_time(feedfs, s3):
    s3.put({"a": b"right"})
    feedfs.run("ls", "s3://data")
    head = "HTTP/1.1 100 Continue\r\nETag: no\r\n\r\n"
    head += f"HTTP/1.1 200 OK\r\nETag: {s3.etags['a']}\r\nContent-Length: 5\r\n\r\n"
    s3.close()

    def answer():
        with listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.recv(65536)
            for byte in (head + "right").encode():
                connection.send(bytes([byte]))
                threading.Event().wait(0.001)

    with socket.create_server(("127.0.0.1", s3.server_port)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        assert (feedfs.mount("--max-age", "1h", "--retry-for", "0") / "a").read_bytes() == b"right"


def test_a_fill_takes_turns_among_ranges_of_keys(feedfs, s3):
    files = s3.put({f"{folder}/{i:04}": b"1" for folder in range(4) for i in range(1100)})
    feedfs.run("warm", feedfs.mount())
    keys = [request.key for request in s3.gets()]
    assert sorted(keys) == sorted(files) and {key[0] for key in keys[:600]} == set("0123")


def test_a_disk_that_takes_nothing_does_not_hold_back_a_stream(feedfs, s3):
    data = s3.put({"large": random.Random(0).randbytes(96 * MIB)})["large"]
    point = feedfs.mount("--buffer-size", "32M")
    with (
        open(feedfs.cache / "blocks-v1/index", "rb") as index,
        open(point / "large", "rb", buffering=0) as file,
    ):
        fcntl.flock(index, fcntl.LOCK_EX)
        for at in range(0, 64 * MIB, MIB):
            assert file.read(MIB) == data[at : at + MIB]
        eventually(lambda: s3.bytes_sent >= 72 * MIB)
        assert file.read() == data[64 * MIB :]
    assert s3.bytes_sent == len(data)


def test_several_disks_are_one_cache(feedfs, s3):
    files = s3.put(make_files(400, 100_000))
    disks = [feedfs.home / name for name in "abc"]
    flags = [f"--cache-dir={disk}" for disk in disks]
    point = feedfs.mount(*flags, f"--cache-dir={disks[0]}/", "--cache-size", "48M")
    feedfs.run("warm", point)
    cache = feedfs.status(point)["cache"]
    assert (cache["directories"], cache["limit_bytes"]) == (list(map(str, disks)), 48 * MIB)
    assert all(4 * MIB < disk_usage(disk) <= 16 * MIB for disk in disks)
    feedfs.unmount(point)

    point = feedfs.mount(*reversed(flags))
    check_files(point, files)
    assert len(s3.gets()) == len(files)
    assert (
        json.loads(feedfs.run("cache", "ls", "--json", *flags).stdout)["sources"][0]["cached_bytes"] >= 40e6
    )
    assert "all sound" in feedfs.run("cache", "verify", *flags).stdout

    shutil.rmtree(disks[1])
    eventually(lambda: feedfs.status(point)["cache"]["losses"] == 1)
    drop_pages(point, files)
    check_files(point, files)
    assert len(files) < len(s3.gets()) < 1.5 * len(files)
    feedfs.run("cache", "clear", *flags)
    assert not [path for disk in disks for path in disk.rglob("*.data")]


def test_no_cache_disk_may_be_covered_or_be_in_the_source(feedfs, tmp_path):
    point = feedfs.new_point()
    first = f"--cache-dir={feedfs.cache}"
    assert "cover its own cache" in feedfs.fail("mount", "s3://data", point, first, f"--cache-dir={point}/c")
    assert "--cache-dir" in feedfs.fail("mount", tmp_path, point, first, f"--cache-dir={tmp_path}/c")


def test_a_limit_on_requests_is_cut_only_aloud(feedfs, s3):
    s3.put(make_files(3000, 1))
    point = feedfs.new_point()
    feedfs.prefix = ["prlimit", "--nofile=1000"]
    assert "cut to 200" in feedfs.run("mount", "s3://data", point, "--max-requests", "5000").stderr
    feedfs.prefix = []
    s3.delay = 0.25
    point = feedfs.new_point()
    assert feedfs.run("mount", "s3://data", point, "--max-requests", "300", "--memory", "256M").stderr == ""
    feedfs.run("warm", point)
    assert 128 < s3.most_in_flight <= 300


def test_it_serves_where_io_uring_is_forbidden(feedfs, s3):
    if os.geteuid() != 0:
        unavailable("this test needs root, to mount under seccomp")
    files = s3.put(make_files(200, 40_000))
    feedfs.prefix = [sys.executable, "-c", CONFINED, "425"]
    for _ in ("downloading", "from the cache"):
        point = feedfs.mount()
        check_files(point, files)
        descriptors = Path(f"/proc/{feedfs.status(point)['pid']}/fd").iterdir()
        assert not any("io_uring" in os.path.realpath(each) for each in descriptors)
        feedfs.unmount(point)
    assert len(s3.gets()) == len(files)


def test_reads_go_on_while_a_request_is_held_up(feedfs, s3):
    """Looking up a view waits for the data directory, here because the test has a lease on its file."""
    files = s3.put(make_files(20, 10))
    feedfs.create("v", "s3://data")
    view = feedfs.home / ".local/share/feedfs/views/v.view"
    point = feedfs.mount()
    with open(view, "r+b") as held:
        fcntl.fcntl(held, fcntl.F_SETSIG, 28)  # SIGWINCH, which is ignored.
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        with subprocess.Popen(["stat", point / ".views/v"], stdout=subprocess.DEVNULL) as waiting:
            eventually(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
            check_files(point, files)
            assert waiting.poll() is None
            fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def test_reads_are_cut_to_max_read(feedfs, s3):
    data = s3.put({"large": bytes(8 * MIB)})["large"]
    point = feedfs.mount("-o", "max_read=32768")
    assert (point / "large").read_bytes() == data
    assert feedfs.status(point)["reads"]["count"] >= len(data) / 32768
