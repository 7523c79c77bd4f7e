"""A mount shows what the tools that wrote an archive extract from it."""

import gzip
import io
import os
import random
import shutil
import struct
import subprocess
import tarfile
import zipfile
import zlib

import pytest
import zstandard
from helpers import MIB, check_files, contents, files_below, left_out
from packing import COMPRESSORS, entry, link, pack, prose, raw_zip, tar_of, zip_of

# How to write $a from the current folder, and how to extract it there.
UNTAR, UNZIP = 'tar -xf "$a"', 'unzip -q "$a"'
TOOLS = {
    "gnu.tar": ('tar -cf "$a" --format=gnu .', UNTAR),
    "oldgnu.tar": ('tar -cf "$a" --format=oldgnu -b1 .', UNTAR),
    "pax.tar": ('tar -cf "$a" --format=pax --pax-option=comment=hello .', UNTAR),
    "gzip.tgz": ('tar -czf "$a" .', UNTAR),
    "bzip2.tar.bz2": ('tar -cjf "$a" .', UNTAR),
    "zstd.tar.zst": ('tar --zstd -cf "$a" .', UNTAR),
    "pzstd.tar.zst": ('tar -c . | pzstd -q > "$a"', UNTAR),
    "xz.tar.xz": ('tar -c . | xz -0 > "$a"', UNTAR),
    "split.tar.gz": ('tar -c . | split -b 30000 --filter gzip > "$a"', UNTAR),
    "deflate.zip": ('zip -qry "$a" .', UNZIP),
    "stored.zip": ('zip -qry0 "$a" .', UNZIP),
    "bzip.zip": ('zip -qry -Z bzip2 "$a" .', UNZIP),
    "zip64.zip": ('zip -qry -fz "$a" .', UNZIP),
    "piped.zip": ('zip -qr - . | cat > "$a"', UNZIP),
}
# These cannot hold long names.
SHORT_TOOLS = {
    "v7.tar": ('tar -cf "$a" --format=v7 .', UNTAR),
    "ustar.tar": ('tar -cf "$a" --format=ustar .', UNTAR),
}
ODD_NAMES = ["a b", "é", "e\u0301", "日本", "-x", "a\\b", "100%", "q'\"", "x.y.z", os.fsdecode(b"caf\xe9")]


def grow_tree(root, seed, long_names):
    generator = random.Random(seed)
    folders, files = [root], []
    for number in range(60):
        names = ["f", generator.choice(ODD_NAMES), *(["n" * generator.randrange(90, 200)] * long_names)]
        path = generator.choice(folders[:8]) / f"{generator.choice(names)}{number}"
        kind = generator.random()
        if kind < 0.15:
            path.mkdir()
            folders.append(path)
        elif kind < 0.25 and files:
            path.hardlink_to(generator.choice(files))
        elif kind < 0.35 and files:
            path.symlink_to(os.path.relpath(generator.choice(files), path.parent))
        else:
            size = generator.choice([0, 1, 511, 512, 513, 4096, generator.randrange(200_000)])
            path.write_bytes(prose(size, number) if generator.random() < 0.5 else generator.randbytes(size))
            os.utime(path, (0, generator.randrange(400_000_000, 1_700_000_000)))
            files.append(path)


def times(root):
    return {path: int((root / path).stat().st_mtime) for path in files_below(root)}


@pytest.mark.parametrize("seed", range(4))
def test_random_trees_match_what_gnu_tar_and_info_zip_extract(feedfs, s3, tmp_path, seed):
    tools = TOOLS if seed % 2 else TOOLS | SHORT_TOOLS
    (tree := tmp_path / "tree").mkdir()
    grow_tree(tree, seed, long_names=seed % 2)
    for name, (write, extract) in tools.items():
        (extracted := tmp_path / name.partition(".")[0]).mkdir()
        environment = os.environ | {"a": str(tmp_path / name), "LC_ALL": "C.UTF-8"}
        subprocess.run(write, shell=True, check=True, cwd=tree, env=environment)
        subprocess.run(extract, shell=True, check=True, cwd=extracted, env=environment)
        s3.put({name: (tmp_path / name).read_bytes()})
    # With no cache, every read begins at a seek point.
    point = feedfs.mount("--expand", *(["--cache-size", "0"] if seed >= 2 else []))
    assert len(os.listdir(point)) == len(tools)
    for folder in os.listdir(point):
        assert contents(point / folder) == contents(tmp_path / folder) == contents(tree), folder
        assert times(point / folder) == times(tmp_path / folder), folder


@pytest.mark.parametrize("seed", range(2))
def test_random_trees_match_what_python_extracts(feedfs, s3, tmp_path, seed):
    (tree := tmp_path / "tree").mkdir()
    grow_tree(tree, seed, long_names=True)
    for kind in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        with tarfile.open(tmp_path / f"t{kind}.tar", "w", format=kind) as tar:
            tar.add(tree, ".")
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(tmp_path / f"z{method}.zip", "w", method) as archive:
            for path in files_below(tree):
                archive.write(tree / path, os.fsencode(path).decode(errors="replace"))
    for archive in tmp_path.glob("*.*"):
        shutil.unpack_archive(archive, tmp_path / "extracted" / archive.stem)
        s3.put({archive.name: archive.read_bytes()})
    assert contents(feedfs.mount("--expand")) == contents(tmp_path / "extracted")


def test_links_and_duplicates(feedfs, s3):
    members = [
        ("data/a", b"first"),
        ("early", link("data/a", tarfile.LNKTYPE)),
        ("./data//a", b"second"),
        ("late", link("./data/a", tarfile.LNKTYPE)),
        ("data/up", link("../late")),
        ("alias", link("data/")),
        ("through", link("alias/../alias/up")),
        ("data/loop", link("..")),
        ("ring", link("ring")),
        ("out", link("../b")),
        ("absolute", link("/etc/passwd")),
        ("lost", link("nothing", tarfile.LNKTYPE)),
        ("pipe", {"type": tarfile.FIFOTYPE}),
        ("empty", {"type": tarfile.DIRTYPE}),
        ("both", b"file"),
        ("both/x", b"x"),
    ]
    s3.put({"a.tar": tar_of(members), "b": b"outside"})
    point = feedfs.mount("--expand")
    second = dict.fromkeys(["data/a", "data/up", "alias/a", "alias/up", "late", "through"], b"second")
    assert contents(point / "a") == second | {"early": b"first", "both/x": b"x"}
    assert os.listdir(point / "a/empty") == []
    nowhere = ["absolute", "alias/loop", "data/loop", "lost", "out", "pipe", "ring"]
    assert left_out(feedfs, "--expand") == {f"a/{name}": "unreadable" for name in nowhere} | {
        "a/data/a": "duplicate",
        "a/both": "shadowed",
    }


@pytest.mark.parametrize("kind", ["tar", "zip"])
@pytest.mark.parametrize("how", ["folders", "merge"])
def test_no_name_escapes_its_folder(feedfs, s3, kind, how):
    s3.put(
        {f"in/a.{kind}": pack(kind, {"../x": b"1", "d/../../../y": b"2", "/etc/z": b"3", "n" * 2000: b"4"})}
    )
    assert feedfs.ls("s3://data", f"--expand={how}") == ["in/a/etc/z" if how == "folders" else "in/etc/z"]
    assert list(left_out(feedfs, f"--expand={how}").values()) == 3 * ["unspellable"]


def test_zip_names_from_windows(feedfs, s3):
    def unicode_path(old, new):
        field = b"\1" + struct.pack("<L", zlib.crc32(old)) + new.encode()
        return struct.pack("<2H", 0x7075, len(field)) + field

    entries = [
        entry("café░.txt".encode("cp437"), b"1"),
        entry("flagged é".encode(), b"2", flags=1 << 11),
        entry("unflagged é".encode(), b"3"),
        entry(b"dir\\sub\\file", b"4"),
        entry(b"dir\\empty\\", b""),
        entry(b"??", b"5", extra=unicode_path(b"??", "日本")),
        entry(b"renamed", b"6", extra=unicode_path(b"old", "stale")),
        entry(b"..\\evil", b"7"),
        entry(b"__MACOSX/._inner.zip", b"8"),
    ]
    s3.put({"a.ZIP": raw_zip(*entries)})
    names = ["café░.txt", "flagged é", "unflagged é", "dir/sub/file", "日本", "renamed"]
    assert contents(feedfs.mount("--expand=merge")) == {name: b"%d" % i for i, name in enumerate(names, 1)}


def test_zips_as_other_writers_leave_them(feedfs, s3):
    data = prose(9 * MIB)
    plain = zip_of({"f": b"plain"})
    comment = b"PK\5\6" + bytes(18)
    s3.put(
        {
            "zstd.zip": raw_zip(
                entry(b"large", data, method=93, packed=zstandard.compress(data)),
                entry(b"small", b"small", method=93, packed=zstandard.compress(b"small")),
            ),
            "stub.zip": b"#!/bin/sh\nexit\n" + plain,
            "comment.zip": plain[:-2] + struct.pack("<H", len(comment)) + comment,
            "padded.zip": plain + bytes(100),
            "none.zip": zip_of({}),
            "misnamed.tar": plain,
        }
    )
    point = feedfs.mount("--expand")
    expected = {f"{name}/f": b"plain" for name in ("stub", "comment", "padded", "misnamed")}
    assert contents(point) == expected | {"zstd/large": data, "zstd/small": b"small"}
    assert os.listdir(point / "none") == []


def test_a_zip_of_over_65535_members(feedfs, s3):
    files = {f"{i % 7}/{i}": b"%d" % i for i in range(66_000)}
    s3.put({"a.zip": zip_of(files, zipfile.ZIP_STORED)})
    point = feedfs.mount("--expand", source="s3://data/a.zip")
    assert files_below(point) == sorted(files)
    check_files(point, files, list(files)[-20:])


@pytest.mark.parametrize("kind", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_member_of_over_8_gib(feedfs, tmp_path, kind):
    (info := tarfile.TarInfo("huge")).size = (9 << 30) + 512
    with open(tmp_path / "a.tar", "wb") as file:
        file.write(info.tobuf(kind))
        file.seek(info.size - 3, io.SEEK_CUR)
        file.write(b"end" + tar_of({"after": b"after"}))
    point = feedfs.mount("--expand", source=tmp_path / "a.tar")
    with open(point / "huge", "rb") as file:
        assert file.seek(-5, io.SEEK_END) == info.size - 5
        assert file.read() == b"\0\0end"
    assert (point / "after").read_bytes() == b"after"


@pytest.mark.parametrize("cache", ["1G", "0"])
def test_every_kind_nested_in_every_kind(feedfs, s3, cache):
    kinds = ["tar", "tar.gz", "tar.zst", "zip", "stored.zip"]
    files = {"noise": random.Random(0).randbytes(600_000), "d/text": prose(900_000), "d/empty": b""}
    inner = {f"x/{i}.{kind}": pack(kind, files) for i, kind in enumerate(kinds)}
    s3.put({f"{i}.{kind}": pack(kind, inner) for i, kind in enumerate(kinds)})
    folders = ["0", "1", "2", "3", "4.stored"]
    expected = {f"{a}/x/{b}/{name}": data for a in folders for b in folders for name, data in files.items()}
    point = feedfs.mount("--expand", "--cache-size", cache)
    assert files_below(point) == sorted(expected)
    check_files(point, expected)


@pytest.mark.parametrize("kind", [*COMPRESSORS, "zip", "stored.zip"])
def test_large_members_are_read_from_anywhere(feedfs, s3, kind):
    generator = random.Random(kind)
    data = b"".join(prose(MIB // 2, i) + generator.randbytes(MIB // 16) + bytes(MIB) for i in range(7))
    s3.put({f"a.{kind}": pack(kind, {"first": b"1", "large": data, "last": b"2"})})
    point = feedfs.mount("--expand=merge", "--cache-size", "3M")
    with open(point / "large", "rb", buffering=0) as file:
        for offset in [len(data) - 10, *(generator.randrange(len(data)) for _ in range(4))]:
            assert os.pread(file.fileno(), 70_000, offset) == data[offset : offset + 70_000]
    assert contents(point) == {"first": b"1", "large": data, "last": b"2"}
    said = feedfs.run("ls", "s3://data", "--expand").stderr
    assert ("cannot be read from the middle" in said) == (kind not in ("tar", "tar.gz", "stored.zip"))


def test_where_members_land(feedfs, s3):
    one = tar_of({"m": b"1"})
    others = {"p/c/m": b"2", "p/model.pth.tar": b"pickle", "p/x.npz": zip_of({"a": b""})}
    s3.put({"p/a.tar": one, "p/b.tar": one, "p/b.tgz": gzip.compress(one), "p/c.tar": one} | others)
    assert feedfs.ls("s3://data", "--expand") == sorted(
        ["p/a/m", "p/b.tar/m", "p/b.tgz/m", "p/c.tar/m", *others]
    )
    assert feedfs.ls("--expand", "s3://data/p/a.tar") == ["m"]
    assert feedfs.ls("x=s3://data/p/a.tar", "y=s3://data/p/b.tgz", "--expand") == ["x/m", "y/m"]
    assert feedfs.ls("s3://data", "--expand=merge") == sorted(["p/m", *others])
    assert left_out(feedfs, "--expand=merge") == {"p/m": "duplicate"}
    s3.put({"p/d.tar": tar_of({"m": b"3"})})
    assert "p/c.tar and a member of p/d.tar would both be 'p/m'" in feedfs.fail(
        "ls", "s3://data", "--expand=merge"
    )
    assert "=folders or =merge" in feedfs.fail("ls", "s3://data", "--expand=flat", code=2)
    assert "finds no archive" in feedfs.run("ls", "s3://data/p/c/", "--expand").stderr
