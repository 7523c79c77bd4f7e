"""The disk cache across mounts, processes, kills and damage."""

import contextlib
import errno
import json
import os
import random
import resource
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import (
    MIB,
    check_files,
    disk_usage,
    drop_pages,
    errno_of,
    eventually,
    files_below,
    make_files,
    shuffled,
    unavailable,
)


def warm_and_unmount(feedfs, *flags, **options):
    point = feedfs.mount(*flags, **options)
    feedfs.run("warm", point)
    feedfs.unmount(point)


def test_only_changed_objects_are_downloaded_again_under_any_prefix(feedfs, s3):
    files = s3.put(make_files(100, 5000))
    warm_and_unmount(feedfs, source="s3://data/train")
    s3.requests.clear()
    files |= s3.put({min(files): b"changed"})
    check_files(feedfs.mount(), files)
    assert [request.key for request in s3.gets()] == [min(files)]


def test_max_age_and_offline(feedfs, s3):
    assert "without --offline" in feedfs.fail("mount", "s3://data", feedfs.new_point(), "--offline")
    files = s3.put({"cached": b"1", "uncached": b"2"})
    point = feedfs.mount()
    check_files(point, files, ["cached"])
    feedfs.unmount(point)
    s3.put({"new": b"3"})
    s3.requests.clear()

    assert files_below(feedfs.mount("--max-age", "1h")) == sorted(files)
    offline = feedfs.mount("--offline")
    check_files(offline, files, ["cached"])
    assert errno_of((offline / "uncached").read_bytes) == errno.EIO
    assert s3.requests == []
    assert "new" in files_below(feedfs.mount())
    assert files_below(offline) == sorted(files)


def test_a_cache_of_half_the_data_hits_about_half_the_time(feedfs, s3):
    files = s3.put(make_files(512, 32 * 1024))
    for epoch in range(3):
        s3.requests.clear()
        point = feedfs.mount("--cache-size", "8M")
        check_files(point, files, shuffled(files, epoch))
        feedfs.unmount(point)
        assert disk_usage(feedfs.cache) <= 8 * MIB
        assert epoch == 0 or len(s3.gets()) < 0.57 * len(files)


def test_running_mounts_share_bytes(feedfs, s3):
    files = s3.put(make_files(100, 5000))
    first, second = feedfs.mount(), feedfs.mount()
    feedfs.run("warm", first)
    check_files(second, files)
    assert len(s3.gets()) == len(files)


def test_four_mounts_keep_to_one_limit_and_each_gets_a_share(feedfs, s3):
    def read(name):
        check_files(points[name], {path.partition("/")[2]: data for path, data in datasets[name].items()})

    def have_shares():
        sources = json.loads(feedfs.run("cache", "ls", "--json").stdout)["sources"]
        return {source["source"][-1] for source in sources if source["cached_bytes"] > MIB}

    datasets = {name: s3.put(make_files(300, 40_000, name)) for name in "abcd"}
    points = {"a": feedfs.mount("--cache-size", "12M", source="s3://data/a")}
    points |= {name: feedfs.mount(source=f"s3://data/{name}") for name in "bcd"}
    read("a")
    with ThreadPoolExecutor() as pool:
        list(pool.map(read, "bcd"))
    # A dataset has a right to its share only while it is mounted, so the one that has stopped goes last.
    eventually(lambda: have_shares() == set("abcd"))
    for point in reversed(points.values()):
        feedfs.unmount(point)
    assert disk_usage(feedfs.cache) <= 12 * MIB
    assert "a" in have_shares()


@pytest.mark.parametrize("seed", range(4))
def test_a_kill_during_a_fill_costs_only_downloads(feedfs, s3, seed):
    files = s3.put(make_files(600, 30_000))
    s3.delay = 0.01
    point = feedfs.mount("--max-requests", "8")
    with subprocess.Popen(feedfs.command("warm", point), stderr=subprocess.DEVNULL):
        eventually(lambda: len(s3.gets()) > 300 + 60 * seed)
        feedfs.make_stale(point)
    feedfs.unmount(point)
    s3.requests.clear()
    feedfs.run("cache", "verify")
    check_files(feedfs.mount(), files)
    assert len(s3.gets()) < len(files)


def spoil(feedfs, pattern, damage):
    victims = [path for path in feedfs.cache.rglob(pattern) if path.is_file()]
    assert victims
    for path in victims:
        with contextlib.suppress(FileNotFoundError), open(path, "r+b") as file:
            data = bytearray(file.read())
            data[::997] = bytes(byte ^ 4 for byte in data[::997])
            file.seek(0)
            if damage == "delete":
                path.unlink()
            elif damage in ("truncate", "empty"):
                file.truncate(len(data) // 2 if damage == "truncate" else 0)
            else:
                file.write(data if damage == "flip" else bytes(len(data)))


@pytest.mark.parametrize("damage", ["flip", "truncate", "zero"])
@pytest.mark.parametrize("pattern", ["*.data", "*.toc", "index", "*.catalog", "*"])
def test_damage_between_mounts_changes_no_byte(feedfs, s3, pattern, damage):
    files = s3.put(make_files(40, 20_000) | {"big": random.Random(0).randbytes(5 * MIB)})
    warm_and_unmount(feedfs)
    spoil(feedfs, pattern, damage)
    check_files(feedfs.mount("--max-age", "1h"), files)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("*", damage) for damage in ("flip", "truncate", "empty", "zero", "rm -r", "clear")]
    + [("index", "delete"), ("index-lock", "delete"), ("index-lock", "empty"), ("*.catalog", "empty")],
)
def test_running_mounts_read_through_damage_and_share_a_cache_again(feedfs, s3, pattern, damage):
    def is_cached_for_both():
        subprocess.run(feedfs.command("warm", first), capture_output=True, timeout=60)
        s3.requests.clear()
        drop_pages(second, files)
        check_files(second, files)
        return not s3.gets() and all(
            feedfs.status(each)["cache"]["limit_bytes"] == 50 * MIB for each in (first, second)
        )

    files = s3.put(make_files(200, 20_000))
    first, second = feedfs.mount("--cache-size", "50M"), feedfs.mount("--max-age", "1h")
    feedfs.run("warm", first)
    if damage == "clear":
        feedfs.run("cache", "clear")
    elif damage == "rm -r":
        shutil.rmtree(feedfs.cache, ignore_errors=True)
    else:
        spoil(feedfs, pattern, damage)
    for point in (first, second, feedfs.mount("--cache-size", "50M")):
        check_files(point, files)
        assert files_below(point) == sorted(files)
    feedfs.unmount(point)
    if damage != "clear" and pattern != "*.catalog":
        eventually(lambda: has_noticed_damage(feedfs, first) and has_noticed_damage(feedfs, second))
    eventually(is_cached_for_both)


def has_noticed_damage(feedfs, point):
    status = feedfs.status(point)
    return status["cache"]["losses"] or status["restarts"]


@pytest.mark.parametrize("mutex", ["readers'", "writers'"])
def test_a_flipped_bit_in_a_mutex_of_the_index_blocks_nobody(feedfs, s3, mutex):
    files = s3.put(make_files(100, 5000))
    first, second = feedfs.mount(source="s3://data"), feedfs.mount()
    with open(next(feedfs.cache.rglob("index-lock")), "r+b") as lock:
        lock.seek(8 if mutex == "readers'" else 64)
        lock.write(b"\x01\x00\x20")  # It seems to be held.
    check_files(first, files)
    eventually(lambda: has_noticed_damage(feedfs, first))
    eventually(lambda: feedfs.attempt("warm", second).returncode == 0)
    check_files(second, files)


def test_after_a_kill_the_index_serves_as_it_is(feedfs, s3):
    files = s3.put(make_files(100, 5000))
    point = feedfs.mount("--cache-size", "50M")
    feedfs.run("warm", point)
    for table in feedfs.cache.rglob("*.toc"):
        table.unlink()  # A rebuilt index would be empty.
    assert feedfs.kill(point)["cache"]["limit_bytes"] == 50 * MIB
    check_files(point, files)
    assert len(s3.gets()) == len(files)


def test_processes_with_the_same_ids_share_a_cache(feedfs, s3):
    if os.geteuid() != 0:
        unavailable("pid namespaces take root")
    files = s3.put(make_files(100, 5000))
    job = [
        "sh",
        "-c",
        '"$0" warm "$1" >/dev/null && "$0" status "$1" --json | grep -w pid || echo; read -r _',
    ]
    with contextlib.ExitStack() as stack:
        pids = []
        for point in (feedfs.new_point(), feedfs.new_point()):
            command = feedfs.command("run", "s3://data", point, "--", *job, feedfs.program, point)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": feedfs.env}
            run = subprocess.Popen(["unshare", "--pid", "--fork", "--mount-proc", *command], **pipes)
            pids.append(stack.enter_context(run).stdout.readline())
            stack.callback(run.communicate)
    assert pids[0] == pids[1] != b"\n"
    assert len(s3.gets()) == len(files)


def test_a_disk_that_has_gone_is_not_made_again(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    point = feedfs.mount("--cache-dir", feedfs.home / "disk/cache")
    (feedfs.home / "disk").rename(feedfs.home / "gone")
    (next((feedfs.home / "gone").rglob("index"))).unlink()
    eventually(lambda: feedfs.status(point)["cache"]["losses"])
    check_files(point, files)
    feedfs.unmount(point)
    assert not (feedfs.home / "disk").exists()


def test_writes_that_fail_cost_only_downloads(feedfs, s3):
    files = s3.put(make_files(100, 50_000))
    point = feedfs.mount(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
    check_files(point, files)


@pytest.fixture
def small_disk(feedfs):
    feedfs.cache.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8M", "none", feedfs.cache]).returncode != 0:
        unavailable("making a small disk takes root")
    yield feedfs.cache
    feedfs.clean_up()
    subprocess.run(["umount", "--lazy", feedfs.cache], check=True)


def test_the_cache_leaves_its_disk_a_reserve(feedfs, s3, small_disk):
    files = s3.put(make_files(200, 50_000))
    point = feedfs.mount()
    assert 3 * MIB < feedfs.status(point)["cache"]["limit_bytes"] <= 4 * MIB
    feedfs.unmount(point)
    point = feedfs.mount("--cache-size", "1G")
    check_files(point, files)
    feedfs.unmount(point)
    assert 300_000 < shutil.disk_usage(small_disk).free < 2 * MIB


@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_a_mount_works_on_a_disk_that_is(feedfs, s3, small_disk, trouble):
    files = s3.put(make_files(100, 50_000))
    if trouble == "full":
        assert errno_of(lambda: (small_disk / "ballast").write_bytes(bytes(9 * MIB))) == errno.ENOSPC
    else:
        subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    check_files(feedfs.mount(), files)


def test_cache_commands(feedfs, s3):
    assert "0 B" in feedfs.run("cache", "ls").stdout
    assert not feedfs.cache.exists()
    s3.put(make_files(20, 100_000) | make_files(10, 100_000, "val"))
    for name in ("train", "val"):
        warm_and_unmount(feedfs, source=f"s3://data/{name}")

    def cached():
        sources = json.loads(feedfs.run("cache", "ls", "--json").stdout)["sources"]
        return {source["source"]: round(source["cached_bytes"], -6) for source in sources}

    assert cached() == {"s3://data/train": 2_000_000, "s3://data/val": 1_000_000}
    assert "all sound" in feedfs.run("cache", "verify").stdout
    with open(next(feedfs.cache.rglob("*.data")), "r+b") as segment:
        segment.write(b"damage")
    assert "97.7 KiB of data" in feedfs.run("cache", "verify", code=1).stderr
    feedfs.run("cache", "verify")

    assert "nothing of s3://data/typo" in feedfs.fail("cache", "clear", "s3://data/typo")
    feedfs.run("cache", "clear", "s3://data/train/")
    assert list(cached()) == ["s3://data/val"]
    (feedfs.cache / "the user's own").write_text("")
    feedfs.run("cache", "clear")
    assert cached() == {}
    assert disk_usage(feedfs.cache) < 20_000
    assert (feedfs.cache / "the user's own").exists()


def test_the_cache_is_private(feedfs, s3):
    s3.put(make_files(5, 100))
    warm_and_unmount(feedfs, umask=0)
    assert {stat.S_IMODE(path.stat().st_mode) for path in [feedfs.cache, *feedfs.cache.rglob("*")]} == {
        0o600,
        0o700,
    }


def test_a_mount_with_no_cache_leaves_the_cache_alone(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    feedfs.run("warm", feedfs.mount())
    check_files(feedfs.mount("--cache-size", "0"), files)
    check_files(feedfs.mount("--offline"), files)


def test_old_listings_make_way(feedfs, s3):
    s3.put(make_files(20, 10))
    for folder in range(10):
        feedfs.run("ls", f"s3://data/train/{folder}")
    feedfs.mount("--cache-size", "512K")
    assert disk_usage(feedfs.cache / "listings-v1") <= 128 * 1024
    feedfs.run("ls", "s3://data", "--offline")
    feedfs.run("ls", "s3://data/train/9", "--offline")
    assert "no listing" in feedfs.fail("ls", "s3://data/train/0", "--offline")
