"""What happens to the cache, to serving processes and to commands while the readers read."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter

from helpers import check_files, eventually, files_below, is_mounted


class CacheMishaps:
    """With `own_disk`, the cache has a small filesystem to itself, which can be filled."""

    def __init__(self, feedfs, seed, own_disk):
        self.feedfs, self.random, self.faults = feedfs, random.Random(f"cache {seed}"), Counter()
        self.kinds = [self.flip, self.flip, self.truncate, self.delete_file, self.delete_all, self.clear]
        self.kinds += [self.fill_disk, self.refuse_writes] if own_disk else []
        self.due = []

    def happen(self):
        self.due = self.due or self.random.sample(self.kinds, len(self.kinds))
        kind = self.due.pop()
        # The mounts make and remove files all the time.
        with contextlib.suppress(FileNotFoundError, IndexError, ValueError):
            kind()
            self.faults["cache: " + kind.__name__.replace("_", " ")] += 1

    def victim(self, *patterns):
        patterns += ("*.data", "*.toc", "index", "*.catalog", "*.index")
        kinds = [paths for pattern in patterns if (paths := sorted(self.feedfs.cache.rglob(pattern)))]
        return self.random.choice(self.random.choice(kinds))

    def flip(self):
        with open(self.victim(), "r+b", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            for offset in [self.random.randrange(size) for _ in range(100)]:
                if byte := os.pread(file.fileno(), 1, offset):
                    os.pwrite(file.fileno(), bytes([byte[0] ^ 1 << self.random.randrange(8)]), offset)

    def truncate(self):
        path = self.victim("index-lock")
        os.truncate(path, self.random.choice([0, self.random.randrange(path.stat().st_size)]))

    def delete_file(self):
        self.victim("index-lock", "users", "*.log").unlink()

    def delete_all(self):
        shutil.rmtree(self.feedfs.cache, ignore_errors=True)

    def clear(self):
        # It may refuse a cache in this state, but not crash.
        result = subprocess.run(
            self.feedfs.command("cache", "clear"), env=self.feedfs.env, capture_output=True, timeout=120
        )
        assert result.returncode in (0, 1), result

    def fill_disk(self):
        path = self.feedfs.cache.parent / "ballast"
        with contextlib.suppress(OSError), open(path, "wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(1 << 20))
        time.sleep(2)
        path.unlink()

    def refuse_writes(self):
        """A disk with files open for writing cannot be made read-only at will, but its files can."""
        subprocess.run(["chattr", "-Rf", "+i", self.feedfs.cache])
        time.sleep(2)
        subprocess.run(["chattr", "-Rf", "-i", self.feedfs.cache])


class Takeovers:
    """Ends a mount's serving process in every way, and refreshes the mount."""

    def __init__(self, feedfs, store, seed, point):
        self.feedfs, self.store, self.point = feedfs, store, point
        self.random, self.faults = random.Random(f"takeovers {seed} {point.name}"), Counter()
        self.changing = threading.Lock()  # While it is held, no object is overwritten or deleted.
        self.due = []

    def end_server(self):
        self.due = self.due or self.random.sample(["kill", "kill", "kill", "stop", "restart"], 5)
        kind = self.due.pop()
        time.sleep(self.random.random())
        if kind == "restart":
            self.ask("restart")
        else:
            # It may have met a damaged index meanwhile.
            with contextlib.suppress(ProcessLookupError):
                self.feedfs.kill(self.point, signal.SIGKILL if kind == "kill" else signal.SIGSTOP)
            self.faults[f"server: {kind}"] += 1

    def ask(self, command):
        result = self.feedfs.attempt(command, self.point)
        excuses = ("under way", "check the network", "was killed", "damaged cache index", "not permitted")
        assert result.returncode == 0 or any(words in result.stderr for words in excuses), result.stderr
        self.faults[f"server: {command}{' failed' * bool(result.returncode)}"] += 1
        return result.returncode == 0

    def change(self):
        with self.changing:
            self.store.change(self.random.choice(self.store.changing))

    def refresh(self):
        with self.changing:
            if self.ask("refresh"):
                shown = {
                    f"files/changing/{path}": os.stat(self.point / "changing" / path).st_size
                    for path in files_below(self.point / "changing")
                }
                objects = self.store.objects
                assert shown == {key: len(objects[key]) for key in self.store.changing if key in objects}


class Commands:
    """Lists through the store's faults, and kills commands at any moment."""

    def __init__(self, feedfs, store, seed, files, members):
        self.feedfs, self.random, self.faults = feedfs, random.Random(f"commands {seed}"), Counter()
        self.small = {
            path.removeprefix("small/"): data for path, data in files.items() if path.startswith("small/")
        }
        self.store, self.members = store, members
        self.point = feedfs.new_point()
        feedfs.create("kept", "s3://data/files/small")
        self.kinds = [self.list, self.kill_view_create, self.kill_indexing, self.kill_fill]

    def happen(self):
        self.kinds.append(self.kinds.pop(0))
        outages = self.store.faults["outage"] - self.store.away
        try:
            self.kinds[-1]()
        except AssertionError as failure:
            # An endpoint that has never answered is given only seconds.
            away = outages != self.store.faults["outage"] and "check the network" in str(failure)
            # A cache that its user may not write to is refused, unlike one on a read-only disk.
            excuses = (
                "Operation not permitted; choose another with --cache-dir",
                "has been dropped; run the",
            )
            if not away and not any(words in str(failure) for words in excuses):
                raise
            return
        self.faults[self.kinds[-1].__name__.replace("_", " ")] += 1

    @contextlib.contextmanager
    def killed(self, *arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(self.feedfs.command(*arguments), env=self.feedfs.env, **quiet) as process:
            try:
                yield process
                time.sleep(self.random.random() ** 2)
            finally:
                process.kill()
            said = process.stderr.read()
        assert process.returncode in (0, -9), f"{arguments} ended with {process.returncode}: {said}"

    def list(self):
        assert self.feedfs.ls("s3://data/files/small") == sorted(self.small), "a listing is wrong"

    def kill_view_create(self):
        with self.killed("view", "create", "kept", "s3://data/files/small", "--force"):
            pass
        assert self.feedfs.ls("view://kept") == sorted(self.small), "a view was lost"

    def kill_indexing(self):
        shutil.rmtree(self.feedfs.cache / "indexes-v1", ignore_errors=True)
        with self.killed("ls", "s3://data/archives", "--expand"):
            pass
        self.mount_afresh(self.members, "s3://data/archives", "--expand")

    def kill_fill(self):
        with self.killed("mount", "-f", "s3://data/files/small/0", self.point) as daemon:
            eventually(lambda: is_mounted(self.point) or daemon.poll() is not None, self.feedfs.patience)
            warm = subprocess.Popen(
                self.feedfs.command("warm", self.point), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        warm.wait(self.feedfs.patience)
        eventually(
            lambda: not is_mounted(self.point) or self.feedfs.attempt("unmount", self.point).returncode == 0
        )
        self.mount_afresh(self.small, "view://kept")

    def mount_afresh(self, files, source, *flags):
        self.feedfs.run("mount", source, self.point, *flags)
        assert files_below(self.point) == sorted(files), f"the tree of {source} is wrong"
        check_files(self.point, files, self.random.sample(sorted(files), 40))
        self.feedfs.unmount(self.point)
