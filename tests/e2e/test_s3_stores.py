"""What Amazon's kinds of bucket and host, and other S3 stores, need. boto3 is the judge where it can be."""

import base64
import errno
import gzip
import hashlib
import json
import os
import random
import re
import socket
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from fake_express import NAME
from fake_s3 import error
from helpers import (
    MIB,
    check_files,
    contents,
    errno_of,
    eventually,
    make_files,
    stored_and_shown,
    unavailable,
)
from tools import vendors_client
from web import Reply, WebServer, ranged

FILES = make_files(8, 100)
KEYS = {"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "s"}
ARN = "arn:aws:s3:eu-west-1:123456789012:accesspoint/pics"
LIST = """
import boto3, botocore, json, os, sys
for bucket, variables in json.loads(sys.argv[1]):
    os.environ.update(variables)
    try:
        boto3.Session().client("s3").list_objects_v2(Bucket=bucket)
    except botocore.exceptions.ProxyConnectionError:
        pass
    for name in variables:
        del os.environ[name]
"""


def first_requests(feedfs, server, cases, what):
    """For each bucket and its variables: `what` of the one request of feedfs, and of boto3."""
    ours = []
    for bucket, variables in cases:
        server.requests.clear()
        feedfs.attempt("ls", f"s3://{bucket}", "--retry-for", "0", env=variables)
        ours.append(what(server.requests[0]))
    server.requests.clear()
    vendors_client(feedfs, LIST, json.dumps(cases), env={"AWS_MAX_ATTEMPTS": "1"})
    return ours, [what(request) for request in server.requests]


def test_the_host_is_the_one_that_boto3_chooses(feedfs, serve):
    # What is meant for Amazon ends here.
    proxy = serve(lambda request: Reply(403))
    del feedfs.env["AWS_ENDPOINT_URL"]
    (feedfs.home / "token").write_text("token")
    (feedfs.home / ".aws").mkdir()
    (feedfs.home / ".aws/config").write_text(
        "[profile both]\nuse_fips_endpoint = true\nuse_dualstack_endpoint = true\n"
    )
    feedfs.env["https_proxy"] = proxy.url
    fips, dual = {"AWS_USE_FIPS_ENDPOINT": "true"}, {"AWS_USE_DUALSTACK_ENDPOINT": "true"}
    role = {
        "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/r",
        "AWS_WEB_IDENTITY_TOKEN_FILE": f"{feedfs.home}/token",
    }
    places = [
        ("data", "us-gov-west-1"),
        ("a.b", "eu-north-1"),
        (NAME, "us-west-2"),
        ("ap--apne1-az4--xa-s3", "ap-northeast-1"),
        (ARN, "us-west-2"),
    ]
    cases = [
        (bucket, KEYS | {"AWS_DEFAULT_REGION": region} | way)
        for bucket, region in places
        for way in ({}, fips, dual, {"AWS_PROFILE": "both"})
    ]
    cases += [
        ("data", KEYS | {"AWS_DEFAULT_REGION": region})
        for region in ("eusc-de-east-1", "us-iso-east-1", "eu-isoe-west-1")
    ]
    cases += [
        ("data", who | {"AWS_DEFAULT_REGION": "cn-north-1"} | way)
        for who in (KEYS, role)
        for way in ({}, dual)
    ]
    cases += [
        ("data", role | {"AWS_DEFAULT_REGION": region} | fips) for region in ("us-west-2", "us-gov-west-1")
    ]
    ours, theirs = first_requests(feedfs, proxy, cases, lambda request: request.target)
    assert ours == theirs
    assert len(set(ours)) == len(cases)


def test_the_identity_and_the_region_are_those_that_boto3_chooses(feedfs, s3):
    s3.put(FILES)
    (feedfs.home / ".aws/folder").mkdir(parents=True)
    feedfs.add_tool("keys", """echo '{"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "s"}'""")
    own = "aws_access_key_id = {}\naws_secret_access_key = s\n".format
    (feedfs.home / ".aws/credentials").write_text(
        f"[default]\n{own('DEFAULT')}[file]\n{own('FILE')}aws_security_token = old\n"
    )
    (feedfs.home / ".aws/config").write_text(
        f"[default]\nregion = eu-north-1\n[profile file]\ncredential_process = keys\n"
        f"[profile config]\n{own('CONFIG')}"
        f"[profile process]\n{own('LOSES')}credential_process = keys\nservices = my store\n"
        f"[services 'my store']\ns3 =\n  endpoint_url = {s3.url}\n"
    )
    cases = [
        {},
        {"AWS_DEFAULT_REGION": "sa-east-1"},
        {"AWS_DEFAULT_PROFILE": "config"},
        KEYS | {"AWS_SECURITY_TOKEN": "old"},
    ]
    cases += [{"AWS_PROFILE": "file"}, KEYS | {"AWS_PROFILE": "file"}, {"AWS_PROFILE": "process"}]
    cases += [{"AWS_CONFIG_FILE": f"{feedfs.home}/.aws/folder"}]
    url = feedfs.env.pop("AWS_ENDPOINT_URL")
    feedfs.env["https_proxy"] = "http://127.0.0.1:1"
    cases = [
        ("data", case if "process" in case.values() else case | {"AWS_ENDPOINT_URL": url}) for case in cases
    ]

    def identity(request):
        return *re.search(
            r"=(\w+)/\d+/([^/]+)", request.headers["authorization"]
        ).groups(), request.headers.get("x-amz-security-token")

    ours, theirs = first_requests(feedfs, s3, cases, identity)
    assert ours == theirs
    assert len(set(ours)) == len(cases)


READ = """
import boto3, sys
s3 = boto3.client("s3", region_name="us-west-2")
pages = s3.get_paginator("list_objects_v2").paginate(Bucket=sys.argv[1])
keys = [item["Key"] for page in pages for item in page["Contents"]]
print(*sorted(keys), s3.get_object(Bucket=sys.argv[1], Key=min(keys))["Body"].read().hex())
"""


def test_a_directory_bucket_renews_its_session_and_is_a_shared_cache(feedfs, s3, directory_bucket):
    files = directory_bucket.put(make_files(60, 100))
    directory_bucket.page_size = 11
    feedfs.env |= KEYS | {"AWS_ENDPOINT_URL": directory_bucket.url}
    assert vendors_client(feedfs, READ, NAME).split() == [*sorted(files), files[min(files)].hex()]
    point = feedfs.mount(source=f"s3://{NAME}")
    assert any(request.query.get("prefix") == "train/3/" for request in directory_bucket.requests)
    directory_bucket.expired = directory_bucket.sessions
    assert contents(point) == files
    assert directory_bucket.sessions == directory_bucket.expired + 1
    assert b"hunter2" not in stored_and_shown(feedfs, point)

    s3.put(FILES)
    point = feedfs.mount("--endpoint-url", s3.url, "--shared-cache", f"s3://{NAME}/tier")
    check_files(point, FILES)
    feedfs.unmount(point)
    assert any(key.startswith("tier/") for key in directory_bucket.objects)


def by_host(serve, s3, label, refusal):
    """libcurl resolves the names below localhost itself."""

    def answer(request):
        if request.headers["host"].partition(".")[0] != label:
            return refusal
        return s3.serve(replace(request, target="/data" + request.target))

    s3.put(FILES)
    return f"http://localhost:{serve(answer).server_port}"


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (400, "PathStyleRequestNotAllowed"),
        (403, "SecondLevelDomainForbidden"),
        (403, "VirtualHostDomainRequired"),
    ],
)
def test_a_store_that_refuses_paths_gets_the_bucket_in_its_host(feedfs, s3, serve, status, code):
    feedfs.create("v", "s3://data", "--endpoint-url", by_host(serve, s3, "data", error(status, code)))
    assert contents(feedfs.mount(source="view://v")) == FILES


def test_an_access_point(feedfs, s3, serve):
    feedfs.env |= KEYS | {"AWS_ENDPOINT_URL": by_host(serve, s3, "pics-123456789012", Reply(400))}
    feedfs.create("v", f"s3://{ARN}/train/{{0..7}}")
    assert contents(feedfs.mount(source="view://v")) == {path[6:]: data for path, data in FILES.items()}
    assert all("/eu-west-1/s3/" in request.headers["authorization"] for request in s3.requests)
    assert "in one region" in feedfs.fail("ls", "s3://arn:aws:s3::123456789012:accesspoint/a.mrap")


def test_a_missing_right_to_decrypt_is_not_blamed_on_others(feedfs, s3):
    s3.put(FILES)
    denial = error(
        403, "AccessDenied", "User: arn:aws:iam::1:user/a is not authorized to perform: kms:Decrypt"
    )
    s3.tamper = lambda request, reply: denial if request.key else reply
    said = feedfs.run("doctor", "s3://data", code=1, env=KEYS).stdout
    assert "kms:Decrypt" in said
    assert "s3:ListBucket" not in said


@pytest.mark.parametrize("code", ["ThrottlingException", "KMS.ThrottlingException", "RequestLimitExceeded"])
def test_throttling_passes_at_any_status(feedfs, s3, code):
    s3.put(FILES)
    s3.tamper = lambda request, reply: error(400, code) if request.key and len(s3.gets()) < 3 else reply
    check_files(feedfs.mount(), FILES)


def test_an_object_that_the_store_unpacks_is_read_as_stored_or_fails_at_once(feedfs, s3):
    plain = random.Random(0).randbytes(3 * MIB)
    files = s3.put(
        {"heeds": gzip.compress(plain), "small": gzip.compress(b"text"), "never": gzip.compress(plain[::-1])}
    )

    def unpack(request, reply):
        if not request.key or (request.key != "never" and request.headers["accept-encoding"] == "gzip"):
            assert "accept-encoding" not in request.headers["authorization"]
            return reply
        return Reply(
            200,
            gzip.decompress(files[request.key]),
            {"ETag": f"W/{s3.etags[request.key]}", "Content-Length": None},
        )

    s3.tamper = unpack
    point = feedfs.mount("--retry-for", "1h", env=KEYS)
    check_files(point, files, ["heeds", "small"])
    assert errno_of((point / "never").read_bytes) == errno.EIO
    eventually(lambda: "Content-Encoding" in feedfs.log(point))


@pytest.mark.parametrize(
    "sign",
    [{"ETag": "W/{}"}, {"Warning": "214 UploadServer gunzipped"}, {"X-Goog-Stored-Content-Encoding": "gzip"}],
)
def test_unpacking_is_noticed_even_if_the_size_stays(feedfs, s3, sign):
    plain = next(text for n in range(99) if len(gzip.compress(text := b"a" * n)) == n)
    files = s3.put({"caption": gzip.compress(plain)})

    def unpack(request, reply):
        if not request.key or request.headers["accept-encoding"] == "gzip":
            return reply
        etag = s3.etags[request.key]
        return Reply(200, plain, {"ETag": etag} | {name: value.format(etag) for name, value in sign.items()})

    s3.tamper = unpack
    assert contents(feedfs.mount()) == files


def test_a_store_whose_etags_are_always_weak(feedfs, s3):
    s3.put(FILES)
    s3.tamper = lambda request, reply: (
        replace(reply, headers=reply.headers | {"ETag": f"W/{s3.etags[request.key]}"})
        if request.key
        else reply
    )
    assert contents(feedfs.mount()) == FILES


def test_an_etag_alone_is_not_trusted_where_no_listing_can_show_it_to_be_shared(feedfs, s3):
    def gateway(request, reply):
        own = {"ETag": f'"{"5d41402a" * 4}"', "Last-Modified": f"Mon, 0{day} Jan 2024 00:00:00 GMT"}
        return Reply(200, s3.objects[request.key], own) if request.key else error(403, "AccessDenied")

    s3.tamper = gateway
    for day, data in [(1, b"old"), (2, b"new")]:  # noqa: B007
        s3.put({"a": data})
        assert contents(feedfs.mount(source="s3://data/a")) == {"a": data}


def test_a_redirect_to_a_cdn_is_followed_without_keys_and_only_for_the_listed_version(feedfs, s3, serve):
    files = s3.put({"a": random.Random(0).randbytes(3 * MIB), "b": b"old"})
    cdn = serve(lambda request: ranged(request, s3.objects[request.path[1:]], {"ETag": '"own"'}))
    s3.tamper = (
        lambda request, reply: Reply(302, headers={"Location": f"{cdn.url}/{request.key}"})
        if request.key
        else reply
    )
    point = feedfs.mount(env=KEYS)
    s3.put({"b": b"new"})
    assert (point / "a").read_bytes() == files["a"]
    assert errno_of((point / "b").read_bytes) == errno.ESTALE
    assert "ENV" not in repr(cdn.requests)


def test_a_store_with_only_the_first_way_to_list(feedfs, s3):
    files = s3.put(make_files(50, 1))
    s3.page_size = 7

    def list_by_marker(request, reply):
        page = s3.list_page(
            {"prefix": request.query.get("prefix", ""), "start-after": request.query.get("marker", "")}
        )
        return Reply(
            200, re.sub(rb"<NextContinuationToken>.*</NextContinuationToken>", b"<Marker/>", page.body)
        )

    s3.tamper = list_by_marker
    assert feedfs.ls("s3://data") == sorted(files)


def test_an_upload_has_a_checksum_if_the_bucket_wants_one(feedfs, s3):
    s3.put(FILES)
    feedfs.create("v", "s3://data")
    wants = error(400, "InvalidRequest", "Content-MD5 is required with Object Lock")
    s3.tamper = (
        lambda request, reply: wants
        if request.method == "PUT" and "content-md5" not in request.headers
        else reply
    )
    feedfs.run("view", "export", "v", "s3://data/v.feedfs")
    assert (
        base64.b64decode(s3.requests[-1].headers["content-md5"])
        == hashlib.md5(s3.objects["v.feedfs"]).digest()
    )


def test_one_silent_address_among_several_is_passed_over(feedfs, s3):
    if os.geteuid() != 0:
        unavailable("this test needs root, for an /etc/hosts of its own")
    s3.put(FILES)
    (feedfs.home / "hosts").write_text("127.0.0.2 store.test\n127.0.0.3 store.test\n")
    (feedfs.home / "host.conf").write_text("multi on\n")
    with ExitStack() as stack:
        # With its backlog full, it drops what arrives.
        silent = stack.enter_context(socket.create_server(("127.0.0.2", s3.server_port), backlog=0))
        stack.enter_context(socket.create_connection(silent.getsockname()))
        stack.enter_context(closing(WebServer(s3.serve, ("127.0.0.3", s3.server_port))))
        script = (
            'mount --bind "$HOME/hosts" /etc/hosts && "$0" ls s3://data --retry-for 2s --endpoint-url "$1"'
        )
        command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            script,
            feedfs.program,
            f"http://store.test:{s3.server_port}",
        ]
        result = feedfs.execute(command, {"RESOLV_HOST_CONF": str(feedfs.home / "host.conf")})
    assert result.stdout.split() == sorted(FILES), result.stderr
