"""Measures what docs/cluster.md draws on, and prints a JSON line for each run.

traffic: what four cold nodes ask of the origin and of a MinIO between them.
snapshot: what an exported view of many files costs each node.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import corpora
import harness
from harness import SOURCE, WORK, Report, cpu_seconds

import views

sys.path.insert(0, str(harness.HERE.parent / "e2e"))
from minio_server import REGION, Minio
from tools import python_with_current_torch
from web import free_port

NODES, EPOCHS = 4, 4
# The dataset, the part of it that is taken, and what each node does.
CASES = {
    "ddp": ("random", "8000", "ddp"),
    "warm": ("random", "8000", "warm"),
    "same-order": ("random", "8000", "read"),
    "shards": ("shards", "12", "read"),
}


@contextlib.contextmanager
def shared_store(folder: Path) -> Iterator[Any]:
    os.environ["MINIO_PROMETHEUS_AUTH_TYPE"] = "public"
    with contextlib.closing(Minio(folder, tls=False)) as store:
        store.wait_until_ready()
        store.s3.create_bucket(Bucket="near", CreateBucketConfiguration={"LocationConstraint": REGION})
        os.environ.update(AWS_ACCESS_KEY_ID=store.access_key, AWS_SECRET_ACCESS_KEY=store.secret_key)
        yield store


def requests_to(store: Any) -> Report:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"{store.url}/minio/v2/metrics/cluster"
    ) as reply:
        found = re.findall(r'minio_s3_requests_total{api="(\w+)object".*} (\S+)', reply.read().decode())
    return {f"{verb}s": int(float(count)) for verb, count in found}


def status_of(point: Path) -> Report:
    report: Report = json.loads(harness.feedfs("status", point, "--json"))
    return report


@contextlib.contextmanager
def mounted(source: Path, point: Path, *flags: str) -> Iterator[Path]:
    point.mkdir()
    harness.feedfs("mount", source, point, "--cache-dir", f"{point}-cache", *flags)
    try:
        yield point
    finally:
        harness.feedfs("unmount", point)


def command_for(job: str, node: int, point: Path, port: int) -> list[str]:
    if job == "warm":
        return [str(harness.BIN / "feedfs"), "warm", str(point)]
    if job == "read":
        return ["sh", "-c", 'find "$0" -type f -print0 | sort -z | xargs -0 cat', str(point)]
    torchrun = f"torch.distributed.run --nnodes {NODES} --node_rank {node}"
    torchrun += f" --master_addr 127.0.0.1 --master_port {port}"
    job_file = str(harness.HERE / "ddp_job.py")
    return [
        str(python_with_current_torch()),
        "-m",
        *torchrun.split(),
        job_file,
        str(point),
        "--epochs",
        str(EPOCHS),
    ]


def traffic(case: str, share: bool, folder: Path) -> Report:
    name, sample, job = CASES[case]
    with harness.serve(corpora.make(name, WORK)) as origin, shared_store(folder) as store:
        harness.feedfs(
            "view", "create", "v", SOURCE, "--sample", sample, *harness.feedfs_flags(origin, folder)
        )
        harness.feedfs("view", "export", "v", folder / "v.feedfs", "--data-dir", folder / "data")
        flags = ["--shared-cache", "s3://near", "--shared-cache-endpoint-url", store.url] if share else []
        with contextlib.ExitStack() as stack:
            points = [
                stack.enter_context(
                    mounted(folder / "v.feedfs", folder / str(i), f"--node={i}/{NODES}", *flags)
                )
                for i in range(NODES)
            ]
            env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
            port, start, store_cpu = free_port(), time.monotonic(), cpu_seconds(store.process.pid)
            jobs = [
                subprocess.Popen(command_for(job, node, point, port), env=env, stdout=subprocess.DEVNULL)
                for node, point in enumerate(points)
            ]
            if any([each.wait() for each in jobs]):  # noqa: C419, since all are waited for
                sys.exit(f"a node failed in {case}")
            seconds = time.monotonic() - start
            reports = [status_of(point) for point in points]
            daemons_cpu = sum(cpu_seconds(report["pid"]) for report in reports)
        return {
            "case": case,
            "shared": share,
            "files": reports[0]["files"],
            "s": round(seconds, 1),
            "copies": round(origin.stats()["bytes"] / reports[0]["bytes"], 3),
            "origin_gets": origin.stats()["gets"],
            "store": requests_to(store) | {"cpu_s": round(cpu_seconds(store.process.pid) - store_cpu, 1)},
            "downloads": sum(report["downloads"]["requests"] for report in reports),
            "daemons_cpu_s": round(daemons_cpu, 1),
        }


def snapshot(count: int, folder: Path) -> Report:
    places = ["--cache-dir", str(folder / "cache"), "--data-dir", str(folder / "data")]
    create_s, create_mb = views.create(views.list_bucket(count, places), folder)
    start = time.monotonic()
    harness.feedfs("view", "export", "v", folder / "v.feedfs", *places)
    exported = time.monotonic()
    with mounted(folder / "v.feedfs", folder / "point") as point:
        mount_s = time.monotonic() - exported
        memory = Path(f"/proc/{status_of(point)['pid']}/status").read_text()
    return {
        "files": count,
        "create": {"s": round(create_s, 1), "mb": round(create_mb)},
        "catalog_mb": round((folder / "data/views/v.view").stat().st_size / 1e6),
        "export": {
            "s": round(exported - start, 1),
            "mb": round((folder / "v.feedfs").stat().st_size / 1e6, 1),
        },
        "mount": {
            "s": round(mount_s, 1),
            "mb": round(int(memory.split("VmHWM:")[1].split()[0]) * 1024 / 1e6),
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["traffic", "snapshot"])
    parser.add_argument("--case", choices=CASES, action="append", help="of traffic; repeatable")
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    runs: list[tuple[Any, ...]] = [(snapshot, 1_281_167), (snapshot, 12_811_670)]
    if arguments.part == "traffic":
        runs = [(traffic, case, share) for case in arguments.case or CASES for share in (True, False)]
    for measure, *settings in runs:
        with tempfile.TemporaryDirectory(dir=WORK) as folder:
            print(json.dumps(measure(*settings, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
