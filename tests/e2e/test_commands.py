"""The command line: output, help, and one line with a cause and a remedy for each mistake."""

import json
import os
import pty
import shutil
import signal
import subprocess
import threading

import pytest
from fake_s3 import Reply, error
from helpers import check_files, eventually, is_mounted, is_running, make_files, notices, unavailable
from web import free_port


def test_mount_says_whether_the_data_fits(feedfs, s3):
    s3.put(make_files(20, 100_000))
    point = feedfs.new_point("with space")
    assert feedfs.run("mount", "s3://data", point, "--cache-size", "1G").stdout.splitlines() == [
        f"Mounted s3://data on {point}: 20 files, 1.9 MiB.",
        f"Cache: 1.0 GiB in {feedfs.cache}. The data fits.",
    ]
    assert "does not fit" in feedfs.run("mount", "s3://data", feedfs.new_point(), "--cache-size", "1M").stdout


def test_status_counts_and_lists(feedfs, s3):
    files = s3.put(make_files(5, 1000))
    point = feedfs.mount()
    check_files(point, files)
    status = feedfs.status(point / "train")
    assert (status["source"], status["files"], status["bytes"]) == ("s3://data", 5, 5000)
    assert (status["reads"]["waited"], status["downloads"]["requests"], status["downloads"]["bytes"]) == (
        5,
        5,
        5000,
    )
    assert str(point) in [mount["mount_point"] for mount in json.loads(feedfs.run("status", "--json").stdout)]
    assert "5 waited" in feedfs.run("status", point).stdout


def test_ls_is_in_byte_order_and_exact_on_request(feedfs, s3):
    keys = ["a-b/x", "a.txt", "a/x", "a0", "new\nline", "é"]
    s3.put(dict.fromkeys(keys, b"12") | {"folder/": b""})
    assert feedfs.run("ls", "s3://data").stdout.splitlines() == [key.replace("\n", "\\n") for key in keys]
    assert feedfs.run("ls", "s3://data", "-0").stdout.split("\0") == [*keys, ""]
    records = [json.loads(line) for line in feedfs.run("ls", "s3://data", "--json").stdout.splitlines()]
    assert [(record["path"], record["size"], record["mtime"]) for record in records] == [
        (key, 2, 1704067200) for key in keys
    ]
    with open("/dev/full", "w") as full:
        assert subprocess.run(feedfs.command("ls", "s3://data"), env=feedfs.env, stdout=full).returncode == 1


def on_a_terminal(feedfs, *arguments):
    reader, terminal = pty.openpty()
    subprocess.run(
        feedfs.command(*arguments), env=feedfs.env | {"TERM": "xterm"}, stdout=terminal, stderr=terminal
    )
    os.close(terminal)
    with open(reader, "rb", buffering=0) as screen:
        return screen.read(1 << 16)


def test_a_terminal_gets_progress_and_no_escapes_from_names(feedfs, s3):
    s3.put({"\x1b]0;title\x07": b"1"})
    point = feedfs.mount()
    s3.delay = 2
    assert b"warming: [" in on_a_terminal(feedfs, "warm", point)
    s3.delay = 0.5
    listing = on_a_terminal(feedfs, "ls", "s3://data")
    assert b"listing: 1 object" in listing
    assert b"\\x1b]0;title\\x07" in listing
    assert notices(feedfs.run("ls", "s3://data")) == []


@pytest.mark.parametrize(
    "command", ["", "mount", "unmount", "status", "ls", "warm", "cache", "cache clear", "view", "view create"]
)
def test_help_has_examples(feedfs, command):
    assert f"Examples:\n  feedfs {command}" in feedfs.run(*command.split(), "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("mont", "mont"),
        ("mount s3://data", "MOUNTPOINT"),
        ("mount s3://data here --cache-size lots", "500M"),
        ("mount s3://data here --cache-size 50", "add a unit"),
        ("mount s3://data here --max-age 12", "12h"),
        ("ls s3://data --bogus", "feedfs ls --help"),
        ("view create v s3://data --seed -1", "feedfs view create --help"),
    ],
)
def test_usage_errors(feedfs, arguments, words):
    assert words in feedfs.fail(*arguments.split(), code=2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("s3://typo", "no bucket 'typo'"),
        ("s3://data/Train", "nothing under s3://data/Train; check the prefix"),
        ("s3://data/tra", "did you mean s3://data/train?"),
        ("s3://", "write s3://bucket/prefix"),
        ("ftp://data", "not supported"),
        ("/no/such/folder", "does not exist"),
        ("s3://data --endpoint-url localhost:9000", "http://HOST:PORT"),
        ("s3://data --endpoint-url http://127.0.0.1:{closed}", "--endpoint-url"),
        ("s3://data --profile typo", "no profile 'typo'"),
        ("s3://data --cache-dir /dev/null/cache", "choose another with --cache-dir"),
        ("s3://data -o bogus", "such as noexec"),
        ("s3://data -o noexec,max_read=64k", "max_read takes a number of bytes"),
    ],
)
def test_a_wrong_source_or_flag(feedfs, s3, arguments, words):
    s3.put(make_files(1, 1))
    point = feedfs.new_point()
    assert words in feedfs.fail("mount", *arguments.format(closed=free_port()).split(), point)
    assert not is_mounted(point)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (error(403, "AccessDenied"), "AWS_ACCESS_KEY_ID"),
        (error(403, "RequestTimeTooSkewed"), "clock"),
        (Reply(200, b"<html>Welcome to nginx!</html>"), "not an S3 listing"),
        (Reply(404, b"Not found"), "--endpoint-url"),
        (
            Reply(400, b"<Error><Code>Odd</Code><Message>odd\x1b[2J\nRequestId:1</Message></Error>"),
            "(odd\\x1b[2J): check",
        ),
    ],
)
def test_a_store_that_refuses(feedfs, s3, reply, words):
    s3.tamper = lambda *_: reply
    assert words in feedfs.fail("ls", "s3://data")


def test_a_wrong_mount_point_is_refused_before_listing(feedfs, s3):
    s3.put(make_files(1, 1))
    taken = feedfs.mount()
    s3.requests.clear()
    full = feedfs.new_point()
    (full / "file").touch()
    assert "mkdir -p" in feedfs.fail("mount", "s3://data", feedfs.home / "missing")
    assert "not a directory" in feedfs.fail("mount", "s3://data", full / "file")
    assert "not empty" in feedfs.fail("mount", "s3://data", full)
    assert "already mounted" in feedfs.fail("mount", "s3://data", taken)
    assert "its own source" in feedfs.fail("mount", full, full)
    empty = feedfs.new_point()
    assert "its own cache" in feedfs.fail("mount", "s3://data", empty, "--cache-dir", empty / "cache")
    assert s3.requests == []


def test_a_stale_mount_is_named_and_removed(feedfs, s3):
    files = s3.put(make_files(1, 1))
    point = feedfs.mount()
    feedfs.make_stale(point)
    for command in (("mount", "s3://data"), ("status",), ("warm",)):
        assert f"stale mount whose daemon is gone; run: feedfs unmount {point}" in feedfs.fail(
            *command, point
        )
    assert f"run: feedfs unmount {point}" in feedfs.run("doctor").stdout
    feedfs.unmount(f"{point}/")
    feedfs.run("mount", "s3://data", point)
    check_files(point, files)


def test_a_missing_fuse_device(feedfs):
    hide_devices = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]), "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*hide_devices, "true"]).returncode != 0:
        unavailable("hiding /dev/fuse takes a mount namespace")
    command = [*hide_devices, 'mount -t tmpfs none /dev && exec "$@"', "sh"]
    command += feedfs.command("mount", "s3://data", feedfs.new_point())
    said = subprocess.run(
        command, env=feedfs.env, capture_output=True, text=True, timeout=60
    ).stderr.splitlines()
    assert len(said) == 1
    assert "/dev/fuse is missing; have root run 'modprobe fuse'" in said[0]


def test_unmount(feedfs, s3):
    files = s3.put(make_files(1, 1))
    point = feedfs.mount()
    daemon = feedfs.status(point)["pid"]
    assert "not a feedfs mount" in feedfs.fail("unmount", feedfs.home)
    assert "inside a mount" in feedfs.fail("unmount", point / "train")
    with open(point / min(files), "rb") as file:
        assert "--lazy" in feedfs.fail("unmount", point)
        feedfs.run("unmount", "--lazy", point)
        assert not is_mounted(point)
        assert file.read() == files[min(files)]
    eventually(lambda: not is_running(daemon))


def test_doctor_checks_every_source_beside_a_view(feedfs, s3):
    s3.put({"a/1": b"one", "b/2": b"two"})
    feedfs.run("view", "create", "second", "s3://data/b")
    report = feedfs.run("doctor", "s3://data/a", "view://second").stdout
    assert "of s3://data/a" in report and "of s3://data/b" in report


@pytest.mark.alone
def test_doctor_does_not_touch_a_live_mount(feedfs, s3):
    s3.put(make_files(1, 1))
    status = feedfs.status(feedfs.mount())
    pids = status["supervisor_pid"], status["pid"]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        assert "stale" not in feedfs.run("doctor").stdout
    finally:
        for pid in reversed(pids):
            os.kill(pid, signal.SIGCONT)


@pytest.mark.alone
def test_unmount_waits_out_a_passing_look(feedfs, s3):
    s3.put(make_files(1, 1))
    point = feedfs.mount()
    threading.Timer(0.2, os.close, [os.open(point, os.O_RDONLY)]).start()
    feedfs.unmount(point)
    assert not is_mounted(point)


def test_the_foreground_ends_cleanly_on_a_signal(feedfs, s3):
    files = s3.put(make_files(1, 1))
    point = feedfs.new_point()
    with subprocess.Popen(
        feedfs.command("mount", "-f", "s3://data", point), env=feedfs.env, stdout=subprocess.PIPE
    ) as daemon:
        try:
            assert daemon.stdout.readline().startswith(b"Mounted")
            check_files(point, files)
        finally:
            daemon.terminate()
    assert daemon.returncode == 0
    assert not is_mounted(point)


def test_killing_the_command_while_it_lists_leaves_nothing(feedfs, s3):
    s3.tamper = s3.stall
    point = feedfs.new_point()
    with subprocess.Popen(
        feedfs.command("mount", "s3://data", point), env=feedfs.env, stderr=subprocess.PIPE
    ) as command:
        eventually(lambda: s3.requests)
        command.kill()
        command.communicate(timeout=60)  # The pipe closes only once the daemon is gone too.
    assert not is_mounted(point)
