"""Views at URLs, and the digest of a snapshot."""

import json
from contextlib import closing

import pytest
from fake_s3 import FakeS3, error
from helpers import ROOT, contents, files_below, make_files
from web import Reply, ranged

FILES = make_files(150, 100)


@pytest.fixture
def view(feedfs, s3):
    s3.put(FILES)
    feedfs.create("v", "s3://data/train", "--split", "a=1,b=1")
    return json.loads(feedfs.run("view", "show", "v", "--json").stdout)


@pytest.mark.parametrize("name", ["views/v.feedfs", "v"])
def test_an_export_in_another_store_mounts_with_no_listing(feedfs, s3, view, name):
    with closing(FakeS3()) as other:
        url, flags = f"s3://data/{name}", ["--endpoint-url", other.url]
        assert view["digest"] in feedfs.run("view", "export", "v", url, *flags).stderr
        expected = contents(feedfs.mount(source="view://v"))
        s3.put({"train/late": b"1"})
        s3.requests.clear()
        elsewhere = ["--data-dir", feedfs.home / "none", "--cache-dir", feedfs.home / "other"]
        point = feedfs.mount(*flags, *elsewhere, source=url)
        assert contents(point) == expected
        assert feedfs.status(point)["digest"] == view["digest"]
        assert view["digest"] in feedfs.run("status", point).stdout
        assert all(request.key for request in s3.requests + (other.requests if name != "v" else []))

        feedfs.create("stacked", url, *flags, "--where", "label = 'a'")
        feedfs.create("live", point / "a")
        for each in ("stacked", "live"):
            assert "Nothing changed" in feedfs.run("view", "refresh", each).stdout
        assert contents(feedfs.mount(source="view://live")) == contents(point / "a")
        feedfs.run("view", "import", url, "copy", *flags)
        assert feedfs.ls("view://copy") == sorted(expected)


def test_a_local_export_and_a_folder_in_it_are_sources(feedfs, s3, view, tmp_path):
    feedfs.run("view", "export", "v", tmp_path / "v.feedfs")
    assert feedfs.ls(tmp_path / "v.feedfs/b") == feedfs.ls("view://v/b")
    assert "nothing at" in feedfs.fail("ls", tmp_path / "v.feedfs/c")
    s3.put(
        {
            "cut.feedfs": (tmp_path / "v.feedfs").read_bytes()[:-1],
            "other.feedfs": b"x",
            "folder.feedfs/a": b"",
        }
    )
    assert "damaged or cut short" in feedfs.fail("ls", "s3://data/cut.feedfs")
    assert feedfs.ls("s3://data/other.feedfs") == ["other.feedfs"]
    assert feedfs.ls("s3://data/folder.feedfs") == ["a"]


def test_an_export_replaces_only_an_export(feedfs, s3, view):
    assert "--force" in feedfs.fail("view", "export", "v", "s3://data/train/0/00000.bin")
    assert s3.objects == FILES
    for _ in range(2):
        assert "only be imported" in feedfs.run("view", "export", "v", "s3://data/v.bin").stderr
    assert "add the file's name" in feedfs.fail("view", "export", "v", "s3://data/")
    assert "signed URL" in feedfs.fail("view", "export", "v", "gs://data/v.feedfs")


def test_a_web_server_takes_and_gives_an_export(feedfs, view, serve):
    stored = []

    def answer(request):
        if request.method != "PUT":
            return ranged(request, stored[-1], {"ETag": '"1"'})
        assert request.query == {"sig": "hunter2"}
        if stored and request.headers.get("if-none-match") == "*":
            return Reply(412)
        stored.append(request.body)
        return Reply(201)

    url = serve(answer).url + "/v.feedfs?sig=hunter2"
    assert "hunter2" not in feedfs.run("view", "export", "v", url).stderr
    assert "--force" in feedfs.fail("view", "export", "v", url)
    feedfs.run("view", "export", "v", url, "--force")
    point = feedfs.mount(source=url)
    assert files_below(point) == feedfs.ls("view://v")
    assert "hunter2" not in json.dumps(feedfs.status(point))


def test_a_header_for_an_export_reaches_no_other_host(feedfs, serve, tmp_path):
    other = serve(lambda request: ranged(request, b"data", {"ETag": '"1"'}))
    feedfs.create("v", other.url + "/a.bin")
    feedfs.run("view", "export", "v", tmp_path / "v")
    home = serve(lambda request: ranged(request, (tmp_path / "v").read_bytes(), {"ETag": '"1"'}))
    url = home.url + "/v.feedfs"
    header = ["-H", "X-Token: hunter2"]
    assert "--header-host" in feedfs.refusal("mount", url, feedfs.new_point(), *header)
    point = feedfs.mount(*header, "--header-host", home.host, "--cache-size", "0", source=url)
    assert contents(point) == {"a.bin": b"data"}
    assert "hunter2" in repr(home.requests) and "hunter2" not in repr(other.requests)


def test_a_fault_does_not_make_an_export_one_file(feedfs, s3, view):
    feedfs.run("view", "export", "v", "s3://data/v")
    s3.tamper = lambda request, reply: error(500, "InternalError") if request.key else reply
    assert "HTTP 500" in feedfs.fail("ls", "s3://data/v", "--retry-for", "0")


def test_the_digest_follows_paths_and_versions_and_nothing_else(feedfs, s3, view):
    def digest(*flags):
        return feedfs.status(feedfs.mount(*flags))["digest"]

    with closing(FakeS3()) as replica:
        replica.put(FILES)
        first = digest()
        assert first == digest("--where", "size > 0") == digest("--endpoint-url", replica.url)
    renamed = digest("--layout", "x/{path}")
    s3.put({"train/0/00000.bin": bytes(100)})
    assert len({first, renamed, digest()}) == 3
    (feedfs.points[0] / ".views/v").stat()
    assert feedfs.status(feedfs.points[0])["views"] == [{"name": "v", "digest": view["digest"]}]
    feedfs.run("view", "import", ROOT / "tests/fixtures/hard-2.export", "old")
    assert "6ccd6f42c6b4e26af53a1d306271feb9" in feedfs.run("view", "show", "old").stdout
