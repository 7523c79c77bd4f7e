"""What is downloaded ahead of the reader, counted at the store."""

import itertools
import os
import random
import re
import subprocess
import sys
import time

import pytest
import torch
from fake_s3 import error
from helpers import MIB, check_files, drop_pages, eventually, make_files, shuffled
from tools import python_with_current_torch

pytestmark = pytest.mark.alone


def test_an_epoch_fills_its_folder_in_parallel_and_only_once(feedfs, s3):
    train = s3.put(make_files(1500, 2000))
    s3.put(make_files(100, 2000, "test"))
    s3.delay = 0.1
    point = feedfs.mount()
    check_files(point, train, shuffled(train)[:60])
    assert [(fill["path"], fill["state"]) for fill in feedfs.wait_for_fills(point)] == [("train", "done")]
    assert s3.most_in_flight > 32
    waited = feedfs.status(point)["reads"]["waited"]
    check_files(point, train)
    assert feedfs.status(point)["reads"]["waited"] == waited
    assert sorted(request.key for request in s3.gets()) == sorted(train)


def test_a_stream_is_read_ahead_in_parallel_and_a_peek_is_not(feedfs, s3):
    files = s3.put({"big": random.Random(0).randbytes(64 * MIB)})
    s3.delay = 0.05
    point = feedfs.mount()
    with open(point / "big", "rb") as file:
        file.read(100)
        file.seek(-100, 2)
        file.read()
    assert s3.bytes_sent < MIB
    check_files(point, files)
    assert s3.bytes_sent == 64 * MIB
    assert s3.most_in_flight >= 8


def test_scattered_reads_of_a_mapped_file_fill_it(feedfs, s3):
    data = s3.put({"tokens.bin": random.Random(0).randbytes(128 * MIB), "other.bin": bytes(8 * MIB)})[
        "tokens.bin"
    ]
    point = feedfs.mount()
    offsets = random.Random(1).sample(range(len(data) - 2048), 64)
    script = f"""import mmap, sys
tokens = mmap.mmap(0, 0, prot=mmap.PROT_READ)
sys.stdout.buffer.write(b"".join(tokens[at : at + 2048] for at in {offsets}))"""
    with open(point / "tokens.bin", "rb") as file:
        read = subprocess.run(
            [sys.executable, "-c", script], stdin=file, capture_output=True, timeout=60
        ).stdout
    assert read == b"".join(data[at : at + 2048] for at in offsets)
    assert [(fill["path"], fill["state"]) for fill in feedfs.wait_for_fills(point)] == [
        ("tokens.bin", "done")
    ]
    assert s3.bytes_sent == len(data)


@pytest.mark.parametrize("cache, filled", [("1G", 6), ("40M", 0)])
def test_a_shuffle_over_shards_fills_them_early_only_if_all_fit(feedfs, s3, cache, filled):
    shards = s3.put({f"{n}.mds": random.Random(n).randbytes(16 * MIB) for n in range(6)})
    point = feedfs.mount("--cache-size", cache)
    for name, at in shuffled([(name, at * MIB) for name in shards for at in range(1, 16)]):
        with open(point / name, "rb", buffering=0) as file:
            assert os.pread(file.fileno(), 4096, at) == shards[name][at : at + 4096]
    assert [fill["state"] for fill in feedfs.wait_for_fills(point)] == ["done"] * filled
    assert s3.bytes_sent == 6 * 16 * MIB if filled else s3.bytes_sent < 16 * MIB


def test_a_shuffle_over_many_shards_fills_their_folder_before_each_is_seen(feedfs, s3):
    content = random.Random(0).randbytes(5 * MIB)
    s3.put({f"{folder}/{n}/shard": content for folder in ("train", "test") for n in range(24)})
    point = feedfs.mount()

    def read(shards, places):
        for at, n in itertools.product(places, shards):
            with open(point / f"train/{n}/shard", "rb", buffering=0) as file:
                assert os.pread(file.fileno(), 4096, at * MIB) == content[at * MIB :][:4096]

    read(range(24), [0, 4, 2])  # As for a container's head, its index and a thumbnail.
    assert feedfs.wait_for_fills(point) == []
    read(range(0, 24, 3), [1])
    assert ("train", "done") in [(fill["path"], fill["state"]) for fill in feedfs.wait_for_fills(point)]
    assert s3.bytes_sent == 24 * len(content)


def test_a_sample_that_is_read_in_small_pieces_takes_one_request(feedfs, s3):
    content = s3.put({"shard": random.Random(0).randbytes(16 * MIB)})["shard"]
    with open(feedfs.mount() / "shard", "rb", buffering=0) as file:
        for at in (4 * MIB + 110_000, 9 * MIB + 60_000):
            pieces = [os.pread(file.fileno(), 4096, at + 4096 * n) for n in range(10)]
            assert b"".join(pieces) == content[at : at + 40960]
            spans = [re.findall(r"\d+", request.headers["range"]) for request in s3.gets()]
            assert any(int(first) <= at and at + 40960 <= int(last) for first, last in spans)


def test_a_fill_backs_off_to_what_a_throttling_store_allows(feedfs, s3):
    files = s3.put(make_files(1500, 100))
    s3.delay = 0.01
    point = feedfs.mount()
    s3.tamper = lambda request, reply: error(503, "SlowDown") if s3.in_flight > 12 else reply
    feedfs.run("warm", point)
    downloads = feedfs.status(point)["downloads"]
    assert 0 < downloads["throttled"] < len(files) / 2
    assert downloads["window"] < 64
    check_files(point, files)


def test_a_reader_does_not_queue_behind_a_fill(feedfs, s3):
    files = s3.put(make_files(500, 100))
    last = max(files)
    point = feedfs.mount("--max-requests", "8")
    s3.tamper = lambda request, reply: reply if request.key == last else s3.stall(request, reply)
    with subprocess.Popen(feedfs.command("warm", point)) as warm:
        eventually(lambda: s3.in_flight == 8)
        check_files(point, files, [last])
        warm.kill()
    assert len(s3.gets()) == 9


def test_warm_fetches_a_folder_or_says_why_not(feedfs, s3):
    val = s3.put(make_files(100, 10_000, "val"))
    s3.put(make_files(100, 100_000))
    point = feedfs.mount("--cache-size", "4M")
    assert "100 files" in feedfs.run("warm", "val", cwd=point).stdout
    assert "--cache-size" in feedfs.fail("warm", point / "train")
    assert "no such file" in feedfs.fail("warm", point / "typo")
    assert "not a feedfs mount" in feedfs.fail("warm", feedfs.home)
    feedfs.run("warm", point / "val")
    assert sorted(request.key for request in s3.gets()) == sorted(val)
    check_files(feedfs.mount("--offline"), val)


def test_half_a_cache_hits_half_of_an_order_that_cannot_be_guessed(feedfs, s3):
    files = s3.put(make_files(2000, 20_000))
    for mounts in range(2):
        point = feedfs.mount("--cache-size", "20000K")
        for epoch in range(2):
            before = len(s3.gets())
            check_files(point, files, sorted(files, key=lambda _: os.urandom(8)))
            assert mounts + epoch == 0 or len(s3.gets()) - before <= 0.58 * len(files)
            drop_pages(point, sorted(files, key=hash))
        feedfs.unmount(point)


def test_status_says_what_to_do_about_such_an_order(feedfs, s3):
    files = s3.put(make_files(300, 5000))
    s3.delay = 0.01
    point = feedfs.mount("--cache-size", "256K")
    check_files(point, files, sorted(files, key=lambda _: os.urandom(8)))
    (job,) = feedfs.status(point)["jobs"]
    assert (job["files"], job["order"]) == (300, None)
    assert job["hit_rate"] < 0.1 < job["wait_seconds"]
    assert "feedfs run -- COMMAND" in feedfs.run("status", point).stdout


def test_one_rank_of_many_keeps_what_it_reads_next(feedfs, s3):
    """The cache holds a fifteenth of the files. A quarter of what the rank reads recurs next epoch."""
    files = s3.put(make_files(6000, 10_000))
    s3.delay = 0.005
    point = feedfs.mount("--cache-size", "4500K")
    paths = sorted(files)
    hits = []
    for epoch in range(5):
        order = torch.randperm(len(paths), generator=torch.Generator().manual_seed(epoch))[::4]
        share = [paths[index] for index in order]
        before = len(s3.gets())
        for path in share:
            assert (point / path).read_bytes() == files[path]
            drop_pages(point, [path])
            time.sleep(0.001)
        hits.append(1 - (len(s3.gets()) - before) / len(share))
    assert sum(hits[2:]) / 3 > 0.11, hits


def test_parquet_is_read_ahead_by_column(feedfs, s3, tmp_path):
    def run(script, path):
        start = "import sys, numpy, pyarrow as pa, pyarrow.parquet as pq\n"
        command = [python_with_current_torch(), "-c", start + script, path]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=120).stdout

    local = tmp_path / "t.parquet"
    columns = "{f'c{i}': numpy.random.rand(1_600_000) for i in range(8)}"
    run(f"pq.write_table(pa.table({columns}), sys.argv[1], 400_000)", local)
    s3.put({"t.parquet": local.read_bytes()})
    s3.delay = 0.03
    point = feedfs.mount()
    read = "print(pq.read_table(sys.argv[1], columns=['c2', 'c5']).to_pandas().sum().sum())"
    assert run(read, point / "t.parquet") == run(read, local)
    # A quarter, and what the kernel reads on past each chunk.
    assert s3.bytes_sent < 1.05 * feedfs.status(point)["reads"]["bytes"] < 0.45 * local.stat().st_size
    assert len(s3.gets()) < 100


def test_large_files_that_are_read_whole_are_fetched_at_the_first_touch(feedfs, s3):
    files = s3.put({f"{i}.npy": random.Random(i).randbytes(6 * MIB) for i in range(20)})
    point = feedfs.mount("--cache-size", "8M")
    check_files(point, files, ["7.npy", "2.npy", "11.npy"], readers=1)
    with open(point / "5.npy", "rb") as file:
        file.read(1)
    eventually(lambda: s3.bytes_sent >= 4 * 6 * MIB)
    assert s3.bytes_sent == 4 * 6 * MIB
