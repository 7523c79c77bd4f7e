"""Reads two mounts while the store, the cache, daemons and commands suffer faults, and checks each byte."""

import argparse
import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

from faulty_store import FaultyStore
from helpers import MIB, Feedfs
from mishaps import CacheMishaps, Commands, Takeovers
from packing import COMPRESSORS, tar_of, zip_of
from readers import FORK, Reader

LONGEST_OUTAGE = 150
# Beyond an outage, a read that takes longer than this counts as a hang.
PATIENCE = 120


def make_data(seed, scale):
    """Returns the objects, the plain files and the archives' members."""
    generator = random.Random(seed)

    def some(pattern, count, most):
        return {
            pattern.format(i % 10, i): generator.randbytes(generator.randint(most // 20, most))
            for i in range(count)
        }

    files = some("small/{}/{:05}.bin", 400 * scale, 60_000) | some(
        "changing/{}/{:05}.bin", 40 * scale, 60_000
    )
    files |= some("large/{1}.bin", scale + 1, 24 * MIB)
    objects, members = {f"files/{path}": data for path, data in files.items()}, {}
    for number, kind in enumerate(["tar", "tar.gz", "tar.zst", "zip"]):
        inside = some("{}/{:05}.bin", 50 * scale, 60_000)
        objects[f"archives/{number}.{kind}"] = (
            zip_of(inside) if kind == "zip" else COMPRESSORS[kind](tar_of(inside))
        )
        members |= {f"{number}/{path}": data for path, data in inside.items()}
    return objects, files, members


class Soak:
    def __init__(self, arguments, home):
        self.seed, self.seconds = arguments.seed, arguments.seconds
        self.scale = max(1, min(8, self.seconds // 60))
        self.outage = min(LONGEST_OUTAGE, self.seconds / 8)
        self.objects, self.files, self.members = make_data(self.seed, self.scale)
        self.feedfs = Feedfs(home)
        self.feedfs.patience = 2 * self.outage + PATIENCE
        self.disk = home / "disk"
        self.disk.mkdir()
        self.feedfs.cache = self.disk / "cache"
        self.points = [self.feedfs.new_point(name) for name in ("files", "members")]
        self.go, self.stop, self.failures = FORK.Event(), FORK.Event(), FORK.SimpleQueue()
        habits = [(0, habit) for habit in ("epoch", "epoch", "epoch", "jump", "map", "walk")]
        habits += [(1, "epoch"), (1, "walk")]
        self.readers = [
            Reader(
                habit,
                self.points[at],
                (self.files, self.members)[at],
                f"{self.seed} {i}",
                self.go,
                self.stop,
                self.failures,
            )
            for i, (at, habit) in enumerate(habits)
        ]
        self.memory = [[], []]
        self.lying = arguments.lie

    def repeat(self, action, pause):
        def loop():
            try:
                while not self.stop.wait(pause):
                    action()
            except Exception:
                self.failures.put(traceback.format_exc())

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        return thread

    def spell_of_trouble(self, store):
        store.vanish()
        self.stop.wait(self.outage)
        store.away, store.throttling = False, True
        self.stop.wait(self.outage / 4)
        store.throttling = False

    def watch(self):
        for point, samples in zip(self.points, self.memory, strict=True):
            samples.append(self.feedfs.status(point)["memory"]["used_bytes"])
        for reader in self.readers:
            since = reader.busy_since.value
            assert not since or time.monotonic() - since < self.outage + PATIENCE, f"{reader.habit} hangs"

    def mount(self, stack, store):
        own_disk = os.geteuid() == 0
        size = 12 * self.scale * MIB
        if own_disk:
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={2 * size}", "none", self.disk], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", self.disk])
        stack.callback(self.feedfs.clean_up)
        self.feedfs.env = {
            name: value
            for name, value in self.feedfs.env.items()
            if name in ("HOME", "PATH") or name.endswith("SAN_OPTIONS")
        } | {
            "AWS_ENDPOINT_URL": store.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "FEEDFS_CACHE_DIR": str(self.feedfs.cache),
        }
        self.feedfs.flags = ["--cache-size", str(size), "--memory", "256M"]
        for point, words in zip(
            self.points, (["s3://data/files"], ["s3://data/archives", "--expand"]), strict=True
        ):
            self.feedfs.run("mount", *words, point, "--log-file", f"{point}.log")
        return own_disk

    def run(self, stack):
        # They are forked before there is any thread.
        for reader in self.readers:
            reader.start()
            stack.callback(reader.kill)
        store = stack.enter_context(contextlib.closing(FaultyStore(self.seed)))
        store.put(self.objects)
        cache = CacheMishaps(self.feedfs, self.seed, self.mount(stack, store))
        commands = Commands(self.feedfs, store, self.seed, self.files, self.members)
        store.changing = [key for key in self.objects if key.startswith("files/changing/")]
        files, members = (Takeovers(self.feedfs, store, self.seed, point) for point in self.points)
        # Then it is left alone, so that a leak would show.
        spared_from = time.monotonic() + self.seconds / 8
        store.lying = self.lying
        self.go.set()
        threads = [
            self.repeat(self.watch, 1),
            self.repeat(cache.happen, min(6, self.seconds / 20)),
            self.repeat(commands.happen, min(10, self.seconds / 20)),
            self.repeat(files.change, self.seconds / len(store.changing)),
            self.repeat(files.refresh, min(20, self.seconds / 8)),
            self.repeat(files.end_server, min(8, self.seconds / 12)),
            self.repeat(
                lambda: time.monotonic() < spared_from and members.end_server(), min(8, self.seconds / 12)
            ),
            self.repeat(lambda: self.spell_of_trouble(store), 3 * self.outage),
        ]
        end = time.monotonic() + self.seconds
        while time.monotonic() < end and self.failures.empty():
            time.sleep(0.2)
        self.stop.set()
        for worker in threads + self.readers:
            worker.join(self.feedfs.patience)
            if worker.is_alive() or getattr(worker, "exitcode", 0):
                self.failures.put(f"{getattr(worker, 'habit', 'a command')} hangs or has died")
        return self.report(store.faults + cache.faults + commands.faults + files.faults + members.faults)

    def report(self, faults):
        failures = []
        while not self.failures.empty():
            failures.append(self.failures.get())
        mounts = [self.feedfs.status(point) for point in self.points if not failures]
        for status, samples in zip(mounts, self.memory, strict=False):
            quarters = [
                samples[len(samples) * i // 4 : len(samples) * (i + 1) // 4] or samples for i in range(4)
            ]
            medians = [round(statistics.median(quarter) / MIB) for quarter in quarters]
            status["memory"] |= {"peak_mib": max(samples) // MIB, "median_mib_by_quarter": medians}
            # A sanitizer's own memory grows, and a short run is all warming up. The second quarter alone
            # would be too low a mark, since memory is given back during its outage.
            if self.seconds >= 600 and (
                medians[3] > 1.2 * max(medians[:2]) + 8 or max(samples) > status["memory"]["budget_bytes"]
            ):
                failures.append(f"memory is not flat, or over its budget: {status['memory']}")
            supervisor = Path(f"/proc/{status['supervisor_pid']}")
            status["supervisor"] = {
                "kib": int((supervisor / "status").read_text().partition("RssAnon:")[2].split()[0]),
                "descriptors": len(os.listdir(supervisor / "fd")),
            }
            if status["supervisor"]["kib"] > 50_000 or status["supervisor"]["descriptors"] > 30:
                failures.append(f"the supervisor has grown: {status['supervisor']}")
            if status["errors"]["eio"]:
                failures.append(f"there was an EIO: {status['errors']}")
        return {
            "seed": self.seed,
            "seconds": self.seconds,
            "failures": failures,
            "reads": sum(reader.reads.value for reader in self.readers),
            "bytes_checked": sum(reader.bytes.value for reader in self.readers),
            "stale_reads": sum(reader.stale.value for reader in self.readers),
            "outage_seconds": self.outage,
            "longest_read_seconds": round(max(reader.longest.value for reader in self.readers), 1),
            "faults": dict(sorted(faults.items())),
            "mounts": [
                {part: status[part] for part in ("restarts", "supervisor", "downloads", "cache", "memory")}
                for status in mounts
            ],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1800, help="how long [1800]")
    parser.add_argument("--seed", type=int, default=0, help="for the data and the faults [0]")
    parser.add_argument(
        "--lie", action="store_true", help="send wrong bytes that nothing marks as such, to see it fail"
    )
    arguments = parser.parse_args()
    home = Path(tempfile.mkdtemp(prefix="feedfs-soak-")).resolve()
    with contextlib.ExitStack() as stack:
        report = Soak(arguments, home).run(stack)
    print(json.dumps(report, indent=1))
    if report["failures"] and not arguments.lie:
        sys.exit(f"it failed; the logs are in {home}")
    shutil.rmtree(home)
    sys.exit(bool(report["failures"]))


if __name__ == "__main__":
    main()
