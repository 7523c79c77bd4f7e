"""Runs the feedfs command and looks at mounts."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zstandard

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FEEDFS_BUILD_DIR", ROOT / "build")).resolve()
MIB = 1 << 20
SMALL_CACHE = ("--cache-size", "256K")


def unavailable(reason):
    """Skips a test for lack of a tool; but CI has to run everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def notices(result):
    """The lines of stderr, less those of progress, which come whenever something takes two seconds."""
    progress = re.compile(
        r"feedfs: (listing|warming|indexing (archives|rows)|verifying|embedding|checking|comparing"
        r"|reading (the table|the view|annotations)): \d"
    )
    return [line for line in result.stderr.splitlines() if not progress.match(line)]


class Feedfs:
    """The command, with a home and a cache of its own."""

    def __init__(self, home):
        self.home = home
        self.cache = home / "cache"
        self.program = BUILD / "bin" / "feedfs"
        self.env = os.environ | {"HOME": str(home), "FEEDFS_CACHE_DIR": str(self.cache)}
        self.flags = []  # Added to the commands that take a source.
        self.prefix = []  # A command that runs it, such as prlimit.
        self.points = []
        self.patience = 120  # For a command, in seconds.

    def command(self, *arguments):
        return [
            *self.prefix,
            self.program,
            *arguments[:1],
            *(self.flags if arguments[0] in ("mount", "run", "ls") else []),
            *arguments[1:],
        ]

    def execute(self, command, env=None, **options):
        return subprocess.run(
            command,
            env=self.env | (env or {}),
            capture_output=True,
            timeout=self.patience,
            encoding="utf-8",
            errors="surrogateescape",
            **options,
        )

    def attempt(self, *arguments, **options):
        return self.execute(self.command(*arguments), **options)

    def run(self, *arguments, code=0, **options):
        result = self.attempt(*arguments, **options)
        assert result.returncode == code, result.stderr
        return result

    def shell(self, script, *arguments):
        """In `script`, $0 is the command."""
        result = self.execute(["bash", "-c", script, self.program, *arguments])
        assert result.returncode == 0, result.stderr
        return result

    def add_tool(self, name, script):
        """Puts a shell script first on PATH."""
        (self.home / "bin").mkdir(exist_ok=True)
        (self.home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.home / "bin" / name).chmod(0o755)
        self.env["PATH"] = f"{self.home}/bin:{os.environ['PATH']}"

    def log(self, point):
        return Path(self.status(point)["log_file"]).read_text()

    def fail(self, *arguments, code=1, **options):
        """Runs a command that has to fail with one line, and returns that."""
        result = self.run(*arguments, code=code, **options)
        assert result.stdout == ""
        assert len(notices(result)) == 1, result.stderr
        return result.stderr

    def refusal(self, *arguments, **options):
        """Runs a command that has to fail, perhaps after some notices, and returns its error."""
        result = self.run(*arguments, code=1, **options)
        assert result.stdout == ""
        return result.stderr.splitlines()[-1]

    def new_point(self, name=None):
        self.points.append(self.home / (name or f"mount-{len(self.points)}"))
        self.points[-1].mkdir()
        return self.points[-1]

    def mount(self, *flags, source="s3://data", **options):
        point = self.new_point()
        self.run("mount", source, point, *flags, **options)
        return point

    def ls(self, *arguments, **options):
        return self.run("ls", *arguments, **options).stdout.splitlines()

    def create(self, name, *arguments, **options):
        return self.run("view", "create", name, *arguments, **options)

    def unmount(self, point):
        self.run("unmount", point)

    def status(self, point):
        return json.loads(self.run("status", point, "--json").stdout)

    def kill(self, point, number=signal.SIGKILL):
        """Signals the serving process, and returns the status of its successor."""
        pid = self.status(point)["pid"]
        os.kill(pid, number)
        eventually(lambda: not is_running(pid))
        return self.status(point)

    def make_stale(self, point):
        """Kills all of a mount's processes."""
        pids = [self.status(point)[key] for key in ("supervisor_pid", "pid")]
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: not any(map(is_running, pids)) and "stale" in self.attempt("status", point).stderr)

    def wait_for_fills(self, point):
        eventually(
            lambda: all(fill["state"] not in ("measuring", "running") for fill in self.status(point)["fills"])
        )
        return self.status(point)["fills"]

    def clean_up(self):
        for point in filter(is_mounted, self.points):
            if (
                subprocess.run(self.command("unmount", point), capture_output=True, timeout=60).returncode
                != 0
            ):
                subprocess.run(["fusermount3", "-uz", point], check=True, timeout=60)


def is_mounted(point):
    escaped = str(point).replace("\\", "\\134").replace(" ", "\\040")
    return any(
        line.split(" ")[4] == escaped for line in Path("/proc/self/mountinfo").read_text().splitlines()
    )


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def eventually(condition, patience=90):
    """Gives up only after long enough that nothing but a hang explains it."""
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def make_files(count, size, folder="train", seed=0):
    generator = random.Random(f"{folder} {seed}")
    return {f"{folder}/{i % 10}/{i:05}.bin": generator.randbytes(size) for i in range(count)}


def shuffled(paths, seed=0):
    return random.Random(seed).sample(sorted(paths), len(paths))


def check_files(point, files, paths=None, readers=4):
    """Reads `paths`, or else all files in a shuffled order, and compares them."""
    paths = shuffled(files) if paths is None else paths
    with ThreadPoolExecutor(readers) as pool:
        right = pool.map(lambda path: (point / path).read_bytes() == files[path], paths)
        assert [path for path, ok in zip(paths, right, strict=True) if not ok] == []


def drop_pages(point, paths):
    for path in paths:
        with open(point / path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def files_below(point):
    def refuse(error):
        raise error

    walk = os.walk(point, onerror=refuse)
    return sorted(os.path.relpath(f"{folder}/{name}", point) for folder, _, names in walk for name in names)


def contents(point):
    return {path: (point / path).read_bytes() for path in files_below(point)}


def errno_of(action):
    with pytest.raises(OSError) as raised:
        action()
    return raised.value.errno


def disk_usage(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*") if path.is_file())


def left_out(feedfs, *flags):
    """The reason for each path."""
    records = map(json.loads, feedfs.ls("s3://data", "--left-out", "--json", *flags))
    return {record["path"]: record["reason"] for record in records}


def stored_and_shown(feedfs, point):
    """All that a mount, the cache and the views hold or tell."""
    status = feedfs.status(point)
    paths = [Path("/proc/self/mountinfo"), Path(f"/proc/{status['pid']}/cmdline")]
    paths += [*feedfs.cache.rglob("*"), *(feedfs.home / ".local").rglob("*")]
    told = [json.dumps(status)]
    for view in json.loads(feedfs.run("view", "list", "--json").stdout):
        export = feedfs.home / "export"
        feedfs.run("view", "export", view["name"], export)
        paths.append(export)
        told.append(feedfs.run("view", "show", view["name"], "--json").stdout)
    return unpacked("".join(told).encode() + b"".join(path.read_bytes() for path in paths if path.is_file()))


def unpacked(everything):
    """With what is compressed in it appended."""
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), everything):
        with contextlib.suppress(zstandard.ZstdError):
            everything += zstandard.ZstdDecompressor().decompressobj().decompress(everything[frame.start() :])
    return everything
