"""Web servers, well-behaved or not, and lists of URLs."""

import base64
import errno
import gzip
import hashlib
import itertools
import os
import random
import time
from contextlib import closing

import pytest
from helpers import MIB, check_files, contents, errno_of, make_files
from servers import Tinyproxy
from web import Reply, ranged

FILES = {"a/1.bin": b"one", "b/2 2.bin": random.Random(0).randbytes(3 * MIB), "b/empty": b""}


def site(files):
    def answer(request):
        data = files.get(request.path.removeprefix("/set/"))
        return (
            Reply(404)
            if data is None
            else ranged(request, data, {"ETag": f'"{hashlib.md5(data).hexdigest()}"'})
        )

    return answer


def url_list(feedfs, text):
    path = feedfs.home / "the=urls.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return f"@{path}"


def list_of(feedfs, server, files=FILES, query=""):
    return url_list(feedfs, "".join(f"{server.url}/set/{name}{query}\n" for name in files))


def misbehave(habit, answer):
    def altered(request):
        if habit == "refuses HEAD" and request.method == "HEAD":
            return Reply(405)
        if habit == "redirects" and not request.query:
            return Reply(302, headers={"Location": request.target + "?moved=1"})
        if habit in ("ignores Range", "refuses HEAD", "no length", "chunked"):
            request.headers.pop("range", None)
        reply = answer(request)
        if habit == "no length":
            reply.headers["Content-Length"] = None
        if habit == "chunked":
            chunk = b"%x\r\n%b\r\n" % (len(reply.body), reply.body) if reply.body else b""
            reply.body = chunk + b"0\r\n\r\n"
            reply.headers |= {"Content-Length": None, "Transfer-Encoding": "chunked"}
        if habit == "no validator" or (habit == "parts have no validator" and reply.status == 206):
            reply.headers.pop("ETag", None)
        if habit == "weak ETag":
            reply.headers["ETag"] = 'W/"same"'
        return reply

    return altered


DOWNLOADED_WHOLE = ["no length", "chunked", "no validator", "parts have no validator", "weak ETag"]


@pytest.mark.parametrize("habit", ["ignores Range", "refuses HEAD", "redirects", *DOWNLOADED_WHOLE])
def test_servers_with_habits(feedfs, serve, habit):
    files = dict(FILES)
    server = serve(misbehave(habit, site(files)))
    point = feedfs.new_point()
    notice = feedfs.run("mount", list_of(feedfs, server), point).stderr
    assert ("downloaded whole" in notice) == (habit in DOWNLOADED_WHOLE)
    with open(point / "b/2 2.bin", "rb") as file:
        file.seek(-5, os.SEEK_END)
        assert file.read() == files["b/2 2.bin"][-5:]
    assert contents(point) == files
    assert sum("2%202" in request.target for request in server.requests) <= (
        12 if habit == "redirects" else 5
    )

    feedfs.create("before", list_of(feedfs, server))
    files["a/1.bin"] = b"two"
    assert contents(feedfs.mount(source=list_of(feedfs, server))) == files
    assert (
        errno_of((feedfs.mount("--cache-size", "0", source="view://before") / "a/1.bin").read_bytes)
        == errno.ESTALE
    )


def test_a_list_may_be_compressed(feedfs, serve):
    server = serve(site(FILES))
    lines = "".join(f"{server.url}/set/{name}\n" for name in FILES)
    (feedfs.home / "urls.gz").write_bytes(gzip.compress(lines.encode()))
    assert sorted(contents(feedfs.mount(source=f"@{feedfs.home}/urls.gz")).values()) == sorted(FILES.values())


def test_a_table_gives_paths_and_saves_requests(feedfs, serve):
    server = serve(site(FILES))
    rows = [
        f"{server.url}/set/{name},x/{i},{len(data)},{hashlib.md5(data).hexdigest()}\n"
        for i, (name, data) in enumerate(FILES.items())
    ]
    point = feedfs.mount(source="top=" + url_list(feedfs, "URL,Path,Size,ETag\n" + "".join(rows)))
    assert server.requests == []
    assert contents(point) == {f"top/x/{i}": data for i, data in enumerate(FILES.values())}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no URLs"),
        ("{0}/a/1.bin\n{0}/gone?sig=hunter2\n", "/set/gone: HTTP 404"),
        ("{0}/a/1.bin\nhunter2\n", "line 2 is no URL"),
        ("{0}/a/1.bin?id=1&sig=hunter2\n{0}/a/1.bin?id=2\n", "would both be '1.bin'"),
        ("url,size\n{0}/a/1.bin?sig=hunter2,4\n", "has 3 bytes, and the table says 4"),
        ("url,path\n{0}/a/1.bin,a\n,b\n", "row 2"),
        ("s3://bucket/key\n", "a bucket is a SOURCE of its own"),
    ],
)
def test_a_wrong_list_is_refused_without_its_secrets(feedfs, serve, text, words):
    message = feedfs.fail("ls", url_list(feedfs, text.format(serve(site(FILES)).url + "/set")))
    assert words in message and "hunter2" not in message


def test_presigned_urls(feedfs, plain_minio):
    plain_minio.s3.create_bucket(Bucket="signed")
    for key, data in FILES.items():
        plain_minio.s3.put_object(Bucket="signed", Key=f"set/{key}", Body=data)
    urls = [
        plain_minio.s3.generate_presigned_url("get_object", {"Bucket": "signed", "Key": f"set/{key}"})
        for key in FILES
    ]
    assert contents(feedfs.mount(source=url_list(feedfs, "\n".join(urls)))) == FILES
    assert contents(feedfs.mount(source=urls[0])) == {"1.bin": b"one"}


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_job_pauses_until_expired_urls_are_signed_anew(feedfs, serve, is_killed):
    valid = ["old"]

    def answer(request):
        if request.query["Signature"] in valid:
            return site(FILES)(request)
        list_of(feedfs, server, query="?Signature=new")
        return Reply(403)

    server = serve(answer)
    point = feedfs.mount(source=list_of(feedfs, server, query="?Signature=old"))
    valid[:] = ["new"]
    if is_killed:
        feedfs.kill(point)
    assert contents(point) == FILES


@pytest.mark.parametrize(("flags", "most"), [([], 8), (["--host-connections", "2"], 2)])
def test_few_connections_go_to_one_host(feedfs, serve, flags, most):
    files = make_files(100, 100)
    server = serve(lambda request: time.sleep(0.005) or site(files)(request))
    point = feedfs.mount(*flags, source="train=" + list_of(feedfs, server, files))
    check_files(point, files, readers=32)
    assert 1 < server.most_in_flight <= most


def test_headers_and_logins(feedfs, serve):
    wanted = {"Bearer t", "Basic " + base64.b64encode(b"me:p@ss").decode()}
    server = serve(
        lambda request: site(FILES)(request) if request.headers.get("authorization") in wanted else Reply(401)
    )
    url = f"{server.url}/set/a/1.bin"
    assert "--header" in feedfs.fail("ls", url)
    (feedfs.home / "headers").write_bytes("X-One: 1\r\nAuthorization: Bearer t\r\n".encode("utf-16"))
    for flags in (
        ["-H", "Authorization: Bearer t", "--header", "X-One: 1"],
        ["-H", f"@{feedfs.home}/headers"],
    ):
        assert contents(feedfs.mount(*flags, "--cache-size", "0", source=url)) == {"1.bin": b"one"}
        assert server.requests[-1].headers["x-one"] == "1"
    assert contents(feedfs.mount("--cache-size", "0", source=url.replace("//", "//me:p%40ss@"))) == {
        "1.bin": b"one"
    }
    assert "one line" in feedfs.fail("ls", url, "-H", "A: 1\r\nB: 2")
    assert "quotes" in feedfs.fail("ls", url, "-H", "Authorization:", "Bearer", "t")


def test_a_proxy(feedfs, serve, tmp_path):
    server = serve(site(FILES))
    url = f"{server.url}/set/a/1.bin"
    with closing(Tinyproxy(tmp_path, "hunter2")) as proxy:
        address = proxy.url.replace("//", "//user:hunter2@")
        for flags, env, proxied in [
            (["--proxy", address], {}, True),
            ([], {"http_proxy": address}, True),
            ([], {"http_proxy": address, "no_proxy": "127.0.0.1"}, False),
        ]:
            assert contents(feedfs.mount(*flags, "--cache-size", "0", source=url, env=env)) == {
                "1.bin": b"one"
            }
            assert ("via" in server.requests[-1].headers) == proxied
        assert "the proxy wants a login" in feedfs.fail("ls", url, "-x", proxy.url)


def test_certificate_authorities(feedfs, minio):
    minio.s3.create_bucket(Bucket="tls")
    minio.s3.put_object(Bucket="tls", Key="a", Body=b"a")
    url = minio.s3.generate_presigned_url("get_object", {"Bucket": "tls", "Key": "a"})
    if minio.url.startswith("https"):
        assert "--ca-bundle" in feedfs.fail("ls", url)
        assert feedfs.ls(url, "--cacert", minio.certificate) == ["a"]
    assert feedfs.ls(url, env={"CURL_CA_BUNDLE": str(minio.certificate)}) == ["a"]


def test_what_is_not_the_file_is_refused(feedfs, serve):
    page = serve(lambda request: Reply(200, b"<html>Log in</html>", {"Content-Type": "text/html"}))
    assert "a web page in place of the file" in feedfs.fail("ls", f"{page.url}/data.tar")
    circle = serve(lambda request: Reply(302, headers={"Location": request.target}))
    assert "in a circle" in feedfs.fail("ls", f"{circle.url}/data.tar")
    local = serve(lambda request: Reply(302, headers={"Location": f"file://{__file__}"}))
    assert "no HTTP URL" in feedfs.fail("ls", f"{local.url}/data.tar")


def test_a_circle_of_symbolic_links_ends(feedfs, file_server):
    server = file_server("nginx")
    server.put({"a": b"a"})
    (server.root / "again").symlink_to(".")
    assert "32 folders deep" in feedfs.fail("ls", server.url)


def test_a_file_written_a_moment_ago_is_not_confused_with_its_successor(feedfs, file_server):
    server = file_server("nginx")
    for data in (b"1", b"2"):
        (server.root / "a").write_bytes(data)
        assert contents(feedfs.mount(source=server.url)) == {"a": data}


def test_a_view_can_be_made_from_a_folder_of_a_mount(feedfs, serve):
    point = feedfs.mount(source=list_of(feedfs, serve(site(FILES))))
    feedfs.create("a", point / "a")
    assert "Nothing changed" in feedfs.run("view", "refresh", "a").stdout
    assert contents(point / ".views/a") == {"1.bin": b"one"}


def test_a_page_is_told_from_a_file_that_is_only_called_html(feedfs, serve):
    files = {"/a.pkl": b"<binary", "/b.html": b"<html>", "/c.pkl": b"\n<!DOCTYPE html>Log in"}
    server = serve(
        lambda request: ranged(request, files[request.path], {"ETag": '"1"', "Content-Type": "text/html"})
    )
    assert feedfs.ls(server.url + "/{a.pkl,b.html}") == ["a.pkl", "b.html"]
    assert "a web page in place of the file" in feedfs.fail("ls", server.url + "/c.pkl")


def test_a_query_that_signs_nothing_tells_files_apart(feedfs, serve):
    server = serve(lambda request: ranged(request, request.query["policy"].encode(), {"ETag": '"1"'}))
    point = feedfs.new_point()
    feedfs.run("mount", *(f"{name}={server.url}/f?policy={name}" for name in "ab"), point)
    assert contents(point) == {"a/f": b"a", "b/f": b"b"}


def test_an_index_with_an_encoded_slash_and_links_that_are_not_followed(feedfs, serve):
    page = b"<html>Index of <a href=a></a><a href=a?x></a><a href=b?download=1></a><a href=c/d></a></html>"
    replies = {"/x%2Fy/": Reply(200, page), "/x%2Fy/a": Reply(200, b"a", {"ETag": '"1"'})}
    server = serve(lambda request: replies[request.target])
    point = feedfs.new_point()
    assert "left out 2 links" in feedfs.run("mount", f"{server.url}/x%2Fy/", point).stderr
    assert contents(point) == {"a": b"a"}


@pytest.mark.parametrize("use", ["file", "table", "index"])
def test_a_reply_with_no_length_counts_once_a_second_agrees(feedfs, s3, serve, use):
    body = b'<a href="a">a</a><a href="b">b</a>' if use == "index" else b"file,label\na,catfish"
    cuts = [17 if use == "index" else 16]

    def answer(request):
        if request.path in ("/a", "/b"):
            return ranged(request, b"1", {"ETag": '"1"'})
        cut = cuts.pop() if cuts and request.method == "GET" else None
        return Reply(200, body, {"Content-Length": None, "Content-Type": "text/html"}, cut_after=cut)

    url = serve(answer).url
    s3.put({"a": b"1"})
    if use == "file":
        assert contents(feedfs.mount(source=f"{url}/t")) == {"t": body}
    elif use == "table":
        assert feedfs.ls("s3://data", "--labels", f"{url}/t", "--layout", "{label}/{name}") == ["catfish/a"]
    else:
        assert feedfs.ls(f"{url}/") == ["a", "b"]


def test_replies_with_no_length_that_never_agree_are_an_error(feedfs, serve):
    cuts = itertools.count(1)
    server = serve(lambda request: Reply(200, bytes(1000), {"Content-Length": None}, cut_after=next(cuts)))
    assert "length" in feedfs.fail("ls", f"{server.url}/t")


def test_a_placeholder_for_an_etag_gives_way_to_the_date(feedfs, serve):
    headers = {"ETag": f'"{"0" * 32}-1"'}
    files = {}
    server = serve(lambda request: ranged(request, files["a"], headers))
    for year, files["a"] in ((2022, b"old"), (2023, b"new")):
        headers["Last-Modified"] = f"Sat, 01 Jan {year} 00:00:00 GMT"
        assert contents(feedfs.mount(source=f"{server.url}/a")) == files
