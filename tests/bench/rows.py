"""Trains on `random` as Parquet shards, through feedfs and by load_dataset. Prints a JSON line a way.

docs/benchmarks.md has the method and the figures.
"""

import argparse
import json
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import corpora
import environments
import harness
import measure
from harness import HERE, Origin, Report
from lookahead import python_with_frameworks

RECIPE = ("--rows", "--layout", "{label}/{name}")
WAYS = ("feedfs", "feedfs-run", "export", "load_dataset", "streaming")


def disk_mb(folder: Path) -> int:
    return round(sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / 1e6)


class Bench:
    def __init__(self, python: Path, work: Path) -> None:
        self.python, self.work, self.seed = python, work, str(secrets.randbits(31))

    def job(self, *arguments: str | Path, prefix: Sequence[str | Path] = (), home: str = "") -> Report:
        command = [*prefix, self.python, "-W", "ignore", HERE / "rows_job.py", self.seed, *arguments]
        quiet = {"HF_HOME": home, "HF_DATASETS_DISABLE_PROGRESS_BARS": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        ended = subprocess.run(
            command, check=True, stdout=subprocess.PIPE, env=os.environ | quiet, timeout=1800
        )
        report: Report = json.loads(ended.stdout)
        return report

    def write(self, layout: str) -> Path:
        def shards(out: Path, work: Path) -> None:
            self.job("write", corpora.make("random", work), out, layout)

        return corpora.make(f"parquet-{layout}", self.work, shards)

    def by_datasets(self, way: str, origin: Origin) -> Report:
        urls = [f"{origin.url}/data/train/{path.name}" for path in sorted(origin.dataset.iterdir())]
        with tempfile.TemporaryDirectory(dir=self.work) as home:
            return self.job(way, *urls, home=home) | {"disk_mb": disk_mb(Path(home))}

    def by_feedfs(self, way: str, origin: Origin) -> Report:
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            source, flags = harness.SOURCE, list(RECIPE)
            if way == "export":
                source, elsewhere = f"{folder}/rows.export", harness.feedfs_flags(origin, Path(folder))
                harness.feedfs("view", "create", "rows", harness.SOURCE, *RECIPE, *elsewhere)
                harness.feedfs("view", "export", "rows", source, *elsewhere)
                flags = ["--cache-size", f"{disk_mb(origin.dataset) * 10**6 // 16}"]
            before = origin.stats()["bytes"]
            with harness.mount("feedfs", origin, self.work, flags, source) as mount:
                prefix: list[str | Path] = [] if way == "feedfs" else [harness.BIN / "feedfs", "run", "--"]
                # A second epoch would come from the kernel's pages, and so say nothing of a small cache.
                report = self.job("once" if way == "export" else "folder", mount.point, prefix=prefix)
                time.sleep(1)  # For what is still being saved.
                return report | {
                    "mount_s": mount.seconds,
                    "disk_mb": disk_mb(mount.scratch / "cache"),
                    "before": before,
                }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--layouts",
        nargs="+",
        choices=["4.6", "4.1", "4.0"],
        default=["4.6"],
        help="as this version of datasets writes",
    )
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--python", type=Path, help="one with torchvision and datasets, else it is installed")
    parser.add_argument("--work", type=Path, default=harness.WORK, help="for datasets and caches, 11 GB")
    args = parser.parse_args()
    bench = Bench(args.python or python_with_frameworks(args.work), args.work)
    environments.leave_the_network()
    loose = corpora.make("random", args.work)
    used = sum(path.stat().st_size for path in loose.glob("*/*"))
    harness.load_into_page_cache(loose)
    local = bench.job("folder", loose)
    print(json.dumps({"system": "local", **local}), flush=True)
    for layout in args.layouts:
        dataset = bench.write(layout)
        for way in args.ways:
            harness.load_into_page_cache(dataset)
            with harness.serve(dataset) as origin:
                report = (bench.by_datasets if way in ("load_dataset", "streaming") else bench.by_feedfs)(
                    way, origin
                )
                downloaded = origin.stats()["bytes"] - report.pop("before", 0)
            report = {"system": way, "layout": layout, **report}
            report["downloaded_over_size"] = round(downloaded / used, 3)
            report["first_batch_s"] = round(report["first_batch_s"] + report.get("mount_s", 0), 2)
            measure.compare(report, local | {"epochs": local["epochs"][: len(report["epochs"])]})
            print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main()
