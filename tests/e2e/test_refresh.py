"""`feedfs refresh`: a running mount shows its source's new state."""

import json
import os
import random
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from fake_s3 import error
from helpers import contents, eventually, files_below, make_files
from packing import tar_of


def refresh(feedfs, point):
    return json.loads(feedfs.run("refresh", point, "--json").stdout)


def earlier_snapshots(feedfs, point):
    return feedfs.status(point)["earlier_snapshots"]


def test_it_shows_the_new_state_says_what_changed_and_keeps_cached_bytes(feedfs, s3):
    files = s3.put({"a/same": b"1", "a/changed": b"2", "a/gone": b"3", "top": b"4"})
    point = feedfs.mount("--max-age", "1h")
    feedfs.run("warm", point)
    assert contents(point) == files and not (point / "new").exists() and not (point / "a/added").exists()
    number, before = (point / "a/same").stat().st_ino, feedfs.status(point)
    assert feedfs.run("refresh", point).stdout == f"Refreshed {point}: 4 files, 4 B.\nNothing changed.\n"
    assert feedfs.status(point)["pid"] == before["pid"]

    del s3.objects["a/gone"], files["a/gone"]
    fresh = s3.put({"a/changed": b"five", "a/added": b"6", "new/file": b"7", "top": b"eight"})
    assert files_below(point) == ["a/changed", "a/gone", "a/same", "top"]
    s3.requests.clear()
    assert feedfs.run("refresh", point).stdout.splitlines() == [
        f"Refreshed {point}: 5 files, 12 B.",
        "  2 added: a/added, new/file",
        "  1 removed: a/gone",
        "  2 changed: a/changed, top",
    ]
    assert (point / "new/file").exists() and not (point / "a/gone").exists()
    assert contents(point) == files | fresh
    assert sorted(request.key for request in s3.gets()) == sorted(fresh)
    assert ((point / "a/same").stat().st_ino, point.stat().st_nlink) == (number, 4)
    after = feedfs.kill(point)
    assert after["files"] == 5 and after["digest"] != before["digest"]
    assert contents(point) == files | fresh


def test_open_files_keep_their_version_and_only_they_keep_the_snapshot(feedfs, s3):
    old = s3.put({"a/b/file": b"old" * 9999, "a/b/near": b"near", "top": b"old"})
    point = feedfs.mount()
    feedfs.run("warm", point)
    folder = os.open(point / "a/b", os.O_RDONLY)
    with open(point / "a/b/file", "rb") as deep, open(point / "top", "rb") as top:
        for round_number in range(3):
            s3.put({"a/b/file": b"%d" % round_number, "top": b"newer", f"a/b/{round_number}": b""})
            refresh(feedfs, point)
            assert (point / "a/b/file").read_bytes() == b"%d" % round_number
        eventually(lambda: earlier_snapshots(feedfs, point) == 1)
        feedfs.kill(point)
        assert (deep.read(), top.read()) == (old["a/b/file"], b"old")
        assert os.fstat(deep.fileno()).st_size == len(old["a/b/file"])
    assert sorted(os.listdir(folder)) == ["file", "near"]
    assert os.stat("near", dir_fd=folder).st_size == 4
    assert not os.access("absent", os.F_OK, dir_fd=folder)
    os.close(folder)
    eventually(lambda: earlier_snapshots(feedfs, point) == 0)

    def catalogs_held(key):
        links = Path(f"/proc/{feedfs.status(point)[key]}/fd").iterdir()
        return len({link.stat().st_ino for link in links if "memfd" in os.path.realpath(link)})

    eventually(lambda: catalogs_held("supervisor_pid") == 1 == catalogs_held("pid"))


def test_a_listing_of_the_root_ends_in_the_snapshot_that_it_began_in(feedfs, s3):
    names = sorted(s3.put({f"{i:04}{'x' * 150}": b"1" for i in range(1, 2000, 2)}))
    point = feedfs.mount()
    assert sorted(os.listdir(point)) == names
    with os.scandir(point) as scan:
        first = next(scan)
        more = s3.put({f"{i:04}": b"" for i in range(0, 2000, 2)} | {names[-1]: b"longer"})
        refresh(feedfs, point)
        s3.put({"later": b""})
        refresh(feedfs, point)
        eventually(lambda: earlier_snapshots(feedfs, point) == 1)
        assert [entry.name for entry in (first, *scan)] == names
    assert set(os.listdir(point)) == {*names, *more, "later"}
    assert (point / names[-1]).read_bytes() == b"longer"
    eventually(lambda: earlier_snapshots(feedfs, point) == 0)


def test_a_walk_never_sees_the_old_state_after_the_new(feedfs, s3):
    paths = [f"{i:03}/file" for i in range(300)]
    s3.put(dict.fromkeys(paths, b""))
    point = feedfs.mount()
    sizes, stop = [], threading.Event()

    def look():
        generator = random.Random(0)
        while not stop.is_set():
            sizes.append(os.stat(point / generator.choice(paths)).st_size)

    looker = threading.Thread(target=look)
    looker.start()
    try:
        for size in (1, 2, 3):
            s3.put(dict.fromkeys(paths, bytes(size)))
            refresh(feedfs, point)
            eventually(lambda size=size: sizes[-1] == size)
    finally:
        stop.set()
        looker.join()
    if tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 16):
        assert sizes == sorted(sizes)
    assert {os.stat(point / path).st_size for path in paths} == {3}


def test_views_show_their_newest_version(feedfs, s3):
    s3.put({"a/1": b"one"})
    feedfs.create("v", "s3://data/a")
    alone, beside = feedfs.mount(source="view://v"), feedfs.mount(source="s3://data/a")
    with open(beside / ".views/v/1", "rb") as held:
        s3.put({"a/2": b"two"})
        assert "'feedfs view refresh NAME'" in feedfs.run("refresh", alone).stdout
        assert refresh(feedfs, beside)["views"] == []
        feedfs.run("view", "refresh", "v")
        assert files_below(alone) == files_below(beside / ".views/v") == ["1"]
        assert refresh(feedfs, alone)["added"] == {"files": 1, "examples": ["2"]}
        assert ".views/v shows its newest version" in feedfs.run("refresh", beside).stdout
        assert contents(alone) == contents(beside / ".views/v") == {"1": b"one", "2": b"two"}
        assert held.read() == b"one"


def test_the_recipe_is_run_again_and_scratch_files_stay(feedfs, s3):
    s3.put({"1.tar": tar_of({"a.jpg": b"a"})})
    point = feedfs.new_point()
    script = """"$0" mount s3://data "$1" --expand=merge --scratch ~/scratch --layout '{label}/{name}' \
        --labels <(printf 'path,label\\na.jpg,cat\\nb.jpg,dog\\n')"""
    feedfs.shell(script, point)
    with open(point / "cat/notes", "w") as notes:
        s3.put({"2.tar": tar_of({"b.jpg": b"b", "c.jpg": b"c"})})
        assert "cannot be read again" in feedfs.run("refresh", point).stderr
        notes.write("mine")
    assert contents(point) == {"cat/a.jpg": b"a", "cat/notes": b"mine", "dog/b.jpg": b"b"}


def test_a_folder_of_the_old_snapshot_has_the_same_scratch_files(feedfs, s3):
    s3.put({"a/file": b"1"})
    point = feedfs.mount("--scratch", feedfs.home / "scratch")
    old = os.open(point / "a", os.O_RDONLY)
    s3.put({"other": b"2"})
    refresh(feedfs, point)
    new = os.open(point / "a", os.O_RDONLY)

    def seen():
        return [os.access("out", os.F_OK, dir_fd=folder) for folder in (old, new)]

    for maker, remover in (old, new), (new, old):
        assert seen() == [False, False]
        os.close(os.open("out", os.O_CREAT | os.O_EXCL, dir_fd=maker))
        assert seen() == [True, True]
        os.unlink("out", dir_fd=remover)
    os.close(old)
    os.close(new)
    eventually(lambda: earlier_snapshots(feedfs, point) == 0)


def test_a_refresh_that_fails_or_is_interrupted_changes_nothing(feedfs, s3):
    files = s3.put(make_files(10, 100))
    point = feedfs.mount()
    s3.put({"new": b"1"})
    s3.tamper = lambda request, reply: error(403, "AccessDenied")
    assert f"cannot refresh {point}: " in feedfs.fail("refresh", point)
    s3.requests.clear()
    s3.tamper = lambda request, reply: reply if request.key else s3.stall(request, reply)
    with subprocess.Popen(feedfs.command("refresh", point), env=feedfs.env) as waiting:
        try:
            eventually(lambda: s3.requests)
            assert "under way" in feedfs.fail("restart", point)
            feedfs.kill(point)
            assert contents(point) == files
        finally:
            waiting.send_signal(signal.SIGINT)
    s3.tamper = lambda request, reply: reply
    assert refresh(feedfs, point)["added"]["files"] == 1


@pytest.mark.parametrize("seed", range(2))
def test_random_changes_of_a_local_folder_show_exactly(feedfs, seed):
    generator, source = random.Random(seed), feedfs.home / "source"
    (source / "kept").mkdir(parents=True)
    (source / "kept/file").touch()
    point = feedfs.mount(source=source)
    paths = ["/".join(generator.choices("abc", k=generator.randint(1, 3))) for _ in range(30)]
    for _ in range(6):
        for path in (source / each for each in generator.sample(paths, 8)):
            subprocess.run(["rm", "-rf", path], capture_output=True)
            if generator.random() < 0.7 and not any(above.is_file() for above in path.parents):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.mkdir() if generator.random() < 0.2 else path.write_bytes(generator.randbytes(9))
        refresh(feedfs, point)
        assert contents(point) == contents(source)
        assert [(point / each).exists() for each in paths] == [(source / each).exists() for each in paths]
