"""Processes that read a mount as loaders do, and know every right byte."""

import errno
import mmap
import multiprocessing
import os
import random
import time
import traceback

from helpers import MIB, files_below

FORK = multiprocessing.get_context("fork")


def version_of(path, number):
    """What a file in changing/ is overwritten with. It begins with its number."""
    generator = random.Random(f"{path} {number}")
    return number.to_bytes(4, "big") + generator.randbytes(generator.randrange(60_000))


class Reader(FORK.Process):
    """`files` is the first snapshot. Those in changing/ may be stale, gone or newer; nothing else may be."""

    def __init__(self, habit, point, files, seed, go, stop, failures):
        super().__init__(daemon=True)
        self.habit, self.point, self.files = habit, point, files
        self.random = random.Random(seed)
        self.go, self.stop, self.failures = go, stop, failures
        self.reads, self.bytes, self.stale = (FORK.RawValue("q") for _ in range(3))
        self.busy_since, self.longest = FORK.RawValue("d"), FORK.RawValue("d")

    def run(self):
        self.go.wait()
        try:
            while not self.stop.is_set():
                getattr(self, self.habit)()
        except Exception:
            self.failures.put(f"{self.habit} on {self.point}: {traceback.format_exc()}")

    def check(self, path, offset, size, read):
        self.busy_since.value = time.monotonic()
        may_change = path.startswith("changing/")
        try:
            with open(self.point / path, "rb") as file:
                got = read(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            assert got == self.files[path][offset : offset + size] or (
                may_change and got == version_of(path, int.from_bytes(got[:4], "big"))
            ), f"wrong bytes in {path} from {offset}"
            self.bytes.value += len(got)
        except OSError as failure:
            if failure.errno not in (errno.ESTALE, errno.ENOENT) or not may_change:
                raise
            self.stale.value += 1
        self.reads.value += 1
        self.longest.value = max(self.longest.value, time.monotonic() - self.busy_since.value)
        self.busy_since.value = 0
        time.sleep(0.004)

    def epoch(self):
        paths = sorted(self.files)
        self.random.shuffle(paths)
        for path in paths:
            if not self.stop.is_set():
                self.check(
                    path, 0, len(self.files[path]), lambda file: os.fdopen(file, "rb", closefd=False).read()
                )

    def somewhere(self):
        path = self.random.choice([path for path in self.files if path.startswith("large/")])
        return path, self.random.randrange(len(self.files[path])), self.random.randrange(1, MIB // 4)

    def jump(self):
        path, offset, size = self.somewhere()
        self.check(path, offset, size, lambda file: os.pread(file, size, offset))

    def map(self):
        def read(file):
            with mmap.mmap(file, 0, prot=mmap.PROT_READ) as mapped:
                return mapped[offset : offset + size]

        path, offset, size = self.somewhere()
        self.check(path, offset, size, read)

    def walk(self):
        tops = [top for top in os.listdir(self.point) if top != "changing"]
        paths = [f"{top}/{path}" for top in tops for path in files_below(self.point / top)]
        sizes = {path: len(data) for path, data in self.files.items() if not path.startswith("changing/")}
        assert {path: os.stat(self.point / path).st_size for path in paths} == sizes, "the tree has changed"
        self.reads.value += 1
        self.stop.wait(2)
