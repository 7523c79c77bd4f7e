"""Runs the zoo's unchanged scripts on the local disk, and on a cold mount whose cache holds a sixteenth.

docs/benchmarks.md has the method and the figures.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import corpora
import environments
import harness
import peers
import zoo_cases
from harness import Report
from zoo_cases import CASES, LARGE

COUNTS = {"yolo": 20_000, "volumes": 4000}
LARGE_MEGABYTES = 1536
PEERS_SHARE = 0.05  # Of the samples, since the other mounts are slow.


def python_with_frameworks(work: Path) -> Path:
    prefix = work / "environments/frameworks"
    if not (prefix / "bin/python").exists():
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, *channel, *zoo_cases.PACKAGES], check=True
        )
    return prefix / "bin/python"


def seconds_a_sample(ranks: list[Report]) -> float:
    return float(max(each["seconds"] / each["same"]["samples"] for each in ranks))


def measure(name: str, python: Path, work: Path, seconds: int, beside: list[str]) -> Report:
    case, root = CASES[name], work / "zoo-root"

    def run(folder: Path, *launcher: str | Path, samples: int = seconds * case.rate) -> list[Report]:
        # Ultralytics' list of labels holds only for the path that it was made at.
        root.unlink(missing_ok=True)
        root.symlink_to(folder)
        return zoo_cases.run([*launcher, python], name, root, case.rate, samples, harness.without_proxies())

    def write(out: Path, _: Path) -> None:
        if name in LARGE:
            return zoo_cases.write_large(python, case.data, out, LARGE_MEGABYTES)
        zoo_cases.write(case.data, out, COUNTS[case.data], 256)

    dataset = corpora.make(case.data, work, None if case.data in corpora.WRITERS else write)
    if case.data == "yolo" and not (dataset / "labels.cache").exists():
        run(dataset, samples=1)
    harness.load_into_page_cache(dataset)
    size = sum(path.stat().st_size for path in dataset.rglob("*") if path.is_file())
    local = run(dataset)
    with (
        harness.serve(dataset) as origin,
        harness.mount("feedfs", origin, work, cache_bytes=size // 16) as mount,
    ):
        mounted = run(mount.point, harness.BIN / "feedfs", "run", "--")
        status = json.loads(harness.feedfs("status", mount.point, "--json"))
    if [each["same"] for each in mounted] != [each["same"] for each in local]:
        sys.exit(f"{name} trained otherwise on the mount than on the local disk")
    others = {}
    for peer in beside:
        with (
            harness.serve(dataset) as origin,
            harness.mount(peer, origin, work, cache_bytes=size // 16) as mount,
        ):
            slow = run(mount.point, samples=int(PEERS_SHARE * seconds * case.rate))
        others[peer] = round(seconds_a_sample(slow) / seconds_a_sample(local), 1)
    population = local[0]["population"]
    used = size * local[0]["same"]["samples"] / population if population else status["reads"]["bytes"]
    return {
        "script": name,
        "local_s": max(each["seconds"] for each in local),
        "ratio": round(seconds_a_sample(mounted) / seconds_a_sample(local), 3),
        "beside": others,
        "downloaded_per_used": round(status["downloads"]["bytes"] / used, 3),
        "waits": status["reads"]["waited"],
        "problems": [each["problem"] for each in status["lookaheads"] if each["problem"]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", metavar="SCRIPT", help=f"of {', '.join(CASES)} [all]")
    parser.add_argument("--work", type=Path, default=harness.WORK, help="for datasets and libraries, 24 GB")
    parser.add_argument(
        "--python", type=Path, help="one that has the frameworks [installed from conda-forge]"
    )
    parser.add_argument("--seconds", type=int, default=20, help="of training, at the step's rate")
    parser.add_argument("--beside", nargs="+", choices=peers.NAMES, default=[], help="other mounts")
    args = parser.parse_args()
    peers.require(args.beside, args.work)
    python = args.python or python_with_frameworks(args.work)
    environments.leave_the_network()
    for name in args.scripts or CASES:
        print(json.dumps(measure(name, python, args.work, args.seconds, args.beside)), flush=True)


if __name__ == "__main__":
    main()
