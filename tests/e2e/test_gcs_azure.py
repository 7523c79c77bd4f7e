"""What is particular to GCS and to Azure: credentials above all."""

import base64
import gzip
import hashlib
import json
import subprocess
import time
from contextlib import closing
from urllib.parse import quote

import pytest
import stores
from fake_s3 import error
from helpers import MIB, check_files, contents, make_files, stored_and_shown
from tools import vendors_client
from web import Reply, json_reply

FILES = make_files(4, 100) | {"a b+é": b"x" * 3 * MIB}
GOOGLE = {"Metadata-Flavor": "Google"}


class Tokens:
    """Grants tokens, and lets through to `store` only the latest."""

    def __init__(self, serve, store, check, then=lambda request: None):
        self.issued, self.valid = 0, None

        def grant(request):
            if reply := check(request):
                return reply
            self.issued += 1
            self.valid = f"hunter2-{self.issued}"
            # In the words of each service.
            end = int(time.time()) + 3600
            fields = {
                "access_token": self.valid,
                "expires_in": 3600,
                "expires_on": str(end),
                "token_type": "Bearer",
            }
            fields |= {
                "accessToken": self.valid,
                "expireTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(end)),
            }
            return json_reply(fields, **GOOGLE)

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


GOOGLES_TOKEN = """
import google.auth, google.auth.transport.requests as transport, sys
scopes = ["https://www.googleapis.com/auth/devstorage.read_only"]
credentials, _ = google.auth.load_credentials_from_file(sys.argv[1], scopes)
credentials.refresh(transport.Request())
print(credentials.token)
"""


@pytest.mark.parametrize("way", ["file", "url", "impersonated"])
def test_googles_federated_and_impersonated_accounts(feedfs, gcs, serve, tmp_path, way):
    def check(request):
        if request.path == "/subject":
            assert request.headers["x-job"] == "hunter2"
            return json_reply({"value": "hunter2-subject"})
        if request.path.endswith(":generateAccessToken"):
            assert request.headers["authorization"] == f"Bearer {tokens.valid}"
            assert json.loads(request.body)["scope"] == [
                "https://www.googleapis.com/auth/devstorage.read_only"
            ]
        elif request.path == "/token":
            assert (request.form["subject_token"], request.form["audience"]) == ("hunter2-subject", "pool")
            assert request.form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
            if way != "file":
                tokens.valid = "hunter2-caller"
                return json_reply({"access_token": tokens.valid, "expires_in": 3600})
        return None

    tokens = Tokens(serve, gcs, check)
    url = tokens.server.url
    (tmp_path / "subject").write_text("hunter2-subject")
    sources = {
        "url": {
            "url": f"{url}/subject",
            "headers": {"X-Job": "hunter2"},
            "format": {"type": "json", "subject_token_field_name": "value"},
        }
    }
    account = {
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "jwt",
        "token_url": f"{url}/token",
    }
    account["credential_source"] = sources.get(
        way, {"file": "subject" if way == "impersonated" else f"{tmp_path}/subject"}
    )
    if way == "impersonated":
        account = {"type": "impersonated_service_account", "source_credentials": account}
    if way != "file":
        account["service_account_impersonation_url"] = (
            f"{url}/v1/projects/-/serviceAccounts/a@lab:generateAccessToken"
        )
    file = feedfs.env["GOOGLE_APPLICATION_CREDENTIALS"] = tmp_path / "account.json"
    file.write_text(json.dumps(account))
    tokens.check_renewal(
        feedfs, feedfs.mount("--endpoint-url", gcs.relay.url, source=gcs.source, cwd=tmp_path)
    )
    # Google's client impersonates only over HTTPS.
    account.pop("service_account_impersonation_url", None)
    file.write_text(json.dumps(account))
    if way != "impersonated":
        assert (
            vendors_client(feedfs, GOOGLES_TOKEN, file, env={"https_proxy": "http://127.0.0.1:1"})
            == tokens.valid
        )


def test_other_accounts_are_left_to_gcloud(feedfs, gcs, serve, tmp_path):
    Tokens(serve, gcs, print).valid = "hunter2"
    file = feedfs.env["GOOGLE_APPLICATION_CREDENTIALS"] = tmp_path / "account.json"
    file.write_text(json.dumps({"type": "external_account", "credential_source": {"environment_id": "aws1"}}))
    feedfs.flags = ["--endpoint-url", gcs.relay.url]
    feedfs.add_tool("gcloud", "exit 1")
    assert "takes gcloud" in feedfs.fail("ls", gcs.source)
    feedfs.add_tool("gcloud", 'test "$*" = "auth application-default print-access-token" && echo hunter2')
    assert feedfs.ls(gcs.source) == sorted(FILES)


def test_a_metadata_server_that_is_starting_is_waited_for_and_one_that_refuses_is_quoted(feedfs, gcs, serve):
    early = [None, None, Reply(400, b"starting", GOOGLE)]
    tokens = Tokens(serve, gcs, lambda request: None)
    grant = tokens.server.answer
    tokens.server.answer = lambda request: early.pop(0) if early else grant(request)
    feedfs.env |= {"GCE_METADATA_HOST": tokens.server.host, "NO_GCE_CHECK": "false"}
    feedfs.flags = ["--endpoint-url", gcs.relay.url]
    assert feedfs.ls(gcs.source) == sorted(FILES)
    tokens.server.answer = lambda request: Reply(
        403, b"the binding for Workload Identity\nis missing", GOOGLE
    )
    assert "binding for Workload Identity is missing" in feedfs.fail("ls", gcs.source)
    gcs.tamper = gcs.forward
    assert feedfs.ls(gcs.source) == sorted(FILES)


def test_a_bucket_at_google_bills_its_reader_only_if_asked(feedfs, gcs, serve, tmp_path):
    projects = set()
    refusal = json_reply(
        {"error": {"message": "Bucket is a requester pays bucket but no user project provided."}}, 400
    )
    tokens = Tokens(
        serve, gcs, lambda request: None, lambda request: projects.add(request.query.get("userProject"))
    )
    forward = gcs.forward
    gcs.forward = lambda request: forward(request) if "userProject" in request.query else refusal
    file = feedfs.env["GOOGLE_APPLICATION_CREDENTIALS"] = tmp_path / "login.json"
    file.write_text(
        json.dumps({"type": "authorized_user", "token_uri": tokens.server.url, "quota_project_id": "lab"})
    )
    assert "add --requester-pays" in feedfs.fail("ls", gcs.source, "--endpoint-url", gcs.relay.url)
    feedfs.create("paid", gcs.source, "--endpoint-url", gcs.relay.url, "--requester-pays")
    assert projects == {None, "lab"}
    projects.clear()
    assert contents(feedfs.mount(source="view://paid", env={"GOOGLE_CLOUD_QUOTA_PROJECT": "other"})) == FILES
    assert projects == {"other"}


def test_an_unfinalized_object_that_seems_empty_is_left_out(feedfs, gcs):
    def as_rapid(request):
        page = json.loads(gcs.forward(request).body)
        for item in page["items"]:
            item |= {"storageClass": "RAPID", "timeFinalized": "2024-01-01T00:00:00Z"}
            item |= {"size": "0", "timeFinalized": ""} if item["name"].endswith("/growing") else {}
        return json_reply(page)

    gcs.put({"growing": b"bytes", "empty": b""})
    gcs.tamper = as_rapid
    assert feedfs.ls(gcs.source, "--left-out", env=gcs.env) == ["growing"]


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
        account | {"AZURE_STORAGE_ACCESS_KEY": azurite.KEY},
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


@pytest.fixture
def entra(feedfs, azure, azurite, serve):
    """Makes the Tokens of a store that takes nothing else."""

    def sign(request):
        request.target += ("&" if request.query else "?") + azurite.sas("rl")

    feedfs.flags = ["--endpoint-url", f"{azure.relay.url}/{azurite.ACCOUNT}"]
    feedfs.env["AZURE_POD_IDENTITY_AUTHORITY_HOST"] = "http://127.0.0.1:1"
    return lambda check: Tokens(serve, azure, check, sign)


@pytest.mark.parametrize(
    ("endpoint", "secret", "header", "client"),
    [
        ("MSI_ENDPOINT", "MSI_SECRET", "secret", "clientid"),
        ("IDENTITY_ENDPOINT", "IDENTITY_HEADER", "x-identity-header", "client_id"),
    ],
)
def test_the_identities_of_azure_ml_and_of_apps(feedfs, azure, entra, endpoint, secret, header, client):
    tokens = entra(lambda request: None)
    feedfs.env |= {endpoint: f"{tokens.server.url}/msi", secret: "hunter2", "AZURE_CLIENT_ID": "job"}
    tokens.check_renewal(feedfs, feedfs.mount("--managed-identity", source=azure.source))
    script = "from azure.identity import *; print(ManagedIdentityCredential(client_id='job').get_token('https://storage.azure.com//.default').token)"
    assert vendors_client(feedfs, script) == tokens.valid
    ours, theirs = [
        (each.path, each.query["api-version"], each.query[client], each.headers[header])
        for each in tokens.server.requests[-2:]
    ]
    assert ours == theirs


def test_a_machines_service_that_is_not_ready_is_asked_again(feedfs, azure, entra):
    early = [Reply(410), Reply(404), Reply(410)]
    feedfs.env["AZURE_POD_IDENTITY_AUTHORITY_HOST"] = entra(lambda request: early and early.pop()).server.url
    assert feedfs.ls(azure.source, "--managed-identity") == sorted(FILES)


@pytest.mark.parametrize("way", ["secret", "certificate", "az login"])
def test_a_service_principal_or_a_login_is_used_where_anonymous_access_is_refused(
    feedfs, azure, azurite, entra, serve, tmp_path, way
):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    openssl(
        "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=a", "-keyout", key, "-out", certificate
    )

    def check(request):
        if way == "secret":
            assert (request.path, request.form["client_secret"]) == ("/lab/oauth2/v2.0/token", "hunter2")
        elif way == "certificate":
            message, _, signature = request.form["client_assertion"].rpartition(".")
            assert base64.urlsafe_b64decode(signature + "==") == openssl(
                "dgst", "-sha256", "-sign", key, input=message.encode()
            )
            header, claims = (
                json.loads(base64.urlsafe_b64decode(part + "==")) for part in message.split(".")
            )
            der = openssl("x509", "-in", certificate, "-outform", "DER")
            assert base64.urlsafe_b64decode(header["x5t"] + "=") == hashlib.sha1(der).digest()
            assert (claims["sub"], claims["aud"]) == ("app", tokens.server.url + request.path)

    tokens = entra(check)
    feedfs.env |= {
        "AZURE_AUTHORITY_HOST": tokens.server.url,
        "AZURE_TENANT_ID": "lab",
        "AZURE_CLIENT_ID": "app",
    }
    assert "az login" in feedfs.fail("ls", azure.source)
    (tmp_path / "both").write_text(key.read_text() + certificate.read_text())
    (tmp_path / "azureProfile.json").write_text("{}")
    fetch = f"import urllib.request as u; print(u.urlopen('{tokens.server.url}').read().decode())"
    feedfs.add_tool("az", f'test "$1 $2" = "account get-access-token" && exec /usr/bin/python3 -c "{fetch}"')
    feedfs.env |= {
        "secret": {"AZURE_CLIENT_SECRET": "hunter2"},
        "certificate": {"AZURE_CLIENT_CERTIFICATE_PATH": "both"},
        "az login": {"AZURE_CONFIG_DIR": "."},
    }[way]
    azurite.put(FILES, "open")
    assert (
        feedfs.execute([feedfs.program, "ls", "az://open", "--endpoint-url", azurite.endpoint]).returncode
        == 0
    )
    stranger = serve(lambda request: Reply(403))
    elsewhere = ["--endpoint-url", "http://a.blob.core.windows.net.test/a", "--proxy", stranger.url]
    assert "anonymous" in feedfs.fail("ls", "az://private", *elsewhere, cwd=tmp_path)
    assert tokens.issued == 0
    tokens.check_renewal(feedfs, feedfs.mount(source=azure.source, cwd=tmp_path))
    if way == "az login":
        scope = "https://storage.azure.com/.default"
        script = f"from azure.identity import *; print(AzureCliCredential().get_token('{scope}').token)"
        assert vendors_client(feedfs, script) == tokens.valid


@pytest.mark.parametrize(
    ("code", "message", "remedy"),
    [
        ("AuthorizationFailure", "This request is not authorized to perform this operation.", "firewall"),
        ("KeyBasedAuthenticationNotPermitted", "Key based authentication is not permitted.", "takes no keys"),
    ],
)
def test_azures_other_refusals_are_not_blamed_on_the_key(feedfs, azure, code, message, remedy):
    azure.tamper = lambda request: error(403, code, message)
    assert remedy in feedfs.fail("ls", azure.source, env=azure.env)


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
