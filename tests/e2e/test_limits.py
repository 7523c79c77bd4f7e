"""Inputs with no end, and machines that grant few threads, descriptors or addresses."""

import contextlib
import itertools
import os
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from helpers import eventually, make_files
from packing import tar_of
from web import Reply

GIB = 1 << 30


def refusal(feedfs, *arguments, memory=4 * GIB, **options):
    """Processor time is limited rather than measured, so that a busy machine changes nothing."""
    feedfs.prefix = ["prlimit", f"--as={memory}", "--cpu=20"]
    return feedfs.refusal("ls", *arguments, **options)


def test_a_wide_table_of_short_rows(feedfs, s3):
    s3.put({"a": b""})
    table = "file," + ",".join(f"c{i}" for i in range(1799)) + "\n" + "a,1\n" * 400_000
    assert "limit" in refusal(feedfs, "s3://data", "--labels", "-", input=table, memory=GIB)


def test_tables_that_multiply(feedfs, s3, tmp_path):
    s3.put({"a": b""})
    flags = []
    for name in "xyz":
        (tmp_path / name).write_text(f"file,{name}\n" + "".join(f"a,{i}\n" for i in range(1100)))
        flags += ["--labels", tmp_path / name]
    assert "limit" in refusal(feedfs, "s3://data", *flags)


@pytest.mark.parametrize("line", ["a,cat", '{"file": "a"}'])
def test_an_endless_table(feedfs, s3, line):
    s3.put({"a": b""})
    with subprocess.Popen(["yes", line], stdout=subprocess.PIPE) as endless:
        assert "limit" in refusal(feedfs, "s3://data", "--labels", "-", stdin=endless.stdout)


@pytest.mark.parametrize(
    "step", ["x", "hex(zeroblob(4000000))", "upper(hex(zeroblob(4000000 + length(x) % 2)))"]
)
def test_an_endless_query(feedfs, s3, step):
    s3.put(make_files(20, 1))
    where = (
        f"(WITH RECURSIVE r(x) AS (SELECT name UNION ALL SELECT {step} FROM r) SELECT count(x) FROM r) > 0"
    )
    assert "--where" in refusal(feedfs, "s3://data", "--where", where)


def test_links_that_multiply(feedfs, tmp_path):
    for level in range(31):
        (tmp_path / str(level)).mkdir()
        for name in "ab":
            (tmp_path / f"{level}/{name}").symlink_to(f"../{level + 1}")
    assert "links to folders" in refusal(feedfs, tmp_path / "0")


def test_many_links_to_one_folder_are_listed(feedfs, tmp_path):
    for folder in ("end", "common", *(f"set/{i}" for i in range(1100))):
        (tmp_path / folder).mkdir(parents=True)
        target = "../end" if folder == "common" else "../../common"
        (tmp_path / folder / "f").touch() if folder == "end" else (tmp_path / folder / "f").symlink_to(target)
    assert len(feedfs.ls(tmp_path / "set")) == 1100


def test_an_endless_export(feedfs):
    feedfs.prefix = ["prlimit", f"--as={4 * GIB}"]
    assert "limit of 1" in feedfs.fail("view", "import", "/dev/zero")


def test_an_endless_table_on_the_web(feedfs, s3):
    def send(listener):
        with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                connection.sendall(b"a,cat\n" * 100_000)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send, args=[listener], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/t.csv"
        assert "limit" in refusal(feedfs, "s3://data", "--labels", url)


def test_a_store_that_gives_empty_pages_for_ever(feedfs, s3):
    page = "<IsTruncated>true</IsTruncated><NextContinuationToken>{:08x}</NextContinuationToken>"
    page = f"<ListBucketResult>{page}</ListBucketResult>"
    tokens = itertools.count()
    s3.tamper = lambda request, reply: Reply(200, page.format(next(tokens)).encode())
    assert "pages" in refusal(feedfs, "s3://data")
    assert len(s3.requests) < 5000


def test_a_folder_that_vanishes_during_the_listing(feedfs, tmp_path):
    for i in range(200):
        (tmp_path / f"c{i}").mkdir()
        (tmp_path / f"c{i}/f").touch()
    done = threading.Event()

    def flicker():
        while not done.is_set():
            for change in (os.mkdir, os.rmdir):
                for i in range(50):
                    change(tmp_path / f"tmp{i}")

    (thread := threading.Thread(target=flicker)).start()
    try:
        assert {len(feedfs.ls(tmp_path)) for _ in range(30)} == {200}
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("gigabytes", [4, 32])
def test_little_address_space_is_enough(feedfs, s3, gigabytes):
    files = s3.put({"f": b"1", "a.tar": tar_of({"g": b"2"})})
    feedfs.prefix = ["prlimit", f"--as={gigabytes * GIB}"]
    point = feedfs.mount("--expand", "--where", "size > 0")
    assert [(point / path).read_bytes() for path in ("f", "a/g")] == [files["f"], b"2"]
    feedfs.unmount(point)
    assert (feedfs.mount("--offline") / "f").read_bytes() == files["f"]


def held_by(pid):
    return len(os.listdir(f"/proc/{pid}/fd")) + Path(f"/proc/{pid}/maps").read_text().count(".view")


def test_a_view_that_is_replaced_holds_nothing(feedfs, s3):
    s3.put({"f": b"1"})
    point = feedfs.mount()
    pid = feedfs.status(point)["pid"]
    counts = []
    for i in range(50):
        feedfs.create("v", "s3://data", "--layout", f"{{name}}{i}", "--force")
        assert (point / f".views/v/f{i}").read_bytes() == b"1"
        counts.append(held_by(pid) + len(os.listdir(f"/proc/{pid}/task")))
    eventually(lambda: held_by(pid) + len(os.listdir(f"/proc/{pid}/task")) < counts[0] + 10)


def test_more_views_than_descriptors(feedfs, s3):
    s3.put({"f": b"1"})
    feedfs.create("v", "s3://data")
    views = feedfs.home / ".local/share/feedfs/views"
    for i in range(600):
        (views / f"v{i}.view").write_bytes((views / "v.view").read_bytes())
    feedfs.prefix = ["prlimit", "--nofile=1024"]
    point = feedfs.mount()
    with open(point / ".views/v/f", "rb") as held:
        for _ in range(2):
            assert {(point / f".views/v{i}/f").read_bytes() for i in range(600)} == {b"1"}
        assert held.read() == b"1"
