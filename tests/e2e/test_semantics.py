"""What docs/semantics.md promises of a mount, when nothing goes wrong."""

import errno
import json
import mmap
import os
import random
import stat
import subprocess
import sys

from helpers import MIB, check_files, errno_of, files_below, make_files

ODD_KEYS = [
    "a b+c%20&=?#.txt",
    "é/猫.jpg",
    "line\nbreak",
    "esc\x1b[31m",
    " ",
    "back\\slash",
    "-rf",
    "x" * 1024,
    "/".join(["deep"] * 200),
]


def test_the_tree_has_the_objects_names_sizes_and_bytes(feedfs, s3):
    sizes = [0, 1, 4095, 4096, 4097, 65536, 65537, MIB, 4 * MIB, 4 * MIB + 1, 9 * MIB + 3]
    files = {f"sizes/{size}": random.Random(size).randbytes(size) for size in sizes}
    files = s3.put(files | {key: key.encode() for key in ODD_KEYS})
    s3.page_size = 3
    point = feedfs.mount()
    assert files_below(point) == sorted(files)
    assert {path: (point / path).stat().st_size for path in files} == {
        path: len(files[path]) for path in files
    }
    check_files(point, files)
    info = (point / "sizes/1").stat()
    assert (stat.filemode(info.st_mode), info.st_mtime, info.st_uid) == (
        "-rw-r--r--",
        1704067200,
        os.getuid(),
    )
    assert errno_of((point / "absent").stat) == errno.ENOENT
    assert errno_of((point / "sizes/1/x").stat) == errno.ENOTDIR


def test_a_prefix_is_a_folder_or_one_object(feedfs, s3):
    s3.put(
        {
            "train/a": b"1",
            "train-old/b": b"2",
            "train.csv": b"3",
            "deep/one.tar": b"4",
            "deep/one.tar.md5": b"5",
        }
    )
    assert files_below(feedfs.mount(source="s3://data/train")) == ["a"]
    assert files_below(feedfs.mount(source="s3://data/train/")) == ["a"]
    point = feedfs.mount(source="s3://data/deep/one.tar")
    assert files_below(point) == ["one.tar"]
    assert (point / "one.tar").read_bytes() == b"4"


def test_a_large_folder_is_listed_whole_and_in_order_by_readers_at_once(feedfs, s3):
    names = sorted(s3.put({f"{i:x}" * (1 + i % 9) + f".{i}": b"" for i in range(5000)}))
    point = feedfs.mount()
    with os.scandir(point) as first, os.scandir(point) as second:
        pairs = [(a.name, b.name) for a, b in zip(first, second, strict=True)]
    assert pairs == [(name, name) for name in names]
    assert os.listdir(point) == names


def test_browsing_is_free(feedfs, s3):
    files = s3.put(make_files(300, 1000))
    point = feedfs.mount()
    asked = len(s3.requests)
    for command in (["find"], ["ls", "-lR"], ["du", "-s"], ["stat", "-f"]):
        subprocess.run([*command, point], check=True, capture_output=True, timeout=60)
    for path in files:
        (point / path).open("rb").close()
    assert len(s3.requests) == asked
    check_files(point, files, sorted(files)[:20])
    assert sorted(request.key for request in s3.gets()) == sorted(files)[:20]


def test_the_kernel_serves_a_second_read_by_itself(feedfs, s3):
    files = s3.put(make_files(10, 50_000))
    point = feedfs.mount()
    counts = []
    # The kernel may drop pages whenever it likes, but hardly after every pass.
    for _ in range(5):
        check_files(point, files)
        counts.append(feedfs.status(point)["reads"]["count"])
    assert len(set(counts)) < len(counts)


def test_mapped_direct_and_positioned_reads(feedfs, s3):
    data = s3.put({"blob": random.Random(0).randbytes(20 * MIB + 123)})["blob"]
    generator = random.Random(1)
    for flags in (0, os.O_DIRECT):
        fd = os.open(feedfs.mount("--cache-size", "0") / "blob", os.O_RDONLY | flags)
        for offset in [len(data) - 1, len(data), len(data) + 5000, *generator.sample(range(len(data)), 20)]:
            size = generator.randrange(1, 2 * MIB)
            assert os.pread(fd, size, offset) == data[offset : offset + size]
        os.close(fd)
    # In a process of its own, since a page fault would keep the interpreter from the server's threads.
    script = "import mmap, sys; sys.stdout.buffer.write(mmap.mmap(0, 0, int(sys.argv[1]), mmap.PROT_READ)[:])"
    for sharing in (mmap.MAP_SHARED, mmap.MAP_PRIVATE):
        with open(feedfs.mount("--cache-size", "0") / "blob", "rb") as file:
            command = [sys.executable, "-c", script, str(sharing)]
            assert subprocess.run(command, stdin=file, capture_output=True, timeout=60).stdout == data


def test_every_change_is_refused(feedfs, s3):
    s3.put({"dir/file": b"1"})
    point = feedfs.mount("-o", "rw")
    file = point / "dir/file"
    for change in (
        lambda: file.open("r+b"),
        lambda: (point / "new").touch(),
        lambda: (point / "new").mkdir(),
        lambda: (point / "new").symlink_to("dir"),
        lambda: file.rename(point / "new"),
        lambda: file.chmod(0o600),
        lambda: os.truncate(file, 0),
        lambda: os.utime(file),
        file.unlink,
        file.parent.rmdir,
    ):
        assert errno_of(change) == errno.EROFS


def test_inode_numbers_are_distinct_and_survive_a_new_listing(feedfs, s3):
    def inodes(point):
        assert all(entry.inode() == entry.stat().st_ino for entry in os.scandir(point / "train"))
        return {path.relative_to(point): path.stat().st_ino for path in point.rglob("*")}

    s3.put(make_files(50, 1))
    before = inodes(feedfs.mount())
    assert len(set(before.values())) == len(before)
    s3.put({"a-new-file": b""})
    assert before.items() < inodes(feedfs.mount()).items()


def test_what_is_left_out_is_counted_and_named(feedfs, s3):
    left_out = {
        "junk": ["__MACOSX/a/x.jpg", "a/.DS_Store", "a/._x.jpg"],
        "unspellable": ["/rooted", "a/../up", "a//twice", "full/"],
        "shadowed": ["a"],
        "unreadable": [],
        "no_value": [],
        "damaged": [],
        "duplicate": [],
        "no_bytes": [],
    }
    s3.put({key: b"1" for keys in left_out.values() for key in keys} | {"a/x.jpg": b"1", "empty/": b""})
    point = feedfs.new_point()
    assert "left out 3 objects" in feedfs.run("mount", "s3://data", point).stderr
    assert (os.listdir(point), files_below(point)) == (["a", "empty"], ["a/x.jpg"])
    expected = {reason: {"count": len(keys), "examples": keys} for reason, keys in left_out.items()}
    assert feedfs.status(point)["left_out"] == expected
    assert "a//twice" in feedfs.run("status", point).stdout
    listed = map(json.loads, feedfs.run("ls", "s3://data", "--left-out", "--json").stdout.splitlines())
    assert [(item["reason"], item["path"]) for item in listed] == [
        (r, key) for r in left_out for key in left_out[r]
    ]
    assert files_below(feedfs.mount("--keep-junk")) == sorted([*left_out["junk"], "a/x.jpg"])


def test_a_local_folder_is_mounted_and_cached(feedfs):
    source = feedfs.home / "slow, disk"
    files = make_files(200, 3000) | {
        "big": random.Random(0).randbytes(9 * MIB),
        os.fsdecode(b"caf\xe9"): b"1",
    }
    for path, data in files.items():
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        (source / path).write_bytes(data)
    point = feedfs.mount(source="slow, disk", cwd=feedfs.home)
    assert files_below(point) == sorted(files)
    assert (point / "big").stat().st_mtime_ns == (source / "big").stat().st_mtime_ns
    check_files(point, files)
    feedfs.unmount(point)
    source.rename(feedfs.home / "gone")
    check_files(feedfs.mount("--offline", source=source), files)
