"""Measures the daemon's CPU time for each file, and the most files a second, and prints a table.

docs/benchmarks.md has the method and the figures.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import corpora
import harness

READERS = 8
STORES = ["HTTP", "HTTPS", "S3-like"]


class Cost(NamedTuple):
    microseconds: float
    files_per_second: float


def checksum(root: Path, names: list[str]) -> int:
    return sum(zlib.crc32((root / name).read_bytes(), zlib.crc32(name.encode())) for name in names)


def read_all(root: Path, names: list[str]) -> int:
    with ProcessPoolExecutor(READERS) as pool:
        return sum(pool.map(checksum, [root] * READERS, [names[i::READERS] for i in range(READERS)]))


def cost_of(mount: harness.Mount, files: int, work: Callable[[], object]) -> Cost:
    daemon = json.loads(mount.feedfs("status", "--json"))["pid"]
    start, before = time.monotonic(), harness.cpu_seconds(daemon)
    work()
    seconds, used = time.monotonic() - start, harness.cpu_seconds(daemon) - before
    return Cost(1e6 * used / files, files / seconds)


def measure(system: str, origin: harness.Origin, work: Path) -> list[Cost]:
    names = [str(path.relative_to(origin.dataset)) for path in origin.dataset.glob("*/*")]
    random.shuffle(names)
    expected = read_all(origin.dataset, names)

    def read(mount: harness.Mount) -> None:
        if read_all(mount.point, names) != expected:
            sys.exit("feedfs delivered other data than the local disk")

    def stream(mount: harness.Mount) -> None:
        mount.feedfs("warm", "--order", mount.scratch / "order")
        read(mount)

    with harness.mount(system, origin, work) as mount:
        list(os.walk(mount.point))
        filling = cost_of(mount, len(names), lambda: mount.feedfs("warm"))
        cached = cost_of(mount, len(names), lambda: read(mount))
    with harness.mount(system, origin, work, ["--cache-size", "4M"]) as mount:
        list(os.walk(mount.point))
        (mount.scratch / "order").write_text("\n".join(names))
        return [filling, cached, cost_of(mount, len(names), lambda: stream(mount))]


def cell(runs: list[list[list[Cost]]], phase: int) -> str:
    """The medians of `runs`, in each of which this build is first."""
    own, *other = (
        Cost(*map(statistics.median, zip(*(costs[phase] for costs in build), strict=True)))
        for build in zip(*runs, strict=True)
    )
    share = (
        f" ({own.microseconds / other[0].microseconds:.2f} of {other[0].microseconds:.0f})" if other else ""
    )
    return f"{own.microseconds:.0f} µs{share}; {own.files_per_second:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["fashion", "random", "photos"])
    parser.add_argument("--stores", nargs="+", choices=STORES, default=STORES)
    parser.add_argument("--beside", type=Path, help="another build's feedfs, to take turns with")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--work", type=Path, default=harness.WORK, help="for datasets and caches")
    args = parser.parse_args()
    os.environ.update(AWS_ACCESS_KEY_ID="any", AWS_SECRET_ACCESS_KEY="any", AWS_EC2_METADATA_DISABLED="true")
    systems = ["feedfs", *([str(args.beside.resolve())] if args.beside else [])]
    print("| Data | Store | Filling the cache | Reading from it | Streaming past it |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        pem = harness.make_pem(Path(folder))
        for data in args.data:
            for store in args.stores:
                with harness.serve(
                    corpora.make(data, args.work),
                    pem=None if store == "HTTP" else pem,
                    options=harness.LIKE_S3 if store == "S3-like" else (),
                ) as origin:
                    runs = [[measure(each, origin, args.work) for each in systems] for _ in range(args.runs)]
                print(f"| `{data}` | {store} | {' | '.join(cell(runs, i) for i in range(3))} |", flush=True)


if __name__ == "__main__":
    main()
