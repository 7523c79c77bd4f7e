"""Mounts millions of files, lists them, reads some in a shuffle, watches memory, and times takeovers."""

import argparse
import bisect
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from helpers import MIB, Feedfs, eventually, is_mounted
from web import Reply, WebServer


class EndlessBucket(WebServer):
    """Its keys are made up as they are asked for, and each object holds its own key."""

    def __init__(self, count, per_folder):
        super().__init__(answer=None)
        self.count, self.per_folder = count, per_folder

    def key(self, number):
        return f"n{number // self.per_folder:08}/n{number:09}.JPEG"

    def serve(self, request):
        if key := request.path.removeprefix("/data").removeprefix("/"):
            time.sleep(0.03)
            return Reply(200, key.encode(), {"ETag": '"1"'})
        after = request.query.get("continuation-token") or request.query.get("start-after", "")
        first = bisect.bisect_right(range(self.count), after, key=self.key)
        end = min(self.count, first + int(request.query.get("max-keys", 1000)))
        rest = f"</Key><ETag>1</ETag><Size>{len(self.key(0))}</Size></Contents>"
        body = "".join(f"<Contents><Key>{self.key(number)}{rest}" for number in range(first, end))
        body += f"<IsTruncated>{str(end < self.count).lower()}</IsTruncated>"
        body += f"<NextContinuationToken>{self.key(end - 1)}</NextContinuationToken>" * (end < self.count)
        return Reply(200, f"<ListBucketResult>{body}</ListBucketResult>".encode())


def watch_memory(daemon, report):
    while daemon.poll() is None:
        with contextlib.suppress(OSError, IndexError):
            server = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()[0]
            used = Path(f"/proc/{server}/status").read_text().partition("RssAnon:")[2].split()[0]
            report["peak_mib"] = max(report["peak_mib"], int(used) // 1024)
        time.sleep(0.02)


def check(bucket, feedfs, point, report):
    began = time.monotonic()
    eventually(lambda: is_mounted(point), 1800)
    report["mount_seconds"] = round(time.monotonic() - began, 1)
    number = 0
    for folder in os.listdir(point):
        for entry in os.scandir(point / folder):
            assert f"{folder}/{entry.name}" == bucket.key(number)
            number += 1
    assert number == bucket.count
    order = list(range(bucket.count))
    random.Random(42).shuffle(order)
    for key in map(bucket.key, order[:5000]):
        assert (point / key).read_text() == key
    status = feedfs.status(point)
    report |= {"order": status["jobs"][0]["order"], "budget_mib": status["memory"]["budget_bytes"] // MIB}


def time_takeovers(bucket, feedfs, point):
    """The longest of five, in seconds, from the signal until an uncached file has been read."""
    longest, unknown = {}, iter(range(bucket.count - 1, 0, -1))
    for ending in [signal.SIGKILL, signal.SIGSEGV, signal.SIGSTOP] * 5:
        time.sleep(10)  # Or it would count as a process that keeps dying.
        pid, began = feedfs.status(point)["pid"], time.monotonic()
        os.kill(pid, ending)
        time.sleep(0.005)
        key = bucket.key(next(unknown))
        assert (point / key).read_text() == key
        longest[ending.name] = max(longest.get(ending.name, 0), round(time.monotonic() - began, 2))
        assert feedfs.status(point)["pid"] != pid
    return longest


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to feedfs mount.")
    parser.add_argument("--count", type=int, default=10_000_000)
    parser.add_argument("--per-folder", type=int, default=10_000_000)
    arguments, flags = parser.parse_known_args()
    report = vars(arguments) | {"peak_mib": 0}
    with (
        tempfile.TemporaryDirectory() as home,
        contextlib.closing(EndlessBucket(**vars(arguments))) as bucket,
    ):
        feedfs = Feedfs(Path(home).resolve())
        point = feedfs.new_point()
        flags += ["--endpoint-url", bucket.url, "--no-sign-request", "--cache-size", "100M"]
        command = feedfs.command("mount", "-f", "s3://data", point, *flags)
        with subprocess.Popen(command, env=feedfs.env, stdout=sys.stderr) as daemon:
            threading.Thread(target=watch_memory, args=(daemon, report), daemon=True).start()
            try:
                check(bucket, feedfs, point, report)
                report["takeover_seconds"] = time_takeovers(bucket, feedfs, point)
            finally:
                daemon.terminate()
    print(json.dumps(report))
    sys.exit(not 0 < report["peak_mib"] <= report["budget_mib"])


if __name__ == "__main__":
    main()
