"""Measures the daemon's CPU time for each file, and the most files a second, and prints a table.

docs/benchmarks.md has the method and the figures.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import corpora
import harness

READERS = max(8, os.cpu_count() or 0)
TURNS = 5
STORES = ["HTTP", "HTTPS", "S3-like"]


def checksum(root: Path, names: list[str]) -> int:
    return sum(zlib.crc32((root / name).read_bytes(), zlib.crc32(name.encode())) for name in names)


def read_all(root: Path, names: list[str]) -> int:
    with ProcessPoolExecutor(READERS) as pool:
        return sum(pool.map(checksum, [root] * READERS, [names[i::READERS] for i in range(READERS)]))


def cell(mounts: list[harness.Mount], files: int, work: Callable[[harness.Mount, slice], object]) -> str:
    """Two builds take turns at parts of the work, since a shared machine's speed drifts."""
    daemons = [json.loads(mount.feedfs("status", "--json"))["pid"] for mount in mounts]
    start, before = time.monotonic(), list(map(harness.cpu_seconds, daemons))
    turns = TURNS if len(mounts) > 1 else 1
    for turn in range(turns):
        for mount in mounts:
            work(mount, slice(turn, None, turns))
    seconds = time.monotonic() - start
    own, *other = (
        1e6 * (harness.cpu_seconds(pid) - was) / files for pid, was in zip(daemons, before, strict=True)
    )
    return (
        f"{own:.0f} of {other[0]:.0f} µs: {own / other[0]:.2f}"
        if other
        else f"{own:.0f} µs; {files / seconds:,.0f}"
    )


def measure(systems: list[str], origin: harness.Origin, work: Path) -> list[str]:
    names = [str(path.relative_to(origin.dataset)) for path in origin.dataset.glob("*/*")]
    random.shuffle(names)
    folders = sorted(os.listdir(origin.dataset))

    def fill(mount: harness.Mount, part: slice) -> None:
        assert mount.program
        paths = [mount.point / folder for folder in folders[part]] if part.step > 1 else [mount.point]
        harness.feedfs("warm", *paths, program=mount.program)

    def read(mount: harness.Mount, part: slice) -> None:
        if read_all(mount.point, names[part]) != expected[part.start, part.step]:
            sys.exit("feedfs delivered other data than the local disk")

    def stream(mount: harness.Mount, part: slice) -> None:
        (mount.scratch / "order").write_text("\n".join(names[part]))
        mount.feedfs("warm", "--order", mount.scratch / "order")
        read(mount, part)

    parts = [(0, 1), *((turn, TURNS) for turn in range(TURNS))]
    expected = {(first, step): read_all(origin.dataset, names[first::step]) for first, step in parts}
    cells = []
    for flags, phases in [([], [fill, read]), (["--cache-size", "4M"], [stream])]:
        with ExitStack() as stack:
            mounts = [stack.enter_context(harness.mount(system, origin, work, flags)) for system in systems]
            for mount in mounts:
                list(os.walk(mount.point))
            cells += [cell(mounts, len(names), phase) for phase in phases]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["fashion", "random", "photos"])
    parser.add_argument("--stores", nargs="+", choices=STORES, default=STORES)
    parser.add_argument("--beside", type=Path, help="another build's feedfs, to take turns with")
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
                    cells = measure(systems, origin, args.work)
                print(f"| `{data}` | {store} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
