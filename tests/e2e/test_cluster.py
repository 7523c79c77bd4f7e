"""Several nodes on loopback, each with its own mount and cache."""

import json
import subprocess
import zlib
from contextlib import ExitStack, closing

import pytest
import torch
from helpers import ROOT, check_files, make_files, shuffled
from minio_server import REGION, Minio
from tools import python_with_current_torch
from web import free_port

NODES = 4


@pytest.fixture
def shared(feedfs, tmp_path):
    """A MinIO that the test may kill, and the profile "near" for it."""
    with closing(Minio(tmp_path, tls=False)) as server:
        server.wait_until_ready()
        server.s3.create_bucket(Bucket="near", CreateBucketConfiguration={"LocationConstraint": REGION})
        (feedfs.home / ".aws").mkdir()
        keys = f"aws_access_key_id = {server.access_key}\naws_secret_access_key = {server.secret_key}"
        (feedfs.home / ".aws/config").write_text(f"[profile near]\n{keys}\nendpoint_url = {server.url}\n")
        yield server


@pytest.mark.alone
def test_ddp_on_four_nodes_takes_one_copy_and_outlives_the_shared_store(feedfs, s3, shared):
    files = s3.put(make_files(3200, 4000))
    s3.delay = 0.02
    feedfs.create("train", "s3://data/train")
    export = ["s3://near/train.feedfs", "--profile", "near", "--endpoint-url", shared.url]
    feedfs.run("view", "export", "train", *export)
    s3.requests.clear()
    port, killed = free_port(), feedfs.home / "killed"
    # With room for all, a node would keep whole packs, and not need the store in a later epoch.
    sharing = ["--shared-cache", "s3://near/cache", "--shared-cache-profile", "near", "--cache-size=8M"]

    def start(node):
        point = feedfs.new_point()
        mount = [*export, point, f"--node={node}/{NODES}", f"--cache-dir={point}-cache", *sharing]
        torchrun = f"-m torch.distributed.run --nnodes {NODES} --node_rank {node}"
        torchrun += f" --master_addr 127.0.0.1 --master_port {port}"
        script = [ROOT / "tests/bench/ddp_job.py", point, "--epochs=3", f"--halt={killed}"]
        job = [python_with_current_torch(), *torchrun.split(), *script]
        env = feedfs.env | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        return subprocess.Popen(
            ["timeout", "-k", "10", "300", *feedfs.command("run", *mount, "--", *job)],
            env=env,
            stdout=subprocess.PIPE,
        )

    def check_epoch():
        reports = [json.loads(node.stdout.readline()) for node in nodes]
        seen = sorted(tuple(sample) for report in reports for sample in report["seen"])
        assert seen == sorted((int(path[-9:-4]), zlib.crc32(data)) for path, data in files.items())
        assert len({report["weights"] for report in reports}) == 1

    with ExitStack() as stack:
        nodes = [stack.enter_context(start(node)) for node in range(NODES)]
        stack.callback(lambda: [node.terminate() for node in nodes])
        check_epoch()
        assert [node.stdout.readline() for node in nodes] == [b"{}\n"] * NODES
        reports = [feedfs.status(point) for point in feedfs.points]
        assert len({report["digest"] for report in reports}) == 1
        assert all(report["shared_cache"]["hits"] > 0 and report["fills"] == [] for report in reports)
        assert len(s3.gets()) <= 1.2 * len(files) and all(request.key for request in s3.requests)
        assert not any(shared.access_key in str(request.headers) for request in s3.requests)

        shared.close()
        downloads = len(s3.gets())
        killed.touch()
        check_epoch()
        check_epoch()
        assert [node.wait() for node in nodes] == [0] * NODES
        assert len(s3.gets()) > downloads + len(files) / 4


@pytest.mark.alone
def test_a_node_fetches_only_its_ranks_share_of_what_would_fit(feedfs, s3):
    files = s3.put(make_files(4000, 1000))
    s3.delay = 0.02
    point = feedfs.mount(env={"SLURM_NODEID": "1", "SLURM_NNODES": "8"})
    paths = sorted(files)
    shares = [
        [paths[i] for i in torch.randperm(4000, generator=torch.Generator().manual_seed(epoch))[1::8]]
        for epoch in range(2)
    ]
    check_files(point, files, shares[0], readers=1)
    status = feedfs.status(point)
    assert status["fills"] == [] and status["jobs"][0]["predicted"] > 250
    # The next epoch's beginning is fetched too.
    assert {request.key for request in s3.gets()} <= {*shares[0], *shares[1]}


def test_a_node_whose_order_is_not_found_fills_in_the_end(feedfs, s3):
    files = s3.put(make_files(900, 100))
    s3.delay = 0.04
    point = feedfs.mount("--node", "0/2")
    check_files(point, files, shuffled(files, 123456789)[:400], readers=1)
    assert [fill["state"] for fill in feedfs.wait_for_fills(point)] == ["done"]


def test_launchers_tell_the_node(feedfs, s3):
    s3.put({"a": b""})
    slurm = "SLURM_NODEID=5 SLURM_NNODES=9"
    for variables, expected in {
        "": (0, 1),
        slurm: (5, 9),
        f"{slurm} SLURM_STEP_NUM_NODES=6": (5, 6),
        f"{slurm} GROUP_RANK=1 GROUP_WORLD_SIZE=2": (1, 2),
        "RANK=17 WORLD_SIZE=32 LOCAL_WORLD_SIZE=8": (2, 4),
        "RANK=3 WORLD_SIZE=8 LOCAL_WORLD_SIZE=8": (0, 1),
        "PET_NODE_RANK=0 PET_NNODES=1:4 RANK=x": (0, 1),
    }.items():
        point = feedfs.mount(env=dict(pair.split("=") for pair in variables.split()))
        assert tuple(feedfs.status(point)["node"].values()) == expected, variables
    assert "0/4 to 3/4" in feedfs.fail("mount", "s3://data", feedfs.new_point(), "--node", "4/4", code=2)
