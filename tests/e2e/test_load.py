"""Many readers, many open files, and every fault at once."""

import json
import os
import random
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zstandard
from helpers import BUILD, MIB, ROOT, check_files, make_files
from packing import tar_of


def check_peak_memory(feedfs, point):
    status = feedfs.status(point)
    assert status["errors"]["eio"] == 0
    # A sanitizer has memory of its own.
    if "FEEDFS_SANITIZE:STRING=\n" in (BUILD / "CMakeCache.txt").read_text():
        peak = Path(f"/proc/{status['pid']}/status").read_text().partition("VmHWM:")[2].split()[0]
        assert int(peak) * 1024 < status["memory"]["budget_bytes"] == 256 * MIB


def test_64_readers_share_their_downloads(feedfs, s3):
    files = s3.put(make_files(200, 30_000))
    point = feedfs.mount("--memory", "256M")
    with ThreadPoolExecutor(64) as pool:
        orders = [random.Random(seed).sample(sorted(files), len(files)) for seed in range(64)]
        list(pool.map(lambda order: check_files(point, files, order, readers=1), orders))
    assert len(s3.gets()) == len(files)
    check_peak_memory(feedfs, point)


def test_1000_large_files_are_read_at_random_within_the_budget(feedfs):
    def read(seed):
        generator = random.Random(seed)
        for _ in range(60):
            offset = generator.randrange(len(data))
            assert os.pread(generator.choice(files), 300_000, offset) == data[offset : offset + 300_000]

    data = random.Random(0).randbytes(32 * MIB)
    source = feedfs.home / "source"
    source.mkdir()
    (source / "0").write_bytes(data)
    for number in range(1, 1000):
        os.link(source / "0", source / str(number))
    point = feedfs.mount("--memory", "256M", "--cache-size", "64M", source=source)
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    files = [os.open(path, os.O_RDONLY) for path in point.iterdir()]
    try:
        with ThreadPoolExecutor(64) as pool:
            list(pool.map(read, range(64)))
    finally:
        for file in files:
            os.close(file)
    check_peak_memory(feedfs, point)


def test_large_decoders_take_turns(feedfs, s3):
    member = random.Random(0).randbytes(1000) * 64_000
    options = zstandard.ZstdCompressionParameters.from_level(1, window_log=26)
    shard = zstandard.ZstdCompressor(compression_params=options).compress(tar_of({"file": member}))
    s3.put({f"{number}.tar.zst": shard for number in range(8)})
    point = feedfs.mount("--expand", "--memory", "256M", "--cache-size", "0")
    check_files(point, {f"{number}/file": member for number in range(8)}, readers=8)
    check_peak_memory(feedfs, point)


@pytest.mark.parametrize("lie", [False, True])
def test_a_short_soak_passes_unless_the_store_lies(lie):
    result = subprocess.run(
        [sys.executable, "-B", ROOT / "tests/soak/soak.py", "--seconds", "24", *["--lie"] * lie],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests/e2e"), "FEEDFS_BUILD_DIR": str(BUILD)},
        stdout=subprocess.PIPE,
        timeout=280,
    )
    report = json.loads(result.stdout)
    assert result.returncode == lie, report["failures"]
    if not lie:
        assert report["reads"] > 200
        assert len(report["faults"]) > 10 and {"server: kill", "server: refresh"} <= set(report["faults"])
