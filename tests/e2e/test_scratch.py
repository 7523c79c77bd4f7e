"""--scratch, against a local directory that is given the same calls."""

import errno
import fcntl
import itertools
import mmap
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import tempfile

import pytest
from helpers import check_files, contents, make_files

FILES = {"a/x": b"1" * 5000, "a/b/y": b"2", "z": b"3"}


@pytest.fixture(params=["no opens", "opens"])
def mount(request, feedfs, s3):
    s3.put(FILES)
    flags = ["--cache-size", "0"] if request.param == "opens" else []
    return lambda *more: feedfs.mount("--scratch", feedfs.home / "scratch", *flags, *more)


def snapshot(root):
    def describe(path):
        info = path.lstat()
        if path.is_symlink():
            return os.readlink(path)
        return None if path.is_dir() else (path.read_bytes(), info.st_size, info.st_mode & 0o177)

    return {str(path.relative_to(root)): describe(path) for path in root.rglob("*")}


def write_at(path, flags, offset, data):
    file = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o644)
    try:
        os.pwrite(file, data, offset)
    finally:
        os.close(file)


def random_call(rng):
    def name():
        return os.path.join(rng.choice(["", "a", "a/b"]), *rng.choices("pq", k=rng.choice([1, 1, 2])))

    path, other, size, data = name(), name(), rng.randrange(9000), rng.randbytes(rng.choice([1, 300_000]))
    flags = rng.choice([0, os.O_CREAT, os.O_CREAT | os.O_EXCL, os.O_CREAT | os.O_TRUNC, os.O_APPEND])
    mode = rng.choice([0o700, 0o755])
    return rng.choice(
        [
            *[lambda root: write_at(root / path, flags, size, data)] * 4,
            *[lambda root: os.rename(root / path, root / other)] * 3,
            *[lambda root: os.mkdir(root / path)] * 2,
            lambda root: os.rmdir(root / path),
            lambda root: os.unlink(root / path),
            lambda root: os.truncate(root / path, size),
            lambda root: os.chmod(root / path, mode),
            lambda root: os.symlink("nowhere", root / path),
        ]
    )


def outcome(call, root):
    try:
        return call(root)
    except OSError as error:
        return errno.errorcode[error.errno]


def test_random_calls_do_what_they_do_on_a_disk_and_outlast_the_mount(feedfs, s3, mount, tmp_path):
    rng = random.Random(0)
    shutil.copytree(feedfs.mount(), tmp_path / "model")
    for _ in range(3):
        point = mount()
        assert snapshot(point) == snapshot(tmp_path / "model")
        for step in range(500):
            call = random_call(rng)
            assert outcome(call, point) == outcome(call, tmp_path / "model"), step
            if step % 20 == 19:
                assert snapshot(point) == snapshot(tmp_path / "model"), step
        assert feedfs.status(point)["errors"]["latest"] == []
        feedfs.unmount(point)
    kept = {path: what for path, what in snapshot(feedfs.home / "scratch").items() if what}
    assert kept == {
        path: what for path, what in snapshot(tmp_path / "model").items() if what and path not in FILES
    }
    assert kept and {request.method for request in s3.requests} == {"GET"}


def test_the_datasets_own_cannot_be_changed(feedfs, mount):
    point = mount()
    (point / "new").write_bytes(b"new")
    for call in [
        lambda: (point / "a/x").write_bytes(b"other"),
        lambda: write_at(point / "a/x", 0, 0, b"9" * 5000),
        lambda: write_at(point / "a/x", 0, 7, b"9"),
        lambda: write_at(point / "a/x", os.O_APPEND, 0, b"9"),
        lambda: os.truncate(point / "z", 0),
        lambda: os.chmod(point / "z", 0o777),
        lambda: os.unlink(point / "z"),
        lambda: os.rmdir(point / "a/b"),
        lambda: os.rename(point / "a", point / "c"),
        lambda: os.rename(point / "new", point / "z"),
        lambda: os.mkdir(point / ".views/v"),
    ]:
        assert outcome(lambda _, call=call: call(), None) == "EROFS"
        assert contents(point) == FILES | {"new": b"new"}
    assert outcome(lambda root: open(root / "a/x", "r+b").close(), point) == "EROFS"
    with open(feedfs.status(point)["log_file"]) as log:
        assert "refused to change z" in log.read()


def test_what_programs_do_beside_their_data(feedfs, mount):
    point = mount()
    with tempfile.TemporaryFile(dir=point / "a/b") as file:
        file.write(b"no name")
        file.flush()
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(file.fileno(), 99, 0) == b"no name" and os.fstat(file.fileno()).st_nlink == 0
    assert os.listdir(feedfs.home / "scratch") == []

    with open(point / "a/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert subprocess.run(["flock", "-n", point / "a/lock", "true"]).returncode == 1
    with open(point / "a/mapped", "w+b") as file:
        file.truncate(9000)
        with mmap.mmap(file.fileno(), 0) as mapped:
            mapped[8000:8002] = b"hi"
    assert (feedfs.home / "scratch/a/mapped").read_bytes()[8000:8002] == b"hi"
    database = sqlite3.connect(point / "a/db")
    database.executescript("CREATE TABLE t (x); INSERT INTO t VALUES (7)")
    database.close()
    subprocess.run(["cp", "-a", point / "a/x", point / "copy"], check=True)
    (feedfs.home / "more/a").mkdir(parents=True)
    subprocess.run(["cp", "-a", f"{feedfs.home}/more/.", point], check=True)
    assert (point / "copy").stat().st_mtime == (point / "a/x").stat().st_mtime
    assert (point / "copy").stat().st_mode == (point / "a/x").stat().st_mode == stat.S_IFREG | 0o644
    assert shutil.disk_usage(point).free > 0 and feedfs.status(point)["scratch"] == str(
        feedfs.home / "scratch"
    )

    feedfs.create("v", "s3://data", "--where", "name = 'y'")
    (point / ".views/v/a/b/cache").write_bytes(b"of v")
    feedfs.unmount(point)
    point = mount()
    assert contents(point / ".views/v") == {"a/b/y": b"2", "a/b/cache": b"of v"}
    assert sorted(os.listdir(point)) == ["a", "copy", "z"] and (point / "copy").read_bytes() == FILES["a/x"]
    assert sqlite3.connect(point / "a/db").execute("SELECT x FROM t").fetchall() == [(7,)]


def test_long_listings_hold_everything_once_while_files_go(feedfs, s3):
    files = s3.put(make_files(2000, 1))
    point = feedfs.mount("--scratch", feedfs.home / "scratch")
    before = os.listdir(point / "train/0")
    new = [f"{i}.npy" for i in range(1500)]
    for name in new:
        (point / "train/0" / name).touch()
    assert sorted(os.listdir(point / "train/0")) == sorted(before + new)
    for entry in os.scandir(point / "train/0"):
        if entry.name.endswith(".npy"):
            os.unlink(entry)
    assert os.listdir(point / "train/0") == before
    check_files(point, files)


def test_a_loop_that_writes_as_it_lists_sees_each_name_once(mount):
    point = mount()
    for name in "pqr":
        (point / "a" / name).touch()
    seen = []
    for entry in itertools.islice(os.scandir(point / "a"), 50):
        seen.append(entry.name)
        (point / "a" / f"{entry.name}.new").touch()
        if entry.name in "pqr":
            (point / "a/temporary").touch()
            os.replace(point / "a/temporary", entry)
    assert sorted(seen) == ["b", "p", "q", "r", "x"] and len(os.listdir(point / "a")) == 10


def test_the_dataset_wins_a_name_and_links_lead_the_daemon_nowhere(feedfs, mount, tmp_path):
    (feedfs.home / "scratch").mkdir()
    (feedfs.home / "scratch/z").write_bytes(b"mine")
    (feedfs.home / "scratch/a").symlink_to(tmp_path)
    point = mount()
    assert outcome(lambda root: (root / "a/new").touch(), point) == "ENOTDIR" and os.listdir(tmp_path) == []
    assert contents(point) == FILES
    feedfs.unmount(point)
    assert (mount("--where", "name != 'z'") / "z").read_bytes() == b"mine"


def test_places_that_cannot_serve_are_refused(feedfs, s3, tmp_path):
    s3.put(FILES)
    feedfs.mount("--scratch", feedfs.home / "taken")
    (tmp_path / "file").touch()
    feedfs.create("local", tmp_path)
    point = feedfs.new_point()
    for source, scratch, words in [
        ("s3://data", feedfs.home / "taken", "another mount has"),
        ("s3://data", point / "below", "one within the other"),
        ("s3://data", feedfs.home, "one within the other"),
        ("s3://data", tmp_path / "file", "choose another --scratch"),
        ("s3://data", feedfs.cache / "below", "overlaps the cache"),
        ("view://local", tmp_path / "below", "could reach the source"),
        (tmp_path, tmp_path / "below", "could reach the source"),
        (tmp_path / "file", tmp_path, "could reach the source"),
    ]:
        assert words in feedfs.fail("mount", source, point, "--scratch", scratch)
    assert os.listdir(tmp_path) == ["file"]
