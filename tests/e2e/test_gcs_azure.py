"""What is particular to GCS and to Azure: credentials above all."""

import base64
import gzip
import json
import subprocess
from contextlib import closing
from urllib.parse import quote

import pytest
import stores
from helpers import MIB, check_files, contents, make_files, stored_and_shown
from web import Reply, json_reply

FILES = make_files(4, 100) | {"a b+é": b"x" * 3 * MIB}


class Tokens:
    """Grants tokens, and lets through to `store` only the latest."""

    def __init__(self, serve, store, check, then=lambda request: None):
        self.issued, self.valid = 0, None

        def grant(request):
            check(request)
            self.issued += 1
            self.valid = f"hunter2-{self.issued}"
            return json_reply(
                {"access_token": self.valid, "expires_in": 3600}, **{"Metadata-Flavor": "Google"}
            )

        def guard(request):
            if request.headers.pop("authorization", "") != f"Bearer {self.valid}":
                return Reply(401)
            then(request)
            return store.forward(request)

        self.server = serve(grant)
        store.tamper = guard

    def check_renewal(self, feedfs, point):
        # The first request to a machine's service is given a second, and repeated if that was too short.
        issued, self.valid = self.issued, None
        check_files(point, FILES)
        assert self.issued == issued + 1 <= 3
        feedfs.create("all", point)
        assert b"hunter2" not in stored_and_shown(feedfs, point)


@pytest.fixture
def gcs(gcs_emulator):
    with closing(stores.Gcs(gcs_emulator)) as store:
        store.put(FILES)
        yield store


@pytest.fixture
def azure(azurite):
    with closing(stores.Azure(azurite)) as store:
        store.put(FILES)
        yield store


def openssl(*arguments, **options):
    return subprocess.run(["openssl", *arguments], check=True, capture_output=True, **options).stdout


@pytest.mark.parametrize("way", ["service_account", "authorized_user", "metadata"])
def test_googles_credentials(feedfs, gcs, serve, tmp_path, way):
    key = tmp_path / "key"
    key.write_bytes(openssl("genrsa", "2048"))

    def check(request):
        if way == "service_account":
            message, _, signature = request.form["assertion"].rpartition(".")
            assert base64.urlsafe_b64decode(signature + "==") == openssl(
                "dgst", "-sha256", "-sign", key, input=message.encode()
            )
            claims = json.loads(base64.urlsafe_b64decode(message.split(".")[1] + "=="))
            assert (claims["iss"], claims["exp"] - claims["iat"]) == ("reader@lab", 3600)
        elif way == "authorized_user":
            assert request.form == {"grant_type": "refresh_token"} | user
        else:
            assert request.headers["metadata-flavor"] == "Google"
            assert request.path == "/computeMetadata/v1/instance/service-accounts/default/token"

    tokens = Tokens(serve, gcs, check)
    flags = ["--endpoint-url", gcs.relay.url]
    feedfs.env["GCE_METADATA_HOST"] = tokens.server.host
    assert "anonymous" in feedfs.fail("ls", gcs.source, *flags)
    assert tokens.issued == 0
    user = {"client_id": "c", "client_secret": "hunter2", "refresh_token": "hunter2/+"}
    file = feedfs.home / ".config/gcloud/application_default_credentials.json"
    file.parent.mkdir(parents=True)
    if way == "service_account":
        file = feedfs.env["GOOGLE_APPLICATION_CREDENTIALS"] = tmp_path / "account.json"
    if way == "metadata":
        feedfs.env["NO_GCE_CHECK"] = "false"
    else:
        account = {"client_email": "reader@lab", "private_key": key.read_text(), "private_key_id": "1"}
        file.write_text(json.dumps({"type": way, "token_uri": tokens.server.url} | user | account))
    tokens.check_renewal(feedfs, feedfs.mount(*flags, source=gcs.source))


def test_an_object_stored_gzipped_is_read_as_stored(feedfs, gcs):
    packed = gzip.compress(b"".join(make_files(1, 2 * MIB).values()))
    gcs.server.put({f"{gcs.folder}/z/text": packed}, contentEncoding="gzip")
    point = feedfs.new_point()
    assert "Content-Encoding: gzip" in feedfs.run("mount", f"{gcs.source}/z", point, env=gcs.env).stderr
    with open(point / "text", "rb") as file:
        file.seek(-8, 2)
        assert file.read() == packed[-8:]
    assert contents(point) == {"text": packed}


def test_azures_keys_and_signatures(feedfs, azure, azurite):
    feedfs.flags = ["--endpoint-url", azurite.endpoint, "--cache-size", "0"]
    account = {"AZURE_STORAGE_ACCOUNT": azurite.ACCOUNT}
    connection = f"DefaultEndpointsProtocol=http;AccountName={azurite.ACCOUNT};AccountKey={azurite.KEY};"
    for env in (
        account | {"AZURE_STORAGE_KEY": azurite.KEY},
        account | {"AZURE_STORAGE_SAS_TOKEN": "?" + azurite.sas("rl")},
        {"AZURE_STORAGE_CONNECTION_STRING": connection},
    ):
        point = feedfs.mount(source=azure.source, env=env)
        assert contents(point) == FILES
        shown = stored_and_shown(feedfs, point)
        assert azurite.KEY.encode() not in shown and b"sig=" not in shown
    for env, words in [
        ({}, "the request was anonymous"),
        ({"AZURE_STORAGE_KEY": "d3Jvbmc="}, "the key in AZURE_STORAGE_KEY is refused"),
        ({"AZURE_STORAGE_SAS_TOKEN": azurite.sas("rl", "2020-01-01T00:00:00Z")}, "has expired"),
        ({"AZURE_STORAGE_SAS_TOKEN": "sv=2019-12-12"}, "in quotes"),
    ]:
        assert words in feedfs.fail("ls", azure.source, env=account | env)
    assert "public cloud" in feedfs.fail("ls", "abfss://data@lab.dfs.core.chinacloudapi.cn/x")
    azurite.put(FILES, "open")
    assert contents(feedfs.mount(source="az://open")) == FILES


@pytest.mark.parametrize("way", ["machine", "pod"])
def test_a_managed_identity_is_opt_in(feedfs, azure, azurite, serve, tmp_path, way):
    def check(request):
        if way == "machine":
            assert (request.headers["metadata"], request.query["resource"]) == (
                "true",
                "https://storage.azure.com/",
            )
        else:
            assert (request.path, request.form["client_assertion"]) == ("/lab/oauth2/v2.0/token", "hunter2")

    def sign(request):
        request.target += ("&" if request.query else "?") + azurite.sas("rl")

    tokens = Tokens(serve, azure, check, sign)
    feedfs.env |= dict.fromkeys(
        ["AZURE_POD_IDENTITY_AUTHORITY_HOST", "AZURE_AUTHORITY_HOST"], tokens.server.url
    )
    if way == "pod":
        (tmp_path / "token").write_text("hunter2\n")
        feedfs.env |= {"AZURE_FEDERATED_TOKEN_FILE": tmp_path / "token", "AZURE_TENANT_ID": "lab"}
    flags = ["--endpoint-url", f"{azure.relay.url}/{azurite.ACCOUNT}"]
    assert "--managed-identity" in feedfs.fail("ls", azure.source, *flags)
    assert tokens.issued == 0
    tokens.check_renewal(feedfs, feedfs.mount(*flags, "--managed-identity", source=azure.source))


def test_stores_of_several_kinds_merge(feedfs, s3, gcs, azure):
    s3.put(FILES)
    point = feedfs.new_point()
    sources = ["s=s3://data", f"g={gcs.source}", f"a={azure.source}"]
    feedfs.run("mount", *sources, point, "--endpoint-url", s3.url, env=gcs.env | azure.env)
    assert contents(point) == {f"{folder}/{name}": data for folder in "sga" for name, data in FILES.items()}


def test_a_gcsfuse_link_is_left_out_and_counted(feedfs, gcs):
    def with_link(request):
        reply = gcs.forward(request)
        if not gcs.is_listing(request):
            return reply
        page = json.loads(reply.body)
        for item in page.get("items", []):
            if item["name"].endswith("/link") and "metadata" in request.query.get("fields", "metadata"):
                item["metadata"] = {"gcsfuse_symlink_target": "train/0"}
        return json_reply(page)

    gcs.put({"link": b""})
    gcs.tamper = with_link
    assert feedfs.ls(gcs.source, env=gcs.env) == sorted(FILES)
    assert feedfs.ls(gcs.source, "--left-out", env=gcs.env) == ["link"]


def test_a_blobfuse_link_is_left_out_and_counted(feedfs, azure):
    headers = {"x-ms-blob-type": "BlockBlob", "x-ms-meta-is_symlink": "true"}
    azure.server.call(f"data/{quote(azure.folder)}/link?", headers, b"train/0")
    assert feedfs.ls(azure.source, env=azure.env) == sorted(FILES)
    assert feedfs.ls(azure.source, "--left-out", env=azure.env) == ["link"]
