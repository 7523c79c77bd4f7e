"""Rows, credentials and headers go only where they are meant to, and nothing of the user's is overwritten."""

from contextlib import closing

import pytest
from fake_s3 import FakeS3
from helpers import contents, unpacked
from web import ranged

KEYS = {"AWS_ACCESS_KEY_ID": "KEYID", "AWS_SECRET_ACCESS_KEY": "SECRET", "AWS_SESSION_TOKEN": "hunter2"}
HEADER = ["-H", "Authorization: Bearer hunter2"]
TABLE = """file,consent,label,patient
a.jpg,yes,cat,Anybody
b.jpg,yes,dog,Everybody
c.jpg,no,rarebird,Somebody
gone.jpg,no,cat,Nobody
"""


@pytest.mark.parametrize("table", ["file", "pipe", "stacked"])
def test_an_export_holds_only_the_rows_of_its_files(feedfs, s3, tmp_path, table):
    s3.put({f"{name}.jpg": name.encode() for name in "abc"})
    (tmp_path / "t.csv").write_text(TABLE)
    source = ["s3://data", "--labels", "-" if table == "pipe" else tmp_path / "t.csv"]
    if table == "stacked":
        feedfs.create("all", *source)
        source = ["view://all"]
    feedfs.create("v", *source, "--where", "consent = 'yes'", input=TABLE)
    feedfs.run("view", "export", "v", tmp_path / "v.feedfs")
    held = unpacked((tmp_path / "v.feedfs").read_bytes())
    assert b"Anybody" in held
    assert [word for word in (b"Somebody", b"Nobody", b"rarebird", b"c.jpg", b"gone") if word in held] == []

    (tmp_path / "t.csv").unlink()
    feedfs.run("view", "import", tmp_path / "v.feedfs", "copy")
    assert feedfs.ls("view://copy", "--layout", "{label}/{patient}") == ["cat/Anybody", "dog/Everybody"]


@pytest.mark.parametrize("way", ["source", "import", "stacked"])
def test_no_credentials_go_to_an_endpoint_that_only_an_export_names(feedfs, s3, tmp_path, way):
    with closing(FakeS3()) as other:
        files = other.put({"f": b"1"})
        feedfs.create("theirs", "s3://data", "--endpoint-url", other.url)
        feedfs.run("view", "export", "theirs", source := tmp_path / "v.feedfs")
        feedfs.env |= KEYS
        if way != "source":
            feedfs.run("view", *(["import", source, "v"] if way == "import" else ["create", "v", source]))
            feedfs.run("view", "refresh", "v")
            source = "view://v"
        assert contents(feedfs.mount("--cache-size", "0", source=source)) == files
        assert "hunter2" not in repr(other.requests) and "KEYID" not in repr(other.requests)

        contents(feedfs.mount("--cache-size", "0", source=source, env={"AWS_ENDPOINT_URL": other.url}))
        assert other.gets()[-1].headers["x-amz-security-token"] == "hunter2"


def test_a_header_goes_to_one_host(feedfs, serve, tmp_path):
    def server(data):
        return serve(lambda request: ranged(request, data, {"ETag": '"1"'}))

    data, labels = server(b"data"), server(b"file,label\na.jpg,cat\n")
    (tmp_path / "urls").write_text(f"{data.url}/a.jpg\n{labels.url}/b.jpg\n")
    listed = f"@{tmp_path / 'urls'}"
    for sources in ([listed], [f"{data.url}/a.jpg", f"{labels.url}/b.jpg"]):
        assert "--header-host" in feedfs.fail("ls", *sources, *HEADER)
    assert data.requests == labels.requests == []
    contents(feedfs.mount(*HEADER, "--labels", f"{labels.url}/t.csv", source=f"{data.url}/a.jpg"))
    contents(feedfs.mount(*HEADER, "--header-host", data.host, source=listed))
    assert {request.headers.get("authorization") for request in data.requests} == {"Bearer hunter2"}
    assert {request.headers.get("authorization") for request in labels.requests} == {None}


def test_a_page_replaces_only_a_page(feedfs, s3, tmp_path):
    s3.put({"f": b"1"})
    feedfs.create("v", "s3://data")
    (tmp_path / "notes.html").write_text("<p>Mine</p>")
    for path in (tmp_path / "notes.html", feedfs.home / ".local/share/feedfs/views/v.view"):
        before = path.read_bytes()
        assert "--force" in feedfs.fail("view", "show", "v", "--html", path)
        assert path.read_bytes() == before
    for _ in range(2):
        feedfs.run("view", "show", "v", "--html", tmp_path / "v.html")


@pytest.mark.parametrize("through_link", [False, True])
def test_a_cache_inside_a_source_is_refused(feedfs, tmp_path, through_link):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/f").touch()
    cache = tmp_path / "set/cache"
    if through_link:
        (tmp_path / "elsewhere").mkdir()
        (tmp_path / "set/link").symlink_to(tmp_path / "elsewhere")
        cache = tmp_path / "elsewhere/cache"
    for command in (["ls", tmp_path / "set"], ["mount", tmp_path / "set", feedfs.new_point()]):
        assert "--cache-dir" in feedfs.fail(*command, "--cache-dir", cache)
    assert through_link or not cache.exists()


@pytest.mark.parametrize("way", ["export", "mount"])
def test_a_header_for_an_exports_or_a_mounts_data_does_not_go_to_a_table(feedfs, serve, tmp_path, way):
    data = serve(lambda request: ranged(request, b"data", {"ETag": '"1"'}))
    labels = serve(lambda request: ranged(request, b"file,label\na.jpg,cat\n", {"ETag": '"1"'}))
    feedfs.create("v", f"{data.url}/a.jpg")
    feedfs.run("view", "export", "v", tmp_path / "v.feedfs")
    source = tmp_path / "v.feedfs" if way == "export" else feedfs.mount(source="view://v")
    point = feedfs.mount(*HEADER, "--labels", f"{labels.url}/t.csv", "--cache-size", "0", source=source)
    assert contents(point) == {"a.jpg": b"data"}
    assert "hunter2" in repr(data.requests) and "hunter2" not in repr(labels.requests)
