import os
import shutil
import tempfile
from pathlib import Path

import minio_server
import pytest
from fake_s3 import FakeS3
from helpers import Feedfs


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test may find the user's credentials, use a proxy, or reach a cloud's metadata service."""
    for name in list(os.environ):
        foreign = name.startswith(("AWS_", "GOOGLE_", "AZURE_", "HF_", "XDG_", "FEEDFS_", "MINIO_"))
        if foreign or name.lower().endswith("_proxy") or name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
            del os.environ[name]
    os.environ.update(
        HOME=str(tmp_path_factory.mktemp("home")), AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true"
    )
    # A test that forgets its endpoint must not end up at AWS.
    os.environ["AWS_ENDPOINT_URL"] = "http://127.0.0.1:1"


@pytest.fixture
def s3():
    store = FakeS3()
    yield store
    store.close()


@pytest.fixture
def feedfs(s3):
    """The command, pointed at the `s3` fixture."""
    command = Feedfs(Path(tempfile.mkdtemp(prefix="feedfs-e2e-")).resolve())
    command.env["AWS_ENDPOINT_URL"] = s3.url
    yield command
    command.clean_up()
    shutil.rmtree(command.home)


@pytest.fixture(scope="session", params=["http", "https"])
def minio(request, tmp_path_factory):
    server = minio_server.Minio(tmp_path_factory.mktemp("minio"), tls=request.param == "https")
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.stop()
