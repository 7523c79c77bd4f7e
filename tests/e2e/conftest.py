import os
import re
import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import minio_server
import pytest
import servers
import tools
from fake_express import DirectoryBucket
from fake_hub import FakeBucket, FakeHub
from fake_s3 import FakeS3
from helpers import SMALL_CACHE, Feedfs, make_files
from jobs import COUNT
from users import start_machine
from web import WebServer

collect_ignore = [] if Path("/dev/nvidiactl").exists() else ["test_gpu.py"]


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test may find the user's credentials, use a proxy, or reach a cloud's metadata service."""
    for name in list(os.environ):
        foreign = name.startswith(
            ("AWS_", "GOOGLE_", "AZURE_", "HF_", "XDG_", "FEEDFS_", "MINIO_", "GCE_", "CLOUDSDK_", "HUGGING_")
        ) or name.startswith(("MSI_", "IDENTITY_"))
        launchers = re.search(r"^(SLURM_|OMPI_|PET_)|RANK$|WORLD_SIZE$", name)
        if (
            foreign
            or launchers
            or name.lower().endswith("_proxy")
            or name.endswith(("_CERT_FILE", "_CA_BUNDLE"))
        ):
            del os.environ[name]
    os.environ.update(
        HOME=str(tmp_path_factory.mktemp("home")), AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true"
    )
    # Tests count requests, which a busy machine must not add to.
    os.environ["FEEDFS_HEDGE_AFTER"] = "20s"
    # A test that forgets its endpoint must not end up at the real store.
    for name in ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST", "HF_ENDPOINT"):
        os.environ[name] = "http://127.0.0.1:1"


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


@pytest.fixture
def files(s3):
    s3.delay = 0.01
    return s3.put(make_files(COUNT, 3000))


@pytest.fixture
def point(feedfs, files):
    """A mount whose cache is too small for `files`, which a module may replace with its own."""
    return feedfs.mount(*SMALL_CACHE)


@pytest.fixture
def machine(feedfs, s3):
    with start_machine(feedfs, s3) as started:
        yield started


@pytest.fixture(scope="session")
def dist():
    """What scripts/package has made."""
    return tools.make_release()


def start_minio(folder, tls):
    with closing(minio_server.Minio(folder, tls)) as server:
        server.wait_until_ready()
        yield server


@pytest.fixture(scope="session", params=["http", "https"])
def minio(request, tmp_path_factory):
    yield from start_minio(tmp_path_factory.mktemp("minio"), tls=request.param == "https")


@pytest.fixture(scope="session")
def plain_minio(tmp_path_factory):
    yield from start_minio(tmp_path_factory.mktemp("minio"), tls=False)


@pytest.fixture(scope="session")
def gcs_emulator(tmp_path_factory):
    with closing(servers.FakeGcsServer(tmp_path_factory.mktemp("gcs"))) as server:
        yield server


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    with closing(servers.Azurite(tmp_path_factory.mktemp("azurite"))) as server:
        yield server


@pytest.fixture
def hub():
    with closing(FakeHub()) as server:
        yield server


@pytest.fixture
def hub_bucket():
    with closing(FakeBucket()) as server:
        yield server


@pytest.fixture
def directory_bucket():
    with closing(DirectoryBucket()) as server:
        yield server


@pytest.fixture
def file_server():
    """Starts one of a kind, such as nginx."""
    with ExitStack() as stack:

        def start(kind):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="feedfs-web-")))
            return stack.enter_context(closing(servers.FileServer(folder, kind)))

        yield start


@pytest.fixture
def serve():
    """Starts a WebServer."""
    with ExitStack() as stack:
        yield lambda answer: stack.enter_context(closing(WebServer(answer)))
