"""The remedy that a message names is one that works."""

import errno
import os
import random
import sys

import pytest
from fake_s3 import error
from helpers import MIB, ROOT, check_files, errno_of, make_files, shuffled

sys.path.insert(0, str(ROOT / "python"))


@pytest.mark.parametrize("way", ["listing", "view", ".views"])
def test_a_stale_file(feedfs, s3, way):
    s3.put({"f": b"old"})
    feedfs.create("v", "s3://data")
    point = feedfs.mount(source="view://v" if way == "view" else "s3://data")
    s3.put({"f": b"new"})
    assert errno_of((point / (".views/v/f" if way == ".views" else "f")).read_bytes) == errno.ESTALE
    said = feedfs.status(point)["errors"]["latest"][-1]
    assert ("view refresh v" in said) == (way != "listing") and (way != "listing" or "mount again" in said)


def test_a_listing_that_fails_names_the_stored_one(feedfs, s3):
    s3.put({"f": b"1"})
    feedfs.ls("s3://data")
    s3.tamper = lambda request, reply: error(500, "InternalError")
    assert "--offline" in feedfs.fail("ls", "s3://data", "--retry-for", "0")
    assert "--offline" not in feedfs.fail("ls", "s3://data/other", "--retry-for", "0")
    assert feedfs.ls("s3://data", "--offline") == ["f"]


def test_an_unknown_flag_is_named_before_what_is_missing(feedfs):
    assert "--bogus" in feedfs.fail("ls", "--bogus", code=2)


def test_a_validation_pass_does_not_hide_that_training_waited(feedfs, s3):
    train, val = s3.put(make_files(1000, 20_000)), s3.put(make_files(400, 100, "val"))
    point = feedfs.mount("--cache-size", "4M")
    check_files(point, train, readers=1)
    feedfs.run("warm", point / "val")
    check_files(point, val, sorted(val), readers=1)
    (job,) = feedfs.status(point)["jobs"]
    assert job["recent_hit_rate"] < 0.6 and job["advice"]


def test_a_job_that_announces_is_not_told_to(feedfs, s3):
    import feedfs as package

    files = s3.put(make_files(600, 20_000))
    point = feedfs.mount("--cache-size", "1M")
    s3.delay = 0.005
    paths = shuffled(files)
    list(package.announce(range(300), paths=[point / path for path in paths[300:]]))
    check_files(point, files, paths[300:320] + paths[:300], readers=1)
    (job,) = feedfs.status(point)["jobs"]
    assert "feedfs run" not in job["advice"] and "announced" in job["advice"]


def test_a_job_that_reads_parts_of_videos_is_not_told_to_buffer_more(feedfs, s3):
    video = bytes(24 * MIB)
    s3.put({f"{i:03}.mp4": video for i in range(300)})
    point = feedfs.mount("--cache-size", "32M")
    generator = random.Random(0)
    for path in sorted(s3.objects):
        with open(point / path, "rb") as file:
            os.pread(file.fileno(), 4096, generator.randrange(8 * MIB, 23 * MIB))
    (job,) = feedfs.status(point)["jobs"]
    assert "--buffer-size" not in job["advice"] and "parts of large files" in job["advice"]
