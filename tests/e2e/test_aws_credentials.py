"""Amazon's credential chain, against mocks on loopback."""

import errno
import hashlib
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from fake_s3 import error
from helpers import check_files, errno_of, eventually, make_files, stored_and_shown
from tools import vendors_client
from web import Reply, json_reply

FILES = make_files(8, 100)
ROLE = "arn:aws:iam::123456789012:role/reader"


def iso(seconds_from_now):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_from_now))


def check_signature(request, url, secret):
    """botocore is the judge."""
    key, region, service, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(.+)/\d+/(.+)/(.+)/aws4_request, SignedHeaders=(.+), Signature=(.+)",
        request.headers["authorization"],
    ).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    assert headers.get("x-amz-content-sha256") in (None, hashlib.sha256(request.body).hexdigest())
    sent = AWSRequest(request.method, url + request.target, headers, request.body)
    sent.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key, secret), service, region)
    assert (service, signature) == (
        "sts",
        signer.signature(signer.string_to_sign(sent, signer.canonical_request(sent)), sent),
    )


class Amazon:
    """Every service that hands out keys, and a bucket that takes only those."""

    def __init__(self, serve, s3):
        self.server = serve(self.answer)
        self.url = self.server.url
        self.issued = 0
        self.revoked = 0  # Those up to this number have expired.
        self.life = 3600
        self.down = False
        self.used = []
        self.imds_token = "hunter2-imds"
        s3.put(FILES)
        s3.tamper = self.guard

    def guard(self, request, reply):
        number = int(request.headers.get("x-amz-security-token", "-0").rpartition("-")[2])
        if f"Credential=KEY{number}/" not in request.headers.get("authorization", ""):
            return error(403, "AccessDenied")
        self.used.append(number)
        return reply if number > self.revoked else error(400, "ExpiredToken")

    def issue(self, token_name="SessionToken"):
        self.issued += 1
        keys = {
            "AccessKeyId": f"KEY{self.issued}",
            "SecretAccessKey": "hunter2",
            "Expiration": iso(self.life),
        }
        return keys | {token_name: f"hunter2-{self.issued}"}

    def answer(self, request):
        if self.down:
            return Reply(500)
        if request.path == "/":
            return self.sts(request)
        if request.path.startswith("/latest/"):
            return self.instance(request)
        if request.path == "/container":
            assert request.headers["authorization"] == "hunter2-pod"
            return json_reply(self.issue("Token"))
        if request.path == "/process":
            return json_reply(self.issue() | {"Version": 1})
        if request.path == "/token":
            assert json.loads(request.body) == {
                "grantType": "refresh_token",
                "clientId": "c",
                "clientSecret": "s",
                "refreshToken": "r1",
            }
            return json_reply({"accessToken": "hunter2-sso", "expiresIn": 3600, "refreshToken": "r2"})
        assert (request.path, request.query) == (
            "/federation/credentials",
            {"account_id": "1", "role_name": "reader"},
        )
        assert request.headers["x-amz-sso_bearer_token"] == "hunter2-sso"
        keys = {name[0].lower() + name[1:]: value for name, value in self.issue().items()}
        return json_reply({"roleCredentials": keys | {"expiration": int(time.time() + self.life) * 1000}})

    def sts(self, request):
        form = request.form
        if form["RoleArn"] != ROLE:
            return Reply(
                403,
                b"<ErrorResponse><Error><Code>AccessDenied</Code>"
                b"<Message>No role</Message></Error></ErrorResponse>",
            )
        if form["Action"] == "AssumeRole":
            check_signature(request, self.url, "hunter2-base")
            assert form["ExternalId"] == "outside"
        else:
            assert form["WebIdentityToken"] == "hunter2-pod"
        keys = "".join(f"<{name}>{value}</{name}>" for name, value in self.issue().items())
        return Reply(
            200,
            "<{0}Response><{0}Result><Credentials>{1}</Credentials></{0}Result></{0}Response>".format(
                form["Action"], keys
            ).encode(),
        )

    def instance(self, request):
        if request.path == "/latest/api/token":
            assert request.method == "PUT" and int(request.headers["x-aws-ec2-metadata-token-ttl-seconds"])
            return Reply(200, b"hunter2-imds")
        if request.headers.get("x-aws-ec2-metadata-token") != self.imds_token:
            return Reply(401)
        if request.path == "/latest/meta-data/placement/region":
            return Reply(200, b"us-west-2")
        role = request.path.removeprefix("/latest/meta-data/iam/security-credentials/")
        return json_reply(self.issue("Token")) if role == "reader" else Reply(200, b"reader")


@pytest.fixture
def amazon(serve, s3):
    return Amazon(serve, s3)


def set_up(feedfs, amazon, way):
    folder = feedfs.home / ".aws"
    (folder / "sso/cache").mkdir(parents=True)
    token = folder / "token"
    token.write_text("hunter2-pod\n")
    session = {
        "accessToken": "old",
        "expiresAt": iso(-5),
        "clientId": "c",
        "clientSecret": "s",
        "refreshToken": "r1",
        "registrationExpiresAt": iso(3600),
    }
    (folder / f"sso/cache/{hashlib.sha1(b'lab').hexdigest()}.json").write_text(json.dumps(session))
    fetch = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
    profile, env = {
        "role": (f"role_arn = {ROLE}\nsource_profile = base\nexternal_id = outside", {}),
        "web identity": ("", {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": str(token)}),
        "web identity profile": (f"role_arn = {ROLE}\nweb_identity_token_file = {token}", {}),
        "process": (f'credential_process = /usr/bin/python3 -c "{fetch}" {amazon.url}/process', {}),
        "sso": ("sso_session = lab\nsso_account_id = 1\nsso_role_name = reader", {}),
        "container": (
            "",
            {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{amazon.url}/container",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(token),
            },
        ),
        "instance": (
            "",
            {"AWS_EC2_METADATA_SERVICE_ENDPOINT": amazon.url, "AWS_EC2_METADATA_DISABLED": "false"},
        ),
    }[way]
    (folder / "config").write_text(
        f"[default]\n{profile}\n[sso-session lab]\nsso_region = eu-west-1\nsso_start_url = https://lab.invalid\n"
        "[profile base]\naws_access_key_id = BASE\naws_secret_access_key = hunter2-base\n"
    )
    feedfs.env |= env | {f"AWS_ENDPOINT_URL_{service}": amazon.url for service in ("STS", "SSO", "SSO_OIDC")}


@pytest.mark.parametrize(
    "way", ["role", "web identity", "web identity profile", "process", "sso", "container", "instance"]
)
def test_keys_are_fetched_once_and_again_when_the_store_says_they_expired(feedfs, amazon, way):
    set_up(feedfs, amazon, way)
    point = feedfs.mount()
    # The first request to an instance's service is given a second, and repeated if that was too short.
    issued = amazon.issued if way == "instance" else 1
    check_files(point, FILES, list(FILES)[:2])
    assert amazon.issued == issued <= 2
    amazon.revoked = issued
    check_files(point, FILES)
    assert amazon.issued == issued + 1
    feedfs.create("all", point)
    assert b"hunter2" not in stored_and_shown(feedfs, point)


@pytest.mark.parametrize(
    "way", ["role", "web identity", "web identity profile", "process", "sso", "container", "instance"]
)
def test_boto3_gets_its_keys_from_the_same_mocks(feedfs, amazon, way):
    set_up(feedfs, amazon, way)
    # Unlike feedfs, it takes a token's newline for part of it, and asks STS only in a region that is set.
    (feedfs.home / ".aws/token").write_text("hunter2-pod")
    feedfs.env["AWS_DEFAULT_REGION"] = "us-east-1"
    script = "import boto3; print(boto3.client('s3').list_objects_v2(Bucket='data')['Contents'][0]['Key'])"
    assert vendors_client(feedfs, script) == min(FILES)
    assert amazon.used


@pytest.mark.parametrize("answer", [None, Reply(405)])
def test_an_instance_that_gives_no_token_is_asked_without_one(feedfs, amazon, answer):
    set_up(feedfs, amazon, "instance")
    amazon.imds_token = None
    amazon.server.answer = lambda request: answer if request.method == "PUT" else amazon.answer(request)
    assert feedfs.ls("s3://data") == sorted(FILES)
    assert "anonymous" in feedfs.fail("ls", "s3://data", env={"AWS_EC2_METADATA_V1_DISABLED": "true"})
    amazon.server.answer = lambda request: answer if request.method == "PUT" else Reply(401)
    assert "hop limit" in feedfs.fail("ls", "s3://data")


def test_with_no_region_set_it_is_the_instances(feedfs, amazon, serve):
    set_up(feedfs, amazon, "instance")
    # What is meant for Amazon ends here.
    proxy = serve(lambda request: Reply(403))
    for flags, region in [
        ((), "us-west-2"),
        (("--no-sign-request",), "us-west-2"),
        (("--region", "eu-west-1"), "eu-west-1"),
    ]:
        said = feedfs.fail(
            "ls",
            "s3://data",
            "--endpoint-url",
            "aws",
            "--retry-for",
            "0",
            *flags,
            env={"https_proxy": proxy.url},
        )
        assert proxy.requests[-1].target == f"data.s3.{region}.amazonaws.com:443"
        assert "--region" in said


def test_a_session_of_sso_may_have_a_name_in_quotes(feedfs, amazon):
    set_up(feedfs, amazon, "sso")
    config = feedfs.home / ".aws/config"
    config.write_text(config.read_text().replace("[sso-session lab]", "[sso-session 'lab']"))
    assert feedfs.ls("s3://data") == sorted(FILES)


def test_keys_are_renewed_before_they_expire(feedfs, amazon):
    set_up(feedfs, amazon, "container")
    amazon.life = 2
    point = feedfs.mount()
    amazon.life = 3600
    time.sleep(2)
    check_files(point, FILES)
    assert amazon.used[-1] == amazon.issued > 1


def test_a_job_pauses_while_the_provider_is_down(feedfs, amazon):
    set_up(feedfs, amazon, "instance")
    point = feedfs.mount()
    amazon.revoked, asked = amazon.issued, len(amazon.server.requests)

    def recovering(request):
        amazon.down = len(amazon.server.requests) <= asked + 2
        return amazon.answer(request)

    amazon.server.answer = recovering
    check_files(point, FILES)
    assert amazon.used[-1] == 2


def write_keys(feedfs, number):
    (feedfs.home / ".aws").mkdir(exist_ok=True)
    text = f"[default]\naws_access_key_id=KEY{number}\naws_secret_access_key=s\naws_session_token=t-{number}"
    (feedfs.home / ".aws/credentials").write_text(text)


def test_a_successor_waits_too_for_keys_that_have_expired(feedfs, amazon):
    write_keys(feedfs, 1)
    point = feedfs.mount()
    amazon.revoked = 1
    feedfs.kill(point)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(check_files, point, FILES, list(FILES)[:1])
        eventually(lambda: reading.done() or feedfs.status(point)["downloads"]["retries"] > 3)
        write_keys(feedfs, 2)
        reading.result()


def test_a_credentials_file_that_is_rewritten_is_read_again(feedfs, amazon):
    write_keys(feedfs, 1)
    point = feedfs.mount()
    write_keys(feedfs, 2)
    amazon.revoked = 1
    check_files(point, FILES)


@pytest.mark.parametrize(
    ("way", "old", "new", "words"),
    [
        ("role", ROLE, "arn:other", "STS answers HTTP 403 AccessDenied (No role)"),
        ("role", "= base", "= default", "its own source_profile"),
        ("process", "print(", "print('hunter2', ", "did not print JSON"),
        ("process", "/usr/bin/python3", "/nowhere", "try it in a shell"),
        ("sso", "lab", "other", "aws sso login"),
    ],
)
def test_a_providers_failure_is_named(feedfs, amazon, way, old, new, words):
    set_up(feedfs, amazon, way)
    config = feedfs.home / ".aws/config"
    config.write_text(config.read_text().replace(old, new))
    message = feedfs.fail("ls", "s3://data")
    assert words in message and "hunter2" not in message


def test_the_metadata_service_can_be_switched_off(feedfs, amazon):
    set_up(feedfs, amazon, "instance")
    assert "anonymous" in feedfs.fail("ls", "s3://data", env={"AWS_EC2_METADATA_DISABLED": "true"})
    assert amazon.server.requests == []


def test_requester_pays_is_opt_in_and_is_not_imported(feedfs, s3):
    s3.put(FILES)
    s3.tamper = (
        lambda request, reply: reply
        if "x-amz-request-payer" in request.headers
        else error(403, "AccessDenied")
    )
    feedfs.env |= {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
    assert "--requester-pays" in feedfs.fail("ls", "s3://data")
    feedfs.create("paid", "s3://data", "--requester-pays")
    feedfs.run("view", "export", "paid", feedfs.home / "export")
    feedfs.run("view", "import", feedfs.home / "export", "imported")
    assert errno_of((feedfs.mount(source="view://imported") / next(iter(FILES))).read_bytes) in (
        errno.EIO,
        errno.EACCES,
    )
    check_files(feedfs.mount("--cache-size", "0", source="view://paid"), FILES)
    check_files(feedfs.mount("--requester-pays", source="view://imported"), FILES)


def test_an_object_in_glacier(feedfs, s3):
    s3.put({"cold": b"x"})
    s3.tamper = lambda request, reply: error(403, "InvalidObjectState") if request.key else reply
    point = feedfs.mount()
    assert errno_of((point / "cold").read_bytes) == errno.EIO
    eventually(lambda: "restore it first" in Path(feedfs.status(point)["log_file"]).read_text())


def test_a_metadata_service_that_missed_the_first_request_is_asked_again(feedfs, amazon):
    set_up(feedfs, amazon, "instance")
    amazon.server.answer = lambda request: amazon.answer(request) if len(amazon.server.requests) > 1 else None
    check_files(feedfs.mount(), FILES)


@pytest.mark.parametrize("way", ["web identity", "sso"])
def test_tokens_for_amazon_do_not_go_to_another_stores_endpoint(feedfs, amazon, serve, way):
    set_up(feedfs, amazon, way)
    for service in ("STS", "SSO", "SSO_OIDC"):
        del feedfs.env[f"AWS_ENDPOINT_URL_{service}"]
    feedfs.env["AWS_ENDPOINT_URL"] = (other := serve(lambda request: Reply(403))).url
    # What is meant for Amazon ends here.
    proxy = serve(lambda request: Reply(403))
    feedfs.fail(
        "ls", "s3://data", "--endpoint-url", "aws", "--retry-for", "0", env={"https_proxy": proxy.url}
    )
    assert other.requests == [] and "hunter2" not in repr(proxy.requests)
    assert proxy.requests[0].target.endswith(".amazonaws.com:443")
