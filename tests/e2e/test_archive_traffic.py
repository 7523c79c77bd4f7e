"""What indexing and reading archives download."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import MIB, check_files, contents, disk_usage, eventually, files_below, make_files, shuffled
from packing import flipped, pack, tar_of

FIXTURES = Path(__file__).parents[1] / "fixtures"
KINDS = ["tar", "tar.gz", "tar.zst", "zip"]
FILES = make_files(1200, 20_000)


@functools.cache
def shards(kind, count=3):
    paths = shuffled(FILES, 1)
    return {f"{i}.{kind}": pack(kind, {path: FILES[path] for path in paths[i::count]}) for i in range(count)}


def size_of(objects):
    return sum(map(len, objects.values()))


def sent_by(s3, action):
    before = s3.bytes_sent
    action()
    return s3.bytes_sent - before


def test_a_zip_is_indexed_from_its_directory_alone(feedfs, s3):
    s3.put(shards("zip"))
    assert files_below(feedfs.mount("--expand=merge")) == sorted(FILES)
    assert s3.bytes_sent < 3 * 70_000


@pytest.mark.parametrize("kind", KINDS)
def test_indexing_and_a_shuffled_epoch_download_each_byte_once(feedfs, s3, kind):
    objects = s3.put(shards(kind))
    s3.delay = 0.01
    point = feedfs.mount("--expand=merge")
    check_files(point, FILES)
    assert s3.bytes_sent <= size_of(objects) + 3 * 512
    assert len(s3.gets()) < len(FILES) / 4
    feedfs.unmount(point)
    assert sent_by(s3, lambda: check_files(feedfs.mount("--expand=merge", "--offline"), FILES)) == 0


@pytest.mark.parametrize(("kind", "most"), [("tar", 20_000), ("zip", 20_200), ("tar.gz", 600_000)])
def test_a_member_costs_about_its_size_when_nothing_fits(feedfs, s3, kind, most):
    s3.put(shards(kind))
    point = feedfs.mount("--expand=merge", "--cache-size", "512K")
    some = shuffled(FILES)[:100]
    assert sent_by(s3, lambda: check_files(point, FILES, some)) <= most * len(some)
    assert disk_usage(feedfs.cache) <= 512 * 1024


def test_an_archive_that_cannot_be_sought_says_so_and_streams_in_order(feedfs, s3):
    objects = s3.put(shards("tar.zst", 1))
    assert "is unpacked into the cache (24.0 MiB)" in feedfs.run("ls", "s3://data", "--expand").stderr
    feedfs.run("cache", "clear")
    point = feedfs.new_point()
    assert (
        "very slow" in feedfs.run("mount", "s3://data", point, "--expand=merge", "--cache-size", "1M").stderr
    )
    assert sent_by(s3, lambda: check_files(point, FILES, shuffled(FILES, 1), readers=1)) < 1.1 * size_of(
        objects
    )


def test_neighbours_that_are_wanted_together_share_a_request(feedfs, s3):
    files = {f"{i:04}.{field}": b"%d" % i * 500 for i in range(1000) for field in ("cls", "jpg", "json")}
    s3.put({"a.tar": tar_of(files)})
    point = feedfs.mount("--expand=merge", "--cache-size", "0")
    order = [f"{i:04}.{field}" for i in shuffled(range(1000))[:100] for field in ("cls", "jpg", "json")]
    before = len(s3.gets())
    feedfs.run("warm", "--order", "-", point, input="\n".join(order))
    eventually(lambda: len(s3.gets()) > before)
    feedfs.status(point)  # It waits for the predictor to finish its round.
    check_files(point, files, order, readers=1)
    assert len(s3.gets()) - before <= 110


def test_tars_are_scanned_many_at_once_and_a_large_one_in_parallel(feedfs, s3):
    s3.delay = 0.1
    s3.put({f"many/{i}.tar": tar_of({f"{i}": b"x"}) for i in range(40)})
    s3.put({"one/a.tar": shards("tar", 1)["0.tar"]})
    for source, least in (("many", 16), ("one", 8)):
        s3.most_in_flight = 0
        feedfs.ls(f"s3://data/{source}", "--expand")
        assert s3.most_in_flight >= least


def test_large_members_are_skipped(feedfs, s3):
    s3.put({"a.tar": tar_of({f"{i}.mp4": bytes(20 * MIB) for i in range(4)})})
    assert len(feedfs.ls("s3://data", "--expand")) == 4
    assert s3.bytes_sent < 2 * MIB


def test_an_index_is_kept_until_its_object_changes(feedfs, s3):
    s3.put({"a.tar": tar_of({"a.zip": pack("zip", {"f": b"1"})}), "b.tar.gz": pack("tar.gz", {"f": b"2"})})

    def scanned():
        s3.requests.clear()
        return feedfs.ls("s3://data", "--expand", "--cache-size", "0"), {get.key for get in s3.gets()}

    assert scanned() == (["a/a/f", "b/f"], {"a.tar", "b.tar.gz"})
    assert scanned() == (["a/a/f", "b/f"], set())
    s3.put({"b.tar.gz": pack("tar.gz", {"g": b"2"})})
    assert scanned() == (["a/a/f", "b/g"], {"b.tar.gz"})
    indexes = list((feedfs.cache / "indexes-v1").iterdir())
    assert len(indexes) == 2
    for index in indexes:
        index.write_bytes(flipped(index.read_bytes(), index.stat().st_size - 20))
    assert scanned() == (["a/a/f", "b/g"], {"a.tar", "b.tar.gz"})
    feedfs.run("cache", "clear", "s3://data")
    assert disk_usage(feedfs.cache / "indexes-v1") == 0


@pytest.mark.parametrize("kind", ["tar", "tar.gz"])
def test_a_scan_shows_progress_and_is_resumed_after_a_kill(feedfs, s3, kind):
    files = make_files(500, 100_000)
    objects = s3.put({f"a.{kind}": pack(kind, files)})
    late = lambda request: int(request.headers.get("range", "=0-")[6:].partition("-")[0] or 0) > 40 * MIB  # noqa: E731
    s3.tamper = lambda request, reply: s3.stall(request, reply) if late(request) else reply
    command = feedfs.command("ls", "s3://data", "--expand", "--cache-size", "0")
    with subprocess.Popen(command, env=feedfs.env, stderr=subprocess.PIPE, text=True) as scan:
        try:
            assert "indexing archives: " in scan.stderr.readline()
            eventually(lambda: disk_usage(feedfs.cache / "indexes-v1") > 8192)
        finally:
            scan.kill()
    s3.tamper = lambda request, reply: reply
    before = s3.bytes_sent
    point = feedfs.mount("--expand=merge", "--cache-size", "0")
    assert s3.bytes_sent - before < 0.9 * size_of(objects)
    assert contents(point) == files


def test_processes_that_scan_at_once_share_the_work(feedfs, s3):
    objects = s3.put(shards("tar"))
    s3.delay = 0.03
    command = feedfs.command("ls", "s3://data", "--expand=merge", "--cache-size", "0")
    scans = [subprocess.Popen(command, env=feedfs.env, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [scan.communicate(timeout=120)[0].split() for scan in scans] == 3 * [sorted(FILES)]
    assert s3.bytes_sent < 1.01 * size_of(objects)


@pytest.mark.parametrize("kind", KINDS)
def test_an_export_mounts_elsewhere_without_a_scan(feedfs, s3, tmp_path, kind):
    objects = s3.put(shards(kind))
    feedfs.create("v", "s3://data", "--expand=merge", "--layout", "{name}")
    assert "--expand=merge" in feedfs.run("view", "show", "v").stdout
    assert "Nothing changed" in feedfs.run("view", "refresh", "v").stdout
    feedfs.run("view", "export", "v", tmp_path / "v.export")
    assert (tmp_path / "v.export").stat().st_size < 100_000
    elsewhere = ["--cache-dir", tmp_path / "cache", "--data-dir", tmp_path / "data"]
    s3.requests.clear()
    before = s3.bytes_sent
    feedfs.run("view", "import", tmp_path / "v.export", *elsewhere)
    point = feedfs.mount(*elsewhere, source="view://v")
    assert s3.requests == []
    check_files(point, {Path(path).name: data for path, data in FILES.items()})
    assert s3.bytes_sent - before < 1.05 * size_of(objects)


@pytest.mark.parametrize("fixture", ["members-1.view", "members-1.export"])
def test_views_of_members_in_every_released_format_open(feedfs, s3, fixture):
    s3.put({"members.zip": (FIXTURES / "members.zip").read_bytes()})
    if fixture.endswith(".view"):
        (views := feedfs.home / ".local/share/feedfs/views").mkdir(parents=True)
        shutil.copy(FIXTURES / fixture, views / "members.view")
    else:
        feedfs.run("view", "import", FIXTURES / fixture)
    point = feedfs.mount("--endpoint-url", s3.url, source="view://members")
    # It lies behind a seek point.
    assert (point / "inner/last").read_bytes() == b"last" * 100
    assert contents(point) == {
        "zipped": b"zipped",
        "inner/first": b"last" * (2 * MIB),
        "inner/last": b"last" * 100,
    }
    assert "Nothing changed" in feedfs.run("view", "refresh", "members", "--endpoint-url", s3.url).stdout


def test_views_of_an_expanded_mount_and_expansions_of_a_view(feedfs, s3):
    objects = s3.put(shards("tar.gz"))
    point = feedfs.mount("--expand=merge")
    feedfs.create("part", point / "train", "--where", "label = '3'")
    part = {path.removeprefix("train/"): data for path, data in FILES.items() if path.startswith("train/3/")}
    assert contents(point / ".views/part") == part
    feedfs.create("shard", "s3://data", "--where", "name LIKE '1%'")
    assert feedfs.ls("view://shard", "--expand=merge") == sorted(shuffled(FILES, 1)[1::3])
    assert s3.bytes_sent < 1.01 * size_of(objects)
