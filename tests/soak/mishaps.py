"""What happens to the cache and to commands while the readers read."""

import contextlib
import os
import random
import shutil
import subprocess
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
            if not away and "Operation not permitted; choose another with --cache-dir" not in str(failure):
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
        self.feedfs.unmount(self.point)
        self.mount_afresh(self.small, "view://kept")

    def mount_afresh(self, files, source, *flags):
        self.feedfs.run("mount", source, self.point, *flags)
        assert files_below(self.point) == sorted(files), f"the tree of {source} is wrong"
        check_files(self.point, files, self.random.sample(sorted(files), 40))
        self.feedfs.unmount(self.point)
