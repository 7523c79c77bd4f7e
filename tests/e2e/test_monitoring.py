"""`status --watch`, metrics and the log."""

import errno
import json
import os
import pty
import shutil
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fake_s3 import error
from helpers import check_files, errno_of, eventually, is_mounted, make_files
from prometheus_client.parser import text_string_to_metric_families


def watch(feedfs, *arguments, **options):
    command = ["timeout", "120", *feedfs.command("status", *arguments, "--watch", "--interval", "100ms")]
    return subprocess.Popen(command, **{"stdout": subprocess.PIPE, "text": True, "env": feedfs.env} | options)


def test_the_verdict_follows_an_outage_and_an_unmount_ends_the_watch(feedfs, s3):
    def await_line(words):
        assert any(words in line for line in watcher.stdout), words

    files = s3.put({"file": b"1"})
    point = feedfs.mount()
    back = threading.Event()
    s3.tamper = lambda request, reply: reply if back.is_set() else error(500, "InternalError")
    with watch(feedfs, point) as watcher, ThreadPoolExecutor() as pool:
        try:
            await_line("idle")
            reading = pool.submit(check_files, point, files)
            await_line("data is holding up training: 1 reader")
            await_line("downloads fail with: HTTP 500 InternalError")
        finally:
            back.set()
        reading.result()
        await_line("B/s in")
        feedfs.unmount(point)
        assert "\x1b" not in watcher.stdout.read()
    assert watcher.returncode == 0


def test_watching_gives_json_lines_or_redraws_a_terminal(feedfs, s3):
    s3.put({"file": b"1"})
    point = feedfs.mount()
    with watch(feedfs, point, "--json") as watcher:
        assert [json.loads(watcher.stdout.readline())["files"] for _ in range(2)] == [1, 1]
        watcher.terminate()
    ours, theirs = pty.openpty()
    with watch(feedfs, point, stdout=theirs, env=feedfs.env | {"TERM": "xterm"}) as watcher:
        seen = b""
        while seen.count(b"\x1b[H") < 2:
            seen += os.read(ours, 4096)
        watcher.terminate()
    os.close(ours)
    os.close(theirs)
    assert b"verdict" in seen.split(b"\x1b[H")[1]
    assert "not a feedfs mount" in feedfs.fail("status", feedfs.home, "--watch")


def test_metrics_agree_with_status(feedfs, s3):
    files = s3.put(make_files(5, 1000))
    assert feedfs.status(feedfs.mount())["metrics_url"] is None
    point = feedfs.new_point('quoted "\\ name')
    feedfs.run("mount", "s3://data", point, "--metrics", "0")
    check_files(point, files)
    url = feedfs.status(point)["metrics_url"]
    assert url.startswith("http://127.0.0.1:")
    with urllib.request.urlopen(url) as reply:
        samples = {
            sample.name: sample
            for family in text_string_to_metric_families(reply.read().decode())
            for sample in family.samples
        }
    assert {sample.labels["mount_point"] for sample in samples.values()} == {str(point)}
    names = ["files", "downloaded_bytes_total", "requests_total", "eio_total"]
    assert [samples["feedfs_" + name].value for name in names] == [5, 5000, 5, 0]
    assert 0 < samples["feedfs_memory_used_bytes"].value < samples["feedfs_memory_budget_bytes"].value
    with pytest.raises(urllib.error.HTTPError, match="404"):
        urllib.request.urlopen(url + "/../files")

    other = feedfs.new_point()
    assert "already in use" in feedfs.fail("mount", "s3://data", other, "--metrics", url.split("/")[2])
    assert "give a port" in feedfs.fail("mount", "s3://data", other, "--metrics", "70000")
    assert not is_mounted(other)


@pytest.mark.parametrize("chosen", [False, True])
def test_each_eio_is_logged_even_after_the_log_was_deleted(feedfs, s3, chosen):
    files = s3.put(make_files(20, 10))
    point = feedfs.mount(*(["--log-file", "my.log"] if chosen else []), cwd=feedfs.home)
    log = Path(feedfs.status(point)["log_file"])
    assert (log == feedfs.home / "my.log") == chosen
    log.unlink() if chosen else shutil.rmtree(feedfs.cache.rename(feedfs.home / "gone"), ignore_errors=True)
    eventually(lambda: log.parent.exists())
    s3.tamper = lambda request, reply: error(403, "AccessDenied")
    assert {errno_of((point / path).read_bytes) for path in files} == {errno.EIO}
    lines = [line for line in log.read_text().splitlines() if "EIO on" in line and "AccessDenied" in line]
    assert len(lines) == feedfs.status(point)["errors"]["eio"] >= len(files)


def test_a_log_that_cannot_be_kept_is_refused(feedfs, s3):
    point = feedfs.new_point()
    for path in (point / "log", feedfs.home, feedfs.home / "missing/log"):
        assert "--log-file" in feedfs.fail("mount", "s3://data", point, "--log-file", path)
