"""The lookahead, for samples that lie inside large files. test_frameworks.py has the real formats."""

import random

import jobs
import numpy as np
import pytest
from helpers import MIB, make_files
from jobs import lookahead_of

ROWS, ROW = 4096, 12_288
FILES = {
    "rows.bin": random.Random(0).randbytes(ROWS * ROW),
    "more.bin": random.Random(1).randbytes(ROWS * ROW),
    # Each entry leads to another, and has a page of its own.
    "chain.bin": np.pad(np.random.default_rng(0).permutation(ROWS)[:, None], [(0, 0), (0, 511)]).tobytes(),
    "lines.txt": b"".join(b"%-12287d\n" % n for n in range(ROWS)),
}
PREAMBLE = f"""
    import functools
    from concurrent.futures import ThreadPoolExecutor
    ROWS, ROW = {ROWS}, {ROW}
    rows, chain = (os.open(f"{{ROOT}}/{{name}}.bin", os.O_RDONLY) for name in ("rows", "chain"))

    def mapped(name="rows", kind="B", mode="r"):
        return np.memmap(f"{{ROOT}}/{{name}}.bin", kind, mode).reshape(ROWS, -1)

    def row(index):
        return zlib.crc32(os.pread(rows, ROW, index * ROW))
"""
KINDS = """
    kept, text = open(ROOT + "/rows.bin", "rb"), open(ROOT + "/lines.txt")
    early, other, links, private = mapped(), mapped("more"), mapped("chain", "i8"), mapped(mode="c")
    late, pool = functools.cache(mapped), functools.cache(lambda _: ThreadPoolExecutor(1))
    small = sorted(glob.glob(ROOT + "/train/*/*"))

    def from_file(file, index, line=False):
        file.seek(index * ROW)
        return int(file.readline()) if line else zlib.crc32(file.read(ROW))

    def opened(index):
        with open(ROOT + "/rows.bin", "rb") as file:
            return from_file(file, index)

    def vectored(index):
        halves = [bytearray(ROW // 2), bytearray(ROW // 2)]
        os.preadv(rows, halves, index * ROW)
        return zlib.crc32(b"".join(halves))

    def follow(index):
        return int.from_bytes(os.pread(chain, 8, 4096 * index), "little")

    def stubborn(index):
        try:
            return row(index)
        except:
            return stubborn((index + 1) % ROWS)

    def written(index):
        private[index, 0] = 0
        return private[index].sum()

    KINDS = {
        "pread": row,
        "a buffered file": lambda index: from_file(kept, index),
        "lines": lambda index: from_file(text, index, line=True),
        "opened each time": opened,
        "preadv": vectored,
        "in a thread": lambda index: pool(os.getpid()).submit(row, index).result(),
        "with retries": stubborn,
        "through an index": lambda index: row(follow(follow(index))),
        "any number of pieces": lambda index: sum(row((index + 7 * n) % ROWS) for n in range(1 + index % 3)),
        "before a small file": lambda index: row(index) + read(small[index % len(small)]),
        "after a small file": lambda index: read(small[index % len(small)]) + row(index),
        "mapped before": lambda index: early[index].sum(),
        "mapped later": lambda index: late()[index].sum(),
        "mapped each time": lambda index: mapped()[index].sum(),
        "mapped privately": written,
        "two mappings": lambda index: early[index].sum() + other[index].sum(),
        "a mapped index": lambda index: early[links[links[index, 0], 0]].sum(),
        "by other code": lambda index: zlib.crc32(early[index]),
    }
"""
MEASURE = """
    def forget():
        for path in glob.glob(ROOT + "/*.*") + small:
            os.posix_fadvise(descriptor := os.open(path, os.O_RDONLY), 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)

    seen, figures, is_mounted = {}, {}, os.path.ismount(ROOT)
    for name in ARGUMENTS or KINDS:
        forget()
        loader = DataLoader(Files(lambda index: int(KINDS[name](index)), range(ROWS)), 8, True, num_workers=1)
        batches = iter(loader)
        seen[name] = [next(batches).tolist() for _ in range(12)]
        if is_mounted:
            before = settled()
        for _ in range(20):
            seen[name].append(next(batches).tolist())
            time.sleep(0.03 * is_mounted)
        if is_mounted:
            after = status()
            counters = ("reads", "waited"), ("downloads", "bytes")
            figures[name] = [after[part][key] - before[part][key] for part, key in counters]
        del batches
    finish(figures, seen)
"""


@pytest.fixture
def files(s3):
    s3.delay = 0.005
    return s3.put(FILES | make_files(ROWS, 100))


@pytest.fixture
def point(feedfs, files):
    return feedfs.mount("--cache-size", "1M")


@pytest.mark.alone
def test_however_a_large_file_is_read_its_ranges_are_foreseen(feedfs, files, point):
    figures, *same = jobs.run(feedfs, PREAMBLE + KINDS + MEASURE, point)
    assert same == jobs.run_locally(feedfs, PREAMBLE + KINDS + MEASURE, files)[1:]
    # Without the lookahead, each of the 160 samples would wait at least once.
    assert len(figures) == 18 and {name: waits for name, (waits, _) in figures.items() if waits > 40} == {}
    assert {name: size for name, (_, size) in figures.items() if size > 160 * 5 * ROW} == {}
    assert lookahead_of(feedfs, point)["problem"] is None


@pytest.mark.parametrize("get", ["row(index)", "int(early[index].sum())"])
def test_few_samples_are_decoded_in_the_copy(feedfs, point, get):
    script = f"""
    early, decoded = mapped(), []
    def get(index):
        value = {get}
        decoded.append(index)
        if len(decoded) > 250 and in_copy():
            os._exit(1)
        sum(range(50_000))
        return value
    train(DataLoader(Files(get, range(1000)), 40, True, num_workers=1))
    finish(own_lookahead())
    """
    lookahead = jobs.run(feedfs, PREAMBLE + script, point)[0]
    assert lookahead["problem"] is None and lookahead["ranges"] > 500


@pytest.mark.parametrize("get", ["row(random.randrange(ROWS))", "int(early[torch.randint(ROWS, ())].sum())"])
def test_parts_chosen_at_random_end_it_after_a_bounded_loss(feedfs, point, get):
    script = f"""
    early = mapped()
    batches = iter(DataLoader(Files(lambda _: {get}, range(ROWS)), 4))
    next(batches)
    until(lambda: not copies())
    next(batches)
    finish(own_lookahead())
    """
    lookahead = jobs.run(feedfs, PREAMBLE + script, point)[0]
    assert "at random" in lookahead["problem"] and lookahead["ranges"] < 1000


@pytest.mark.parametrize("own", ["read(PATHS[index])", "row(index)"])
def test_what_precedes_a_part_chosen_at_random_is_still_foreseen(feedfs, s3, point, own):
    s3.delay = 0
    script = f"""
    noise = os.open(ROOT + "/more.bin", os.O_RDONLY)
    def get(index):
        value = {own}
        return value + os.pread(noise, ROW, random.randrange(ROWS) * ROW)[0]
    train(DataLoader(Files(get, range(ROWS)), 20, True, num_workers=1), 25)
    finish(own_lookahead())
    """
    lookahead = jobs.run(feedfs, PREAMBLE + script, point)[0]
    assert lookahead["problem"] is None and 400 < lookahead["files"] + lookahead["ranges"] < 3000


def test_it_rests_while_all_is_cached(feedfs, s3):
    s3.put({"rows.bin": FILES["rows.bin"], "chain.bin": b""})
    point = feedfs.mount()
    feedfs.run("warm", point)
    script = """
    for _ in DataLoader(Files(row, range(ROWS)), 64, True):
        time.sleep(0.02)
    finish(own_lookahead()["ranges"])
    """
    assert 0 < jobs.run(feedfs, PREAMBLE + script, point)[0] < ROWS / 2


def test_small_files_are_fetched_whole_and_larger_ones_followed(feedfs, s3):
    sizes = {
        f"train/{kind}/{n:03}": size
        for kind, size in (("small", 200_000), ("large", 3 * MIB))
        for n in range(200)
    }
    content = {size: random.Random(0).randbytes(size) for size in set(sizes.values())}
    s3.put({path: content[size] for path, size in sizes.items()})
    point = feedfs.mount("--cache-size", "1M")
    script = """
        def get(path):
            with open(path, "rb") as file:
                return zlib.crc32(os.pread(file.fileno(), 5000, 100_000))
        batches = iter(DataLoader(Files(get, PATHS[::-1]), 4, sampler=random.sample(range(400), 400)))
        next(batches)
        settled()
        finish(train(batches))
    """
    jobs.run(feedfs, script, point)
    whole = {get.key for get in s3.gets() if get.headers.get("range", "bytes=0-").startswith("bytes=0-")}
    assert sum("small" in key for key in whole) > 180 and sum("large" in key for key in whole) < 50
