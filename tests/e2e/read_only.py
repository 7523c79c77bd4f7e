"""Runs the conformance checks that only read against a folder of your own store, with your own credentials.

Usage: scripts/conformance SOURCE [FLAGS OF FEEDFS...]

It lists SOURCE several times, so choose a folder of at most some thousand files. Of those it reads 12 at
random, and of each the first 8 MiB and the end, a few times over.
"""

import json
import os
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

from helpers import MIB, Feedfs, files_below

SAMPLES, MOST = 12, 8 * MIB


def read(path, offset=0, size=MOST):
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)


class Checks:
    def __init__(self, feedfs, source, flags):
        self.feedfs, self.source, self.flags = feedfs, source.rstrip("/"), flags
        self.sizes, self.heads = {}, {}

    def mount(self, source, *flags):
        return self.feedfs.mount(*self.flags, *flags, source=source)

    def below(self, path):
        return self.source + "/" + re.sub(r"[{}]", r"\\\g<0>", path)

    def check_listing(self):
        lines = self.feedfs.ls(self.source, "--json", *self.flags)
        self.sizes = {record["path"]: record["size"] for record in map(json.loads, lines)}
        assert self.sizes, "there is no file"
        assert files_below(self.mount(self.source)) == sorted(self.sizes), "a second listing differs"

    def check_reads(self):
        point = self.mount(self.source)
        for path in random.sample(sorted(self.sizes), min(SAMPLES, len(self.sizes))):
            self.heads[path] = read(point / path)
            assert len(self.heads[path]) == min(MOST, self.sizes[path]), f"{path} has another size"
        self.feedfs.unmount(point)

    def check_ranges(self):
        point = self.mount(self.source, "--cache-size", "0")
        for path, head in self.heads.items():
            assert len(read(point / path, max(0, self.sizes[path] - 10))) == min(10, self.sizes[path])
            for offset in (len(head) * 2 // 3, len(head) // 3):
                expected = head[offset : offset + 5000]
                assert read(point / path, offset, len(expected)) == expected, f"{path} differs at {offset}"

    def check_one_file(self):
        path, head = min(self.heads.items())
        assert read(self.mount(self.below(path), "--cache-size", "0") / Path(path).name) == head

    def check_what_is_not_there(self):
        self.feedfs.refusal("ls", self.below("no-such-file"), *self.flags)

    def check_an_export(self):
        export = self.feedfs.home / "all.feedfs"
        self.feedfs.create("all", self.source, *self.flags)
        assert "Nothing changed" in self.feedfs.run("view", "refresh", "all", *self.flags).stdout
        self.feedfs.run("view", "export", "all", export)
        self.feedfs.run("view", "import", export, "imported")
        assert self.feedfs.ls("view://imported") == self.feedfs.ls("view://all")
        point = self.mount("view://all", "--cache-size", "0")
        assert {path: read(point / path) for path in self.heads} == self.heads

    def check_offline(self):
        point = self.mount(self.source, "--offline")
        for path, head in self.heads.items():
            assert read(point / path, 0, 4096) == head[:4096]


def main():
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    feedfs = Feedfs(Path(tempfile.mkdtemp(prefix="feedfs-conformance-")).resolve())
    feedfs.env = os.environ | {
        "FEEDFS_CACHE_DIR": str(feedfs.cache),
        "FEEDFS_DATA_DIR": str(feedfs.home / "data"),
    }
    checks, failed = Checks(feedfs, sys.argv[1], sys.argv[2:]), False
    try:
        for name in [name for name in vars(Checks) if name.startswith("check_")]:
            title = name.removeprefix("check_").replace("_", " ")
            try:
                getattr(checks, name)()
                print(f"ok      {title}", flush=True)
            except (AssertionError, OSError) as failure:
                print(f"FAILED  {title}: {str(failure).strip()}", flush=True)
                failed = True
                if not checks.heads:
                    break
    finally:
        feedfs.clean_up()
        shutil.rmtree(feedfs.home)
    sys.exit(failed)


if __name__ == "__main__":
    main()
