"""Parquet and Arrow files that are damaged, unsupported or too large."""

import errno
import random

import pytest
from helpers import contents, errno_of, left_out
from packing import LFS_POINTER, flipped
from shards import JPEG, arrow, images_of, pa, parquet, pictures, pq, read, with_classes

TABLE = pictures(30, 500)
PLAIN = parquet(TABLE, compression="none", use_dictionary=False, row_group_size=10)
PAGE = pq.read_metadata(pa.BufferReader(PLAIN)).row_group(1).column(0).data_page_offset
VALUE = PLAIN.index(TABLE["image"][13]["bytes"].as_py())


def nested(depth):
    return [nested(depth - 1)] if depth else 1


DAMAGE = {
    "empty": (b"", "empty"),
    "cut": (PLAIN[:-100], "cut short"),
    "page": (b"<html>Sign in</html>", "neither Parquet nor Arrow"),
    "pointer": (LFS_POINTER, "Git LFS pointer"),
    "header": (PLAIN[:PAGE] + bytes(20) + PLAIN[PAGE + 20 :], f"offset {PAGE}"),
    "length": (flipped(PLAIN, VALUE - 4), "in 'image' of row group 1"),
    "checksum": (flipped(parquet(TABLE, write_page_checksum=True), 5000), "CRC"),
    "class": (parquet(with_classes(TABLE, label=["only"])), "row 1 has the label 1"),
    "deep": (parquet(pa.table({"image": [JPEG], "deep": [nested(40)]})), "limit of 32"),
    "wide": (parquet(pa.table({"image": [JPEG]} | {f"c{i}": [1] for i in range(2000)})), "limit of 1900"),
    "stream": (arrow(TABLE, rows=10)[:-8], "cut short"),
    "packed": (arrow(TABLE, compression="zstd"), "compressed"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_named_or_skipped_and_counted(feedfs, s3, kind):
    data, cause = DAMAGE[kind]
    good = images_of(s3.put({"good.parquet": PLAIN}))
    s3.put({"bad.parquet": data})
    error = feedfs.fail("ls", "s3://data", "--rows")
    assert "s3://data/bad.parquet" in error
    assert cause in error
    assert "--skip-damaged" in error
    assert feedfs.ls("s3://data", "--rows", "--skip-damaged") == sorted(good)
    assert left_out(feedfs, "--rows", "--skip-damaged") == {"bad.parquet": "damaged"}


def test_random_damage_never_gives_other_rows_than_pyarrow_reads(feedfs, s3):
    generator = random.Random(0)
    table = pictures(12, 40)
    sound = [
        parquet(
            table, compression=codec, use_dictionary=codec == "snappy", row_group_size=5, store_schema=False
        )
        for codec in ("none", "snappy", "zstd")
    ]
    for number in range(400):
        data = bytearray(generator.choice(sound))
        data[generator.randrange(len(data))] ^= 1 << generator.randrange(8)
        s3.put({f"{number}.parquet": bytes(data)})
    shown = contents(feedfs.mount("--rows", "--skip-damaged"))
    compared = 0
    for key, data in s3.objects.items():
        files = [value for path, value in shown.items() if path.startswith(key.replace(".parquet", "-"))]
        try:
            expected = [
                cell["bytes"]
                for cell in read(data)["image"].to_pylist()
                if cell and cell["bytes"] is not None
            ]
        except (pa.ArrowException, OSError, KeyError, UnicodeError):
            continue
        assert files in ([], expected), key
        compared += bool(files)
    assert 100 < compared < 400


def test_a_store_that_fails_is_no_damage_and_a_changed_shard_gives_no_bytes(feedfs, s3):
    s3.put({"a.parquet": PLAIN})
    point = feedfs.mount("--rows", "--cache-size", "0")
    s3.put({"a.parquet": parquet(pictures(40, 500, 1))})
    assert errno_of((point / "a-03.jpg").read_bytes) == errno.ESTALE
    s3.tamper = lambda request, reply: None if request.key else reply
    assert "--skip-damaged" not in feedfs.refusal(
        "ls", "s3://data", "--rows", "--skip-damaged", "--retry-for", "1s"
    )


def test_files_that_would_share_a_path_are_refused(feedfs, s3):
    s3.put({"a.parquet": PLAIN, "a.arrow": arrow(TABLE)})
    assert "would both give 'a-00.jpg'" in feedfs.refusal("ls", "s3://data", "--rows")


def test_without_arrow_the_remedy_is_named(feedfs, s3):
    s3.put({"a.parquet": PLAIN})
    error = feedfs.refusal("ls", "s3://data", "--rows", "--skip-damaged", env={"FEEDFS_ARROW": "/absent"})
    assert "feedfs-arrow" in error
    assert "--skip-damaged" not in error
