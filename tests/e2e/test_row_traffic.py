"""What indexing and reading rows download."""

import functools
import subprocess

import pytest
from helpers import MIB, check_files, disk_usage, eventually, files_below, shuffled
from shards import LAYOUTS, arrow, images_of, parquet, pictures

KINDS = {
    "plain": functools.partial(parquet, **LAYOUTS["4.6"]),
    "snappy": functools.partial(parquet, **LAYOUTS["4.1"]),
    "dictionary": functools.partial(parquet, **LAYOUTS["4.0"]),
    "zstd": functools.partial(parquet, compression="zstd", row_group_size=100),
    "arrow": arrow,
}


@functools.cache
def shards(kind):
    extension = "arrow" if kind == "arrow" else "parquet"
    return {f"{i}.{extension}": KINDS[kind](pictures(300, 20_000, i)) for i in range(3)}


def size_of(objects):
    return sum(map(len, objects.values()))


@pytest.mark.parametrize("kind", KINDS)
def test_indexing_and_a_shuffled_epoch_download_each_byte_once(feedfs, s3, kind):
    files = images_of(s3.put(shards(kind)))
    point = feedfs.mount("--rows")
    check_files(point, files)
    assert s3.bytes_sent < 1.03 * size_of(shards(kind))
    assert disk_usage(feedfs.cache) < 1.25 * size_of(files)
    feedfs.unmount(point)
    s3.requests.clear()
    check_files(feedfs.mount("--rows", "--offline"), files)
    assert s3.requests == []


@pytest.mark.parametrize(("kind", "most"), [("plain", 1), ("arrow", 1), ("snappy", 1.3), ("dictionary", 1.3)])
def test_from_an_export_a_row_costs_about_its_size_with_no_scan_and_no_arrow(
    feedfs, s3, tmp_path, kind, most
):
    files = images_of(s3.put(shards(kind)))
    feedfs.create("v", "s3://data", "--rows")
    feedfs.run("view", "export", "v", tmp_path / "v.export")
    assert (tmp_path / "v.export").stat().st_size < 0.01 * size_of(files)
    feedfs.run("cache", "clear")
    feedfs.env["FEEDFS_ARROW"] = "/absent"
    s3.bytes_sent = 0
    point = feedfs.mount("--cache-size", "512K", source=tmp_path / "v.export")
    assert s3.bytes_sent == 0
    some = {path: files[path] for path in shuffled(files)[:100]}
    check_files(point, some)
    assert s3.bytes_sent <= most * size_of(some)


def test_a_page_that_must_be_unpacked_whole_is_downloaded_once(feedfs, s3):
    files = images_of(s3.put(shards("zstd")))
    feedfs.ls("s3://data", "--rows", "--cache-size", "0")
    s3.bytes_sent = 0
    check_files(feedfs.mount("--rows"), files)
    assert s3.bytes_sent <= size_of(shards("zstd"))


def test_row_groups_that_the_filter_excludes_are_not_downloaded(feedfs, s3):
    table = pictures(400, 50_000, labels=[row // 100 for row in range(400)])
    files = images_of(s3.put({"a.parquet": parquet(table, row_group_size=50)}))
    for label, conditions in enumerate([["label = 'tench'"], ["size > 0", "label = 1 AND split = 'train'"]]):
        s3.bytes_sent = 0
        point = feedfs.mount("--rows", *(f"--where={condition}" for condition in conditions))
        assert files_below(point) == sorted(files)[100 * label :][:100]
        check_files(point, files, files_below(point))
        assert s3.bytes_sent < 0.3 * size_of(files)
    assert feedfs.ls("s3://data", "--rows", "--where", "stored_path = '0_399.JPEG'") == ["a-399.jpg"]
    assert feedfs.ls("s3://data", "--rows", "--label-from", "row", "--where", "label = 300") == ["a-300.jpg"]


def test_shards_are_scanned_many_at_once_and_an_index_is_kept_until_its_shard_changes(feedfs, s3):
    s3.put({f"{i}.parquet": parquet(pictures(1, seed=i)) for i in range(20)})
    s3.tamper = lambda request, reply: (request.key and eventually(lambda: s3.most_in_flight >= 16), reply)[1]
    assert len(feedfs.ls("s3://data", "--rows", "--cache-size", "0")) == 20
    s3.put({"3.parquet": parquet(pictures(2))})
    s3.requests.clear()
    assert len(feedfs.ls("s3://data", "--rows", "--cache-size", "0")) == 21
    assert {get.key for get in s3.gets()} == {"3.parquet"}


def test_a_scan_shows_progress_and_is_resumed_after_a_kill(feedfs, s3):
    objects = s3.put({"a.parquet": parquet(pictures(500, 100_000), row_group_size=20)})

    def stall_late(request, reply):
        is_late = len(reply.body) > 100_000 and int(request.headers["range"][6:].partition("-")[0]) > 40 * MIB
        return s3.stall(request, reply) if is_late else reply

    s3.tamper = stall_late
    command = feedfs.command("ls", "s3://data", "--rows", "--cache-size", "0")
    with subprocess.Popen(command, env=feedfs.env, stderr=subprocess.PIPE, text=True) as scan:
        try:
            assert "indexing rows: " in scan.stderr.readline()
            eventually(
                lambda: sum(path.stat().st_size for path in (feedfs.cache / "indexes-v1").iterdir()) > 8192
            )
        finally:
            scan.kill()
    s3.tamper = lambda request, reply: reply
    s3.bytes_sent = 0
    point = feedfs.mount("--rows", "--cache-size", "0")
    assert s3.bytes_sent < 0.9 * size_of(objects)
    check_files(point, images_of(objects))
