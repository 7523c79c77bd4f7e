"""Runs DLIO, unchanged, with MLPerf Storage's settings scaled to two cores: on a disk, then on a mount.

Run it with a Python 3.11 that has torch 2.2 or later. docs/benchmarks.md has the method and the figures.
"""

import argparse
import contextlib
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import environments
import harness
from harness import WORK, Report

# DLIO declares NVIDIA's DALI too, which it imports only if it is asked to use it.
PACKAGES = [
    "h5py",
    "hydra-core",
    "mpi4py",
    "mpich",
    "pandas",
    "psutil",
    "pydftracer==1.0.2",
    "tensorflow-cpu",
]
# A workload that DLIO 2.0.0 has, and what differs from it.
WORKLOADS = {
    "retinanet": """unet3d_h100 dataset.format=jpeg dataset.num_files_train=6000 dataset.record_length=322957
        dataset.record_length_stdev=0 dataset.record_length_resize=150528 reader.batch_size=24
        reader.read_threads=8 train.computation_time=0.095""",
    "unet3d": """unet3d_h100 dataset.num_files_train=504 dataset.record_length=4581270
        dataset.record_length_stdev=2135682""",
    "cosmoflow": "cosmoflow_h100 dataset.num_files_train=800 train.computation_time=0.028",
}


def run_dlio(command: list[str | Path], workload: str, files: Path, *settings: str) -> Report:
    """DLIO wants an empty folder beside the files, which a bucket cannot hold."""
    base, *changes = WORKLOADS[workload].split()
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        Path(folder, "train").symlink_to(files)
        Path(folder, "valid").mkdir()
        Path(folder, "tfrecord2idx").symlink_to("/bin/true")  # DALI's, for indexes that only DALI reads.
        env = os.environ | {"PATH": f"{os.environ['PATH']}:{folder}"}
        changes += [
            f"dataset.data_folder={folder}",
            f"output.folder={folder}/out",
            "workflow.checkpoint=False",
            *settings,
        ]
        words = ["-m", "dlio_benchmark.main", f"workload={base}", *(f"++workload.{each}" for each in changes)]
        ended = subprocess.run(
            ["timeout", "600", *command, *words], cwd=folder, env=env, capture_output=True, text=True
        )
        if ended.returncode != 0:
            sys.exit(ended.stderr[-3000:])
        summary = Path(folder, "out/summary.json")
        return dict(json.loads(summary.read_text())["metric"]) if summary.exists() else {}


def generated(python: Path, workload: str) -> Path:
    files = WORK / f"dlio-{workload}/data/train"
    if not files.exists():
        partial = files.with_name("partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        run_dlio([python], workload, partial, "workflow.generate_data=True", "workflow.train=False")
        partial.rename(files)
    return files


@contextlib.contextmanager
def forgetting(folder: Path) -> Iterator[None]:
    """Drops its files from the page cache every two seconds, as if they were far larger than the memory."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    paths = list(folder.iterdir())
    # In an order that the mount makes nothing of.
    files = [os.open(path, os.O_RDONLY) for path in random.SystemRandom().sample(paths, len(paths))]

    def forget() -> None:
        for file in files:
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)

    try:
        with harness.repeating(forget, 2):
            yield
    finally:
        for file in files:
            os.close(file)


def use_of(metric: Report) -> list[float]:
    return [round(each, 1) for each in metric["train_au_percentage"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()
    python = environments.python_with("dlio", PACKAGES, alone="dlio-benchmark==2.0.0")
    environments.leave_the_network()
    epochs = f"train.epochs={arguments.epochs}"
    for workload in arguments.workloads:
        files = generated(python, workload)
        size = sum(file.stat().st_size for file in files.iterdir())
        harness.load_into_page_cache(files)
        report: Report = {
            "workload": workload,
            "bytes": size,
            "local": use_of(run_dlio([python], workload, files, epochs)),
        }
        flags = ["--cache-size", f"{size // 10 >> 20}M"]
        with harness.serve(files) as origin, harness.mount("feedfs", origin, WORK, flags) as mount:
            job: list[str | Path] = [harness.BIN / "feedfs", "run", "--", python]
            with forgetting(mount.point):
                report["gets_before"] = origin.stats()["gets"]
                report["feedfs"] = use_of(run_dlio(job, workload, mount.point, epochs))
            report["origin"] = origin.stats()
            print(mount.feedfs("status"), file=sys.stderr)
        print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main()
