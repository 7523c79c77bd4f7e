"""Hints that name bytes of a large file, and what is fetched and kept of one that does not fit the cache."""

import ctypes
import errno
import fcntl
import io
import os
import random
import struct
import sys
import warnings

import numpy as np
import pytest
import torch
from helpers import MIB, ROOT, errno_of, eventually

sys.path.insert(0, str(ROOT / "python"))
import feedfs as package

PAGE = 4096
DATA = random.Random(0).randbytes(96 * MIB)


@pytest.fixture
def point(feedfs, s3):
    s3.put({"a b.bin": DATA, "named 1 2": b"x"})
    return feedfs.mount("--cache-size", "6M")


@pytest.fixture
def blob(point):
    with open(point / "a b.bin", "rb", buffering=0) as file:
        yield file


def scattered(count, length, seed=0):
    """Too far apart to share a request, or to be read ahead for each other."""
    return [(slot * 48 * PAGE, length) for slot in random.Random(seed).sample(range(1, 512), count)]


def asked_for(s3):
    spans = (get.headers.get("range", "0-0").removeprefix("bytes=").split("-") for get in s3.gets())
    return sorted((int(first), int(last) + 1 - int(first)) for first, last in spans)


def read(file, ranges, forget=False):
    for offset, length in ranges:
        assert os.pread(file.fileno(), length, offset) == DATA[offset : offset + length]
        if forget:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def copied(mapped):
    """The store is served by this process, so a page fault must not hold the GIL."""
    copy = ctypes.create_string_buffer(mapped.nbytes)
    ctypes.memmove(copy, mapped.ctypes.data, mapped.nbytes)
    return copy.raw


def await_downloads(feedfs, s3, point, count):
    eventually(lambda: len(s3.gets()) >= count and feedfs.status(point)["downloads"]["in_flight"] == 0)


@pytest.mark.parametrize("how", ["python", "warm", "fadvise"])
def test_a_range_costs_its_own_pages_and_nobody_waits_for_it(feedfs, s3, point, blob, how):
    ranges = [(offset + 100, length) for offset, length in scattered(200, 10_000)]
    if how == "python":
        package.announce_ranges(blob.name, iter(ranges))
    elif how == "warm":
        lines = "".join(f"a b.bin\t{offset}\t{length}\n" for offset, length in ranges)
        assert "Announced 200 ranges" in feedfs.run("warm", "--order", "-", point, input=lines).stdout
    for offset, length in ranges if how == "fadvise" else ():
        os.posix_fadvise(blob.fileno(), offset, length, os.POSIX_FADV_WILLNEED)
    await_downloads(feedfs, s3, point, 200)
    before = feedfs.status(point)["reads"]["waited"]
    read(blob, ranges)
    assert asked_for(s3) == sorted((offset - 100, 3 * PAGE) for offset, _ in ranges)
    status = feedfs.status(point)
    assert status["reads"]["waited"] == before
    assert how == "fadvise" or [(job["state"], job["predicted"]) for job in status["jobs"]] == [
        ("announced", 200)
    ]


def test_neighbours_share_a_request(feedfs, s3, point, blob):
    ranges = [(8 * MIB + 5000 * n, 4000) for n in range(100)]
    package.announce_ranges(blob.name, random.Random(0).sample(ranges, 100))
    await_downloads(feedfs, s3, point, 1)
    read(blob, ranges[:50])
    assert asked_for(s3) == [(8 * MIB, 122 * PAGE)]


def test_a_long_range_is_not_taken_for_a_stream(feedfs, s3, point, blob):
    ranges = [(offset * MIB, MIB) for offset in (40, 10, 70, 20)]
    package.announce_ranges(blob.name, ranges)
    await_downloads(feedfs, s3, point, 4)
    for offset, length in ranges:
        os.posix_fadvise(blob.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        read(blob, [(at, 32 * PAGE) for at in range(offset, offset + length, 32 * PAGE)])
    assert asked_for(s3) == sorted(ranges)


def test_a_window_moves_along_a_long_list(feedfs, s3, point, blob):
    ranges = [(slot * 8 * PAGE, PAGE) for slot in random.Random(0).sample(range(1, 3072), 2000)]
    package.announce_ranges(blob.name, ranges)
    await_downloads(feedfs, s3, point, 1024)
    assert len(s3.gets()) == 1024
    read(blob, ranges[:1000])
    await_downloads(feedfs, s3, point, 2000)
    assert asked_for(s3) == sorted(ranges)


def test_a_list_makes_room_for_what_the_kernel_reads_around_a_fault(feedfs, s3, point, blob):
    ranges = scattered(60, 100)
    package.announce_ranges(blob.name, ranges)
    mapped = np.memmap(blob.name, mode="r")
    for offset, length in ranges[:8]:
        assert copied(mapped[offset : offset + length]) == DATA[offset : offset + length]
    eventually(lambda: s3.bytes_sent >= 60 * 32 * PAGE)
    await_downloads(feedfs, s3, point, 60)
    before = feedfs.status(point)["reads"]["waited"]
    for offset, length in ranges:
        assert copied(mapped[offset : offset + length]) == DATA[offset : offset + length]
    assert feedfs.status(point)["reads"]["waited"] == before


@pytest.mark.parametrize("kind", ["tokens", "npy", "view"])
def test_the_rows_of_a_memmap_are_announced_in_one_line(feedfs, s3, kind):
    table = np.frombuffer(DATA, np.uint16, 20_000 * 768).reshape(-1, 3, 256)
    stored = io.BytesIO()
    np.save(stored, table)
    s3.put({"rows.npy": stored.getvalue()})
    point = feedfs.mount("--cache-size", "2M")
    array, length = np.load(point / "rows.npy", mmap_mode="r"), 2
    if kind == "tokens":
        array, table, length = np.memmap(point / "rows.npy", np.uint16, "r", 128), table.reshape(-1), 1025
    if kind == "view":
        array, table = array[500:, 1], table[500:, 1]
    rows = torch.randint(len(array) // 2, len(array), (10, 10), generator=torch.Generator().manual_seed(0))
    before, sent = feedfs.status(point)["reads"]["waited"], s3.bytes_sent
    package.announce_rows(array, rows, length)
    await_downloads(feedfs, s3, point, 80)
    for row in rows.flatten().tolist():
        pieces = [slice(row, row + length)] if kind == "tokens" else [row, min(row + 1, len(array) - 1)]
        assert [copied(array[piece]) for piece in pieces] == [table[piece].tobytes() for piece in pieces]
    assert feedfs.status(point)["reads"]["waited"] == before
    assert s3.bytes_sent - sent <= 100 * 3 * PAGE


def test_a_bad_hint_warns_and_one_off_a_mount_does_nothing(s3, blob, tmp_path):
    mapped = np.memmap(blob.name, mode="r", shape=(1024, 1024))
    for announce, remedy in [
        (lambda: package.announce_rows(np.zeros(9), [1]), "give a numpy.memmap"),
        (lambda: package.announce_rows(mapped, [1024]), "no row 1024"),
        (lambda: package.announce_rows(mapped.T, [1]), "one after another"),
        (lambda: package.announce_ranges(blob.name, [(-1, 5)]), "an offset and a length"),
        (lambda: package.announce_ranges(blob.name, [(len(DATA), 5)]), f"a byte at {len(DATA)}"),
    ]:
        with pytest.warns(package.HintWarning, match=remedy):
            announce()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        package.announce_rows(np.memmap(tmp_path / "local", mode="w+", shape=9), [1])
        package.announce_ranges(tmp_path / "local", [(0, 1)])
        package.announce_ranges(blob.name, [(5, 0)])
    assert s3.gets() == []


def test_warm_tells_ranges_from_names(feedfs, s3, point):
    lines = [
        "a b.bin 0 1",
        f'"a b.bin","{MIB}.0","1",',
        f"{point}/a b.bin ; {2 * MIB} ; 1 ",
        "named 1 2",
        "a b.bin 9 0",
    ]
    feedfs.run("warm", "--order", "-", point, input="\r\n".join(lines))
    await_downloads(feedfs, s3, point, 4)
    assert asked_for(s3) == [(0, 1), (0, PAGE), (MIB, PAGE), (2 * MIB, PAGE)]
    assert "reaches as far" in feedfs.fail("warm", "--order", "-", point, input=f"a b.bin {len(DATA)} 1")
    assert "OFFSET LENGTH" in feedfs.fail("warm", "--order", "-", point, input="a b.bin 5 0")


def test_the_message_is_as_the_manual_has_it(feedfs, s3, point):
    def send(body):
        message = bytearray((struct.pack(">IQI", 2, 7, len(body)) + body).ljust(8000, b"\0"))
        fcntl.ioctl(folder, 0xDF40FE41, message)
        return struct.unpack_from(">II", message)

    def entry(path, offset, length):
        return path + struct.pack(">xQQ", offset, length)

    folder = os.open(point, os.O_RDONLY)
    assert send(
        entry(b"a b.bin", MIB, 1) + entry(b"", 0, 1) + entry(b"no", 0, 1) + entry(b"named 1 2", 0, 0)
    ) == (1, 2)
    assert errno_of(lambda: send(entry(b"a b.bin", 1, 2**64 - 1))) == errno.EINVAL
    assert errno_of(lambda: send(entry(b"a b.bin", 0, 1)[:-1])) == errno.EINVAL
    os.close(folder)
    await_downloads(feedfs, s3, point, 3)
    assert asked_for(s3) == [(0, 1), (0, PAGE), (MIB, PAGE)]


@pytest.mark.parametrize("how", ["read", "mapped"])
def test_with_no_hint_no_more_is_fetched_than_the_kernel_asks_for(feedfs, s3, point, blob, how):
    offsets = random.Random(0).choices(range(len(DATA) - 2000), k=400)
    for offset in offsets:
        if how == "read":
            read(blob, [(offset, 2000)])
        else:
            assert copied(np.memmap(blob.name, mode="r")[offset : offset + 1])[0] == DATA[offset]
    status = feedfs.status(point)
    assert s3.bytes_sent <= status["reads"]["bytes"]
    assert (
        "announce_rows" in status["jobs"][0]["advice"]
        and "announce_rows" in feedfs.run("status", point).stdout
    )


def fill_the_cache(feedfs, point, blob):
    read(blob, [(offset + 8 * PAGE, length) for offset, length in scattered(100, 24 * PAGE)])
    eventually(lambda: feedfs.status(point)["cache"]["used_bytes"] > 5 * MIB)


def test_an_index_that_is_read_again_and_again_stays_in_a_full_cache(feedfs, s3, point, blob):
    fill_the_cache(feedfs, point, blob)
    index, samples = scattered(4, PAGE, seed=1), iter(scattered(500, PAGE, seed=2) * 99)

    def needs_no_download():
        before = len(s3.gets())
        read(blob, [*index, (next(samples)[0] + 40 * PAGE, PAGE)], forget=True)
        return len(s3.gets()) <= before + 1

    eventually(needs_no_download, patience=20)
    assert all(needs_no_download() for _ in range(20))


def test_a_full_cache_makes_way_for_ranges_that_are_announced_again(feedfs, s3, point, blob):
    fill_the_cache(feedfs, point, blob)
    twice = scattered(100, PAGE, seed=1)
    once = [(slot * 48 * PAGE + page * PAGE, PAGE) for page in (34, 38, 42, 46) for slot in range(1, 400)]
    order, before = twice + random.Random(0).sample(once, len(once)) + twice, len(s3.gets())
    package.announce_ranges(blob.name, order)
    await_downloads(feedfs, s3, point, before + 900)
    os.posix_fadvise(blob.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
    read(blob, order, forget=True)
    assert len([each for each in asked_for(s3) if each in twice]) <= len(twice)
