"""Archives as people publish them: split, joined, sparse, padded or misnamed."""

import errno
import gzip
import random
import struct
import subprocess
import zlib

import pytest
from helpers import MIB, check_files, contents, errno_of, files_below, make_files, notices
from packing import flipped, pack, tar_of, zip_of
from web import ranged

FILES = make_files(60, 9000)
GIB = 1 << 30


def run(folder, *command, **options):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, **options).stdout


def split(folder, data, prefix, *flags):
    run(folder, "split", *flags, "-", prefix, input=data)
    return contents(folder)


@pytest.mark.parametrize(
    ("kind", "prefix", "flags"),
    [
        ("tar.gz", ".", ["-b", "100001"]),
        ("tar", ".part", ["-b", "700"]),
        ("tar.zst", ".part-", ["-d", "-b", "5000"]),
        ("zip", ".", ["--numeric-suffixes=1", "-a3", "-b", "150000"]),
        ("tar", "_", ["-b", "1M"]),
        ("tar.gz", "", ["-b", "200000"]),
    ],
)
def test_the_parts_of_a_split_file_are_one_archive(feedfs, s3, tmp_path, kind, prefix, flags):
    s3.put(split(tmp_path, pack(kind, FILES), f"set.{kind}{prefix}", *flags) | {f"set.{kind}.md5": b"sum"})
    assert notices(feedfs.run("ls", "s3://data", "--expand")) == [] or kind == "tar.zst"
    expected = {f"set/{path}": data for path, data in FILES.items()} | {f"set.{kind}.md5": b"sum"}
    assert contents(feedfs.mount("--expand")) == expected


@pytest.mark.parametrize("flags", [[], ["-fz"]])
def test_a_zip_of_several_disks_is_one_archive(feedfs, s3, tmp_path, flags):
    for path, data in FILES.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data)
    run(tmp_path, "zip", "-r", "-s", "64k", *flags, "set.zip", "train")
    s3.put({path.name: path.read_bytes() for path in tmp_path.glob("set.*")})
    assert contents(feedfs.mount("--expand=merge")) == FILES
    del s3.objects["set.z03"]
    assert "split into 9 parts" in feedfs.refusal("ls", "s3://data", "--expand")


def test_every_part_counts_in_an_export_and_a_refresh(feedfs, s3, hub, tmp_path):
    parts = split(tmp_path, tar_of(FILES), "set.tar.", "-b", "200000")
    feedfs.env["HF_ENDPOINT"] = hub.url
    hub.commit(s3.put(parts))
    for source in ["hf://datasets/lab/pets", "s3://data"]:
        feedfs.create("v", source, "--expand=merge", "--force")
        feedfs.run("view", "export", "v", tmp_path / "v.export")
        point = feedfs.mount("--cache-size", "0", source=tmp_path / "v.export")
        check_files(point, FILES)
        hub.commit({"other": b""})
    s3.put(
        {"set.tar.ac": flipped(parts["set.tar.ac"], parts["set.tar.ac"].index(FILES["train/9/00059.bin"]))}
    )
    point = feedfs.mount("--cache-size", "0", source="view://v")
    assert errno_of((point / "train/9/00059.bin").read_bytes) == errno.ESTALE
    feedfs.run("view", "refresh", "v")
    assert (feedfs.mount(source="view://v") / "train/9/00059.bin").read_bytes() == flipped(
        FILES["train/9/00059.bin"], 0
    )
    del s3.objects["set.tar.ac"]
    assert "set.tar.aa to set.tar.ab: it is cut short" in feedfs.refusal("ls", "s3://data", "--expand")


@pytest.mark.parametrize("name", ["train.7z", "train.rar", "train.tar.ab", "a.zip.1"])
def test_what_is_not_expanded_is_named(feedfs, s3, name):
    s3.put({"a.zip": zip_of({"f": b""}), name: b"bytes"})
    result = feedfs.run("ls", "s3://data", "--expand")
    assert sorted(result.stdout.split()) == sorted(["a/f", name])
    assert f"not expanded: '{name}'" in result.stderr


@pytest.mark.parametrize(
    "flags",
    [["-Hgnu"], ["-Hgnu", "-z"], *(["-Hpax", f"--sparse-version={v}"] for v in ("0.0", "0.1", "1.0"))],
)
def test_sparse_members_have_their_holes(feedfs, s3, tmp_path, flags):
    generator = random.Random(0)
    shapes = {
        "hole": (MIB, []),
        "tail": (MIB + 4, [MIB]),
        "head": (MIB, [0]),
        "many": (10 * MIB, range(7, 9 * MIB, 300_000)),
    }
    for name, (size, offsets) in shapes.items():
        with open(tmp_path / name, "wb") as file:
            for offset in offsets:
                file.seek(offset)
                file.write(generator.randbytes(5000))
            file.truncate(size)
    (tmp_path / "plain").write_bytes(b"plain")
    (tmp_path / "inner.tar").write_bytes(tar_of({"zeros": bytes(100_000)}))
    expected = contents(tmp_path)
    s3.put({"a.tar": run(tmp_path, "tar", "-cS", "--hole-detection=raw", *flags, *expected)})
    assert len(s3.objects["a.tar"]) < MIB
    del expected["inner.tar"]
    assert contents(feedfs.mount("--expand=merge")) == expected | {"zeros": bytes(100_000)}


def test_what_stands_around_an_archive(feedfs, s3):
    short = tar_of({"0": b"x" * 512})[:2048]  # As Go and bsdtar end one.
    first, second = tar_of({"1": b"1"}), tar_of(FILES)
    s3.put(
        {
            "joined.tar": short + first + second,
            "zipped.tgz": gzip.compress(first) + gzip.compress(second),
            "line.tar.gz": gzip.compress(first) + b"\r\n",
            "wrapped.zip": b"#!/bin/sh\nexit\n" + zip_of({"1": b"1"}) + b"</html>\n",
        }
    )
    expected = {f"{name}/1": b"1" for name in ("joined", "zipped", "line", "wrapped")} | {
        "joined/0": b"x" * 512
    }
    expected |= {f"{name}/{path}": data for name in ("joined", "zipped") for path, data in FILES.items()}
    assert contents(feedfs.mount("--expand")) == expected


@pytest.mark.parametrize("sizes", [[5, 3 * GIB, 6, 3 * GIB, 7], [5, 9 * GIB, 6, 4 * GIB + 1, 7]])
def test_a_zip_of_over_4_gib_with_no_zip64_records(feedfs, tmp_path, sizes):
    directory = b""
    with open(tmp_path / "finder.zip", "wb") as file:
        for number, size in enumerate(sizes):
            data, low = b"%d" % number * size if size < 10 else b"", size % 2**32
            common = struct.pack("<5H3L2H", 20, 0, 0, 0, 33, zlib.crc32(data), low, low, 1, 0)
            directory += (
                b"PK\1\2\x15\0"
                + common
                + struct.pack("<3H2L", 0, 0, 0, 0, file.tell() % 2**32)
                + b"%d" % number
            )
            file.write(b"PK\3\4" + common + b"%d" % number + data)
            file.seek(size - len(data), 1)
        file.write(
            directory + b"PK\5\6" + struct.pack("<4H2LH", 0, 0, 5, 5, len(directory), file.tell() % 2**32, 0)
        )
    point = feedfs.mount("--expand", source=tmp_path / "finder.zip")
    assert [(point / name).stat().st_size for name in files_below(point)] == sizes
    assert [(point / name).read_bytes() for name in "024"] == [b"0" * 5, b"2" * 6, b"4" * 7]


def test_a_download_is_an_archive_by_the_name_that_its_server_gives(feedfs, serve):
    names = {
        "/1": 'filename="set.zip"',
        "/2": "filename=x.bin; filename*=UTF-8''../m%C3%A4r.zip",
        "/3": "filename=notes.docx",
    }
    data = zip_of({"f": b"1"})
    server = serve(
        lambda request: ranged(
            request, data, {"ETag": '"1"', "Content-Disposition": "attachment; " + names[request.path]}
        )
    )
    assert contents(feedfs.mount("--expand", source=f"{server.url}/1")) == {"f": b"1"}
    assert feedfs.ls(server.url + "/{1..3}", "--expand") == ["3", "mär/f", "set/f"]
    assert feedfs.ls(server.url + "/{1..3}") == ["1", "2", "3"]


def test_an_acl_that_cannot_be_parsed_is_no_damage(feedfs, s3):
    s3.put({"a.tar": tar_of({"odd": {"pax_headers": {"SCHILY.acl.access": "junk"}}, "next": b"1"})})
    assert contents(feedfs.mount("--expand=merge")) == {"odd": b"", "next": b"1"}
