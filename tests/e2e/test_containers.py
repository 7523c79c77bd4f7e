"""The recipes of docs/containers.md, taken from that page and run under podman."""

import base64
import hashlib
import json
import os
import re
import sysconfig
from contextlib import closing

import pytest
import yaml
from fake_s3 import FakeS3
from helpers import ROOT, SMALL_CACHE, eventually, make_files
from main_job import TRAIN, expect_trained
from podman_host import start_host

pytestmark = pytest.mark.alone

KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
# The fake store is on loopback.
STORE = ["--network=host", "--env=AWS_ENDPOINT_URL"]
FUSE = ["--device=/dev/fuse", "--cap-add=SYS_ADMIN", "--security-opt=apparmor=unconfined"]
# A user's image, but for torch, which comes from the machine's /usr. The image's own files come first.
TRAINER = """
FROM feedfs
ENV LD_LIBRARY_PATH={libraries}
RUN echo /host/usr/lib/python3/dist-packages >/usr/lib/python3/dist-packages/host.pth
COPY train.py /
"""
TORCH = "--volume=/usr:/host/usr:ro"


@pytest.fixture(scope="module")
def host_with_images(tmp_path_factory, dist):
    with start_host(tmp_path_factory.mktemp("settings")) as host:
        host.build_feedfs(dist)
        own = "/usr/lib/" + sysconfig.get_config_var("MULTIARCH")
        chosen = [os.path.dirname(os.path.realpath(f"{own}/lib{name}.so.3")) for name in ("blas", "lapack")]
        libraries = [own, *(f"/host{folder}" for folder in (*chosen, own, "/usr/lib"))]
        context = tmp_path_factory.mktemp("trainer")
        (context / "Containerfile").write_text(TRAINER.format(libraries=":".join(libraries)))
        (context / "train.py").write_text(TRAIN)
        host.build("trainer", context)
        yield host


@pytest.fixture
def host(host_with_images, feedfs):
    feedfs.prefix = host_with_images.enter
    feedfs.env |= KEYS | {"PATH": f"{feedfs.program.parent}:{os.environ['PATH']}"}
    yield host_with_images
    host_with_images.clean_up()


def recipe(heading, replacements):
    """The first block below that heading, with a cache that is too small for `files`."""
    page = (ROOT / "docs/containers.md").read_text()
    text = re.search(rf"^## {heading}\n.*?^```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]
    for old, new in (replacements | {"--cache-size 500G": " ".join(SMALL_CACHE)}).items():
        assert old in text
        text = text.replace(old, new)
    return text


def test_a_hosts_mount_is_bound_in(host, feedfs, s3, files):
    script = recipe("A host's mount", {"s3://bucket/imagenet": "s3://data", "IMAGE": f"{TORCH} trainer"})
    report = json.loads(host.run("sh", "-ec", script, env=feedfs.env).splitlines()[-1])
    expect_trained(report, feedfs.status(feedfs.home / "data/imagenet"), files)
    assert len(s3.gets()) == len(files)


def test_a_container_sees_the_hosts_later_mounts(host, feedfs, s3):
    point = feedfs.home / "data/imagenet"
    point.mkdir(parents=True)
    bound = f"--volume={point.parent}:/data:rslave"
    container = host.podman("run", "--detach", bound, "feedfs", "sleep", "infinity").strip()
    for content in ("old", "new"):
        s3.put({"file": content.encode()})
        feedfs.run("mount", "s3://data", point, "--allow-other")
        assert host.podman("exec", "--user=1000", container, "cat", "/data/imagenet/file") == content
        feedfs.unmount(point)
        assert host.podman("exec", container, "ls", "/data/imagenet") == ""


def test_a_container_mounts_for_itself(host, feedfs, s3, files):
    feedfs.cache.mkdir()
    replacements = {
        "s3://bucket/imagenet": "s3://data",
        "/nvme/feedfs": str(feedfs.cache),
        "IMAGE": " ".join([*STORE, TORCH, "trainer"]),
    }
    report = json.loads(host.run("sh", "-ec", recipe("A mount inside", replacements), env=feedfs.env))
    expect_trained(report, json.loads(report["status"]), files)
    assert len(s3.gets()) == len(files)
    assert list(feedfs.cache.iterdir()) != []


def for_podman(spec):
    """podman 4.3 knows neither sidecars nor startup probes, and a Job would set the index."""
    (sidecar,), (trainer,) = spec.pop("initContainers"), spec["containers"]
    del sidecar["restartPolicy"], sidecar["startupProbe"]
    sidecar["env"] = [{"name": "JOB_COMPLETION_INDEX", "value": "1"}]
    spec["containers"] = [each | {"imagePullPolicy": "Never"} for each in (sidecar, trainer)]
    spec["volumes"].append({"name": "torch", "hostPath": {"path": "/usr"}})
    trainer["volumeMounts"].append({"name": "torch", "mountPath": "/host/usr", "readOnly": True})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": spec}


def test_a_sidecar_mounts_for_its_pod(host, feedfs, s3, files):
    feedfs.create("train", "s3://data")
    feedfs.run("view", "export", "train", "s3://data/train.feedfs")
    keys = KEYS | {"AWS_ENDPOINT_URL": s3.url}
    secret = {name: base64.b64encode(value.encode()).decode() for name, value in keys.items()}
    host.podman("secret", "create", "s3-keys", "-", input=json.dumps(secret))
    with closing(FakeS3()) as near:
        replacements = {
            "s3://bucket/": "s3://data/",
            "s3://near/": "s3://data/",
            "http://minio:9000": near.url,
            "FEEDFS_IMAGE": "localhost/feedfs",
            "IMAGE": "localhost/trainer",
        }
        spec = yaml.safe_load(recipe("A sidecar", replacements))
        probe = spec["initContainers"][0]["startupProbe"]["exec"]["command"]
        pod = yaml.safe_dump(for_podman(spec))
        host.podman("kube", "play", "--network=host", "--start=false", "-", input=pod)

        def has_started():
            state = host.podman("inspect", "--format={{.State.Status}}", "job-feedfs")
            assert state == "running\n", host.attempt("podman", "logs", "job-feedfs").stderr
            return host.attempt("podman", "exec", "job-feedfs", *probe).returncode == 0

        # The order that Kubernetes keeps.
        host.podman("start", "job-feedfs")
        eventually(has_started)
        report = json.loads(host.podman("start", "--attach", "job-train"))
        status = json.loads(host.podman("exec", "job-feedfs", *probe, "--json"))
        expect_trained(report, status, files)
        mounts = host.mounts()
        assert mounts != []

        # All at once, so that none of them unmounts.
        pids = re.findall(r"\d+", host.podman("top", "job-feedfs", "hpid"))
        for name in ("-STOP", "-KILL"):
            host.run("sh", "-c", 'kill "$@"', "-", name, *pids)
        eventually(lambda: "not connected" in host.attempt("stat", "-f", mounts[0]).stderr)
        host.podman("wait", "job-feedfs")
        host.podman("start", "job-feedfs")
        eventually(has_started)
        assert host.mounts() == mounts
        host.podman("stop", "--time=60", "job-feedfs")
        assert host.mounts() == []
        assert near.objects != {}


def test_containers_with_the_same_process_ids_share_a_cache(host, feedfs, s3):
    parts = {name: s3.put(make_files(100, 3000, name)) for name in ("first", "second")}
    feedfs.cache.mkdir()
    # runc's threads use up a varying number of ids, and so would a `podman exec` before it is ready.
    script = """until : & [ $! -ge 99 ]; do :; done; wait
        exec feedfs run s3://data /data -- sh -c 'echo ready; exec sleep infinity'"""

    def start(name):
        cache = f"--volume={feedfs.cache}:/root/.cache/feedfs"
        job = ["sh", "-c", script]
        host.podman("run", "--detach", f"--name={name}", *FUSE, *STORE, cache, "feedfs", *job, env=feedfs.env)
        eventually(lambda: host.podman("logs", name) == "ready\n")
        return json.loads(host.podman("exec", name, "feedfs", "status", "/data", "--json"))["pid"]

    def check(name, files):
        sums = host.podman("exec", "--workdir=/data", name, "md5sum", *files).split()[::2]
        assert sums == [hashlib.md5(content).hexdigest() for content in files.values()]

    first = start("first")
    host.podman("exec", "first", "feedfs", "warm", "/data/first")
    assert start("second") == first
    check("second", parts["first"])
    assert len(s3.gets()) == 100, host.attempt("podman", "logs", "second").stderr

    host.podman("exec", "second", "feedfs", "warm", "/data/second")
    host.podman("stop", "--time=60", "second")
    check("first", parts["second"] | parts["first"])
    assert len(s3.gets()) == 200
