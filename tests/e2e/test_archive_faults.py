"""Archives that are cut, damaged, unsupported or hostile."""

import errno
import functools
import gzip
import io
import os
import random
import tarfile
import zipfile
import zlib

import pytest
import zstandard
from fake_s3 import error
from helpers import MIB, contents, errno_of, is_mounted, left_out, notices
from packing import COMPRESSORS, LFS_POINTER, entry, flipped, link, pack, prose, raw_zip, tar_of, zip_of

FILES = {f"f{i}": random.Random(i).randbytes(3584) for i in range(100)}
# A header is at each multiple of 4,096.
TAR = tar_of(FILES)
ZIP = zip_of(FILES)
DIRECTORY = ZIP.index(b"PK\1\2")
GZIP = gzip.compress(TAR)
ZEROS = zstandard.compress(bytes(64 * MIB))


def nested(depth):
    return {"f": b"x"} if depth == 0 else {"n.zip": zip_of(nested(depth - 1))}


def header_of(size):
    (info := tarfile.TarInfo("f")).size = size
    return info.tobuf()


def sized_link():
    info = tarfile.TarInfo("link")
    info.type, info.linkname, info.size, info.mtime = tarfile.LNKTYPE, "f0", 4096, 0.5
    return info.tobuf()


def link_bomb(last="f"):
    links = {f"{level}/{name}": link(f"../{level + 1}") for level in range(9) for name in "abcdefgh"}
    return tar_of(links | {f"9/{last}": b""})


BAD = {
    "in-data.tar": (TAR[:10_000], "cut short at offset 10000, in 'f2'"),
    "in-header.tar": (TAR[:8300], "cut short at offset 8300, in the header at 8192"),
    "checksum.tar": (flipped(TAR, 8200), "damaged at offset 8192"),
    "wiped.tar": (TAR[:8192] + bytes(4096) + TAR[12288:], "damaged at offset 8192"),
    "joined.tar": (TAR + bytes(512) + TAR, "damaged at offset 409600"),
    "signed.tar": (TAR + b"signature" * 99, f"offset {len(TAR)} (what follows its end is no tar"),
    "empty.tar": (b"", "offset 0 (it is empty"),
    "page.tar": (b"<html>Not found</html>" * 50, "offset 0 (no tar header"),
    "pointer.tar.gz": (LFS_POINTER, "Git LFS pointer"),
    "pointer.zip": (LFS_POINTER, "Git LFS pointer"),
    "crc.tar.gz": (flipped(GZIP, 200_000), "damaged at offset"),
    "trailer.tar.gz": (GZIP[:-3], f"cut short at offset {len(GZIP) - 3}"),
    "inside.tar.gz": (gzip.compress(TAR[:10_000]), "once unpacked, it is cut short at offset 10000"),
    **{
        f"cut.{kind}": (compress(TAR)[:150_000], "cut short at offset 150000")
        for kind, compress in COMPRESSORS.items()
    },
    **{
        f"flip.{kind}": (flipped(COMPRESSORS[kind](TAR), 150_000), "damaged at offset")
        for kind in ("tar.zst", "tar.bz2", "tar.xz")
    },
    "cut.zip": (ZIP[:-30], f"cut short at offset {len(ZIP) - 30}"),
    "cut-after-inner.zip": (
        zip_of({"in": ZIP, "x": bytes(900)}, zipfile.ZIP_STORED)[: len(ZIP) + 32],
        "cut short",
    ),
    "directory.zip": (flipped(ZIP, DIRECTORY), f"damaged at offset {DIRECTORY}"),
    "count.zip": (flipped(ZIP, len(ZIP) - 12), "has 100 entries"),
    "overlap.zip": (raw_zip(entry(b"a", b"1"), entry(b"b", b"1", offset=0)), "overlaps"),
    "holds-bad.zip": (flipped(zip_of({"in.tar": TAR}, zipfile.ZIP_STORED), 1000), "CRC"),
    "holds-cut.tar": (
        tar_of({"in.tar": TAR[:10_000]}),
        "'in.tar' in s3://data/holds-cut.tar: it is cut short at offset 10000",
    ),
    "header.tar": (tar_of({"f": {"pax_headers": {"path": "x" * 2 * MIB}}}), "limit of 1 MiB"),
    "deep.zip": (zip_of(nested(8)), "deeper than the limit of 8"),
    "bomb.tar.zst": (zstandard.compress(header_of(64 << 30)) + 1025 * ZEROS, "more than the limit"),
    "unfinished.tar.zst": (zstandard.compress(TAR[:8192]) + 100 * ZEROS, "offset 8192 (only zeros follow"),
    "sized-link.tar": (sized_link() + TAR, "claims to have data"),
    "joined.zip": (ZIP + zip_of({"b": b""}), "no directory ends there"),
    "emptied.zip": (raw_zip(entry(b"a", b"1", method=8, size=0)), "make no sense"),
    "long-links.tar": (link_bomb("n" * 15_000), "links to folders"),
    "bomb.zip": (raw_zip(entry(b"a", b"1", method=8, size=4 * 10**9)), "more than the limit"),
    "links.tar": (link_bomb(), "links to folders"),
    "loops.tar": (
        tar_of({f"l{i}": link("a/../" * 800 + "l0") for i in range(300)}),
        "more names than the limit",
    ),
    "folders.tar": (
        gzip.compress(tar_of({f"{i}/" + "a/" * 8000 + "f": b"" for i in range(200)})),
        "more than the limit",
    ),
    "zeroed.tar": (TAR[:100_000].ljust(len(TAR), b"\0"), "only zeros follow"),
    "trailing.tgz": (GZIP + b"\n<html>", "something else follows"),
    "tar.zip": (tar_of({"x": b"x", "inner.zip": ZIP}), "is no zip"),
    "cut-unpacker.zip": (
        b"#!/bin/sh\n" + zip_of({"inner.zip": ZIP}, zipfile.ZIP_STORED).rpartition(b"PK\1\2")[0],
        "cut short",
    ),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_archive_fails_the_command_unless_it_is_skipped(feedfs, s3, name):
    data, complaint = BAD[name]
    s3.put({name: data, "good.tar": tar_of({"f": b"1"})})
    flags = ["--expand", "--cache-size", "4M"]
    point = feedfs.new_point()
    # The second time, a part of its index is stored.
    for command in (["mount", "s3://data", point], ["ls", "s3://data"]):
        said = feedfs.run(*command, *flags, code=1).stderr.splitlines()[-1]
        assert (f"s3://data/{name}" in said, complaint in said, "--skip-damaged" in said) == (True,) * 3, said
    assert not is_mounted(point)
    for more in ([], ["--offline"]):
        skipped = feedfs.run("ls", "s3://data", *flags, "--skip-damaged", *more)
        assert (skipped.stdout, complaint in skipped.stderr) == ("good/f\n", True)


def test_eight_levels_of_nesting_are_allowed(feedfs, s3):
    s3.put({"a.zip": zip_of(nested(7))})
    assert (feedfs.mount("--expand") / "a/n/n/n/n/n/n/n/f").read_bytes() == b"x"


def test_the_limit_on_unpacking_is_of_the_whole_object_whatever_is_indexed(feedfs, s3):
    inner = zstandard.compress(header_of(384 * MIB)) + 6 * ZEROS + zstandard.compress(bytes(1024))
    s3.put({"a.tar": tar_of({f"{i}.tzst": inner for i in range(4)}), "fine": b""})
    for more in ([], ["--offline"], [], []):
        assert feedfs.ls("s3://data", "--expand", "--skip-damaged", "--cache-size", "0", *more) == ["fine"]


@pytest.mark.parametrize("kind", ["tar", "tar.gz"])
def test_a_tar_that_is_cut_between_members_is_damaged(feedfs, s3, kind):
    s3.put({f"a.{kind}": COMPRESSORS[kind](TAR[: 5 * 4096])})
    for _ in range(2):  # The second finds its index.
        assert "--skip-damaged" in feedfs.fail("ls", "s3://data", "--expand")
        assert feedfs.ls("s3://data", "--expand", "--skip-damaged") == [f"a/f{i}" for i in range(5)]
    assert list(left_out(feedfs, "--expand", "--skip-damaged").values()) == ["damaged"]
    assert "1 object" in feedfs.run("status", feedfs.mount("--expand", "--skip-damaged")).stdout


def test_a_tar_may_end_in_a_large_record(feedfs, s3):
    s3.put({"a.tar": TAR[:8192] + bytes(MIB - 8192)})
    result = feedfs.run("ls", "s3://data", "--expand")
    assert (result.stdout, notices(result)) == ("a/f0\na/f1\n", [])


def odd_zip(**fields):
    return "a.zip", raw_zip(entry(b"odd", b"raw", **fields), entry(b"fine", b"fine"))


@pytest.mark.parametrize(
    ("archive", "named"),
    [
        (odd_zip(flags=1), "is encrypted"),
        (odd_zip(method=9), "is compressed with Deflate64"),
        (odd_zip(method=98), "is compressed with method 98"),
    ],
)
def test_an_unsupported_member_is_refused_by_name(feedfs, s3, archive, named):
    s3.put(dict([archive]))
    assert f"its member 'odd' {named}" in feedfs.fail("ls", "s3://data", "--expand")
    point = feedfs.mount("--expand", "--skip-damaged")
    assert [path.read_bytes() for path in (point / "a").iterdir()] == [b"fine"]
    assert left_out(feedfs, "--expand", "--skip-damaged") == {"a/odd": "damaged"}
    assert "a/odd" in feedfs.run("status", point).stdout


@pytest.mark.parametrize("kind", ["zip", "stored.zip"])
def test_no_part_of_a_large_member_that_fails_its_crc_is_served(feedfs, s3, kind):
    def read_part(point, offset):
        with open(point / "bad", "rb") as file:
            return os.pread(file.fileno(), 4096, offset)

    s3.put({f"a.{kind}": flipped(pack(kind, {"bad": random.Random(0).randbytes(9 * MIB)}), 4 * MIB)})
    for whole_first in (False, True, False):
        point = feedfs.mount("--expand=merge")
        assert not whole_first or errno_of((point / "bad").read_bytes) == errno.EIO
        for offset in (4 * MIB - 2048, 0):
            assert errno_of(functools.partial(read_part, point, offset)) == errno.EIO
        feedfs.unmount(point)


@pytest.mark.parametrize("size", [1000, 300_000, 10 * MIB])
@pytest.mark.parametrize("kind", ["zip", "stored.zip"])
def test_a_member_that_fails_its_crc_cannot_be_read_to_its_end(feedfs, s3, kind, size):
    data = random.Random(0).randbytes(size)
    s3.put({f"a.{kind}": flipped(pack(kind, {"bad": data, "good": data}), size // 2)})
    for _ in range(2):  # The second finds it in the cache.
        point = feedfs.mount("--expand=merge")
        assert [errno_of((point / "bad").read_bytes) for _ in range(2)] == 2 * [errno.EIO]
        assert (point / "good").read_bytes() == data
        assert "CRC" in feedfs.run("status", point).stdout
        assert s3.bytes_sent < 3.2 * size + 100_000
        feedfs.unmount(point)


@pytest.mark.parametrize("size", [1000, 9 * MIB])
@pytest.mark.parametrize("lie", [-1, 1])
def test_a_member_of_another_size_than_declared_is_an_error(feedfs, s3, size, lie):
    data = prose(size)
    claimed = (data + b"\0")[: size + lie]
    s3.put({"a.zip": raw_zip(entry(b"f", claimed, method=8, packed=zlib.compress(data, 1, -15)))})
    assert errno_of((feedfs.mount("--expand") / "a/f").read_bytes) == errno.EIO


@pytest.mark.parametrize("status", [400, 403, 500])
@pytest.mark.parametrize("kind", ["tar", "tar.gz", "zip"])
def test_the_stores_faults_are_never_skipped(feedfs, s3, kind, status):
    s3.put({f"a.{kind}": pack(kind, FILES)})
    s3.tamper = lambda request, reply: error(status, "Fault") if request.key else reply
    said = feedfs.fail("ls", "s3://data", "--expand", "--skip-damaged", "--retry-for", "100ms")
    assert f"cannot expand s3://data/a.{kind}" in said


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "tar.zst", "zip"])
def test_an_archive_that_changes_under_a_mount_is_stale(feedfs, s3, kind):
    s3.put({f"a.{kind}": pack(kind, FILES)})
    point = feedfs.mount("--expand", "--cache-size", "0")
    s3.put({f"a.{kind}": pack(kind, FILES | {"f0": b"new"})})
    assert errno_of((point / "a/f0").read_bytes) == errno.ESTALE
    assert (feedfs.mount("--expand") / "a/f0").read_bytes() == b"new"


def test_a_zips_names_in_another_encoding(feedfs, s3):
    names = ["表示/1.jpg", "表面/2.jpg"]
    s3.put({"a.zip": raw_zip(*(entry(name.encode("cp932"), b"x") for name in names))})
    garbled = feedfs.run("ls", "s3://data", "--expand=merge")
    assert "--encoding" in garbled.stderr
    paths = [path.split("/") for path in garbled.stdout.splitlines()]
    assert sorted(name for _, name in paths) == ["1.jpg", "2.jpg"] and paths[0][0] != paths[1][0]
    point = feedfs.mount("--expand=merge", "--encoding", "shift_jis")
    assert [(point / name).read_bytes() for name in names] == [b"x", b"x"]


@pytest.mark.parametrize(("name", "encoding"), [("кот\\1.jpg", "cp866"), ("A表1.jpg", "cp932")])
def test_a_backslash_that_may_be_half_a_character_is_not_guessed_at(feedfs, s3, name, encoding):
    s3.put({"a.zip": raw_zip(entry(name.encode(encoding), b"x"))})
    assert "--encoding" in feedfs.fail("ls", "s3://data", "--expand=merge")
    assert feedfs.ls("s3://data", "--expand=merge", "--encoding", encoding) == [name.replace("\\", "/")]


@pytest.mark.parametrize("name", ["checkpoint.tar", "best.pth.tar"])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_stays_a_file(feedfs, s3, name, zipped):
    import torch

    torch.save({"w": torch.ones(3)}, saved := io.BytesIO(), _use_new_zipfile_serialization=zipped)
    s3.put({name: saved.getvalue(), "shard.tar": tar_of({"f": b"1"})})
    assert contents(feedfs.mount("--expand")) == {name: saved.getvalue(), "shard/f": b"1"}
