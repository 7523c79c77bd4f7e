"""Measures the daemon's CPU time for each file, and the most files a second, and prints a table.

docs/benchmarks.md has the method and the figures.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import corpora
import harness

READERS = 8


def make_pem(folder: Path) -> Path:
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=origin -keyout key -out certificate"
    )
    subprocess.run(
        [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    (folder / "both.pem").write_bytes((folder / "key").read_bytes() + (folder / "certificate").read_bytes())
    return folder / "both.pem"


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def checksum(root: Path, names: list[str]) -> int:
    return sum(zlib.crc32((root / name).read_bytes(), zlib.crc32(name.encode())) for name in names)


def read_all(root: Path, names: list[str]) -> int:
    with ProcessPoolExecutor(READERS) as pool:
        return sum(pool.map(checksum, [root] * READERS, [names[i::READERS] for i in range(READERS)]))


def cost_of(point: Path, files: int, work: Callable[[], object]) -> str:
    daemon = json.loads(harness.feedfs("status", point, "--json"))["pid"]
    start, before = time.monotonic(), cpu_seconds(daemon)
    work()
    seconds, used = time.monotonic() - start, cpu_seconds(daemon) - before
    return f"{1e6 * used / files:.0f} µs; {files / seconds:,.0f}"


def measure(dataset: Path, work: Path, pem: Path | None) -> list[str]:
    names = [str(path.relative_to(dataset)) for path in dataset.glob("*/*")]
    random.shuffle(names)
    expected = read_all(dataset, names)

    def read(point: Path) -> None:
        if read_all(point, names) != expected:
            sys.exit("feedfs delivered other data than the local disk")

    with harness.serve(dataset, pem=pem) as origin:
        with harness.mount("feedfs", origin, work) as mount:
            list(os.walk(mount.point))
            filling = cost_of(mount.point, len(names), lambda: harness.feedfs("warm", mount.point))
            cached = cost_of(mount.point, len(names), lambda: read(mount.point))
        with harness.mount("feedfs", origin, work, ["--cache-size", "4M"]) as mount:
            list(os.walk(mount.point))
            (mount.scratch / "order").write_text("\n".join(names))
            harness.feedfs("warm", "--order", mount.scratch / "order", mount.point)
            return [filling, cached, cost_of(mount.point, len(names), lambda: read(mount.point))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["fashion", "random", "photos"])
    parser.add_argument("--schemes", nargs="+", choices=["HTTP", "HTTPS"], default=["HTTP", "HTTPS"])
    parser.add_argument("--work", type=Path, default=harness.WORK, help="for datasets and caches")
    args = parser.parse_args()
    os.environ.update(AWS_ACCESS_KEY_ID="any", AWS_SECRET_ACCESS_KEY="any", AWS_EC2_METADATA_DISABLED="true")
    print("| Data | Over | Filling the cache | Reading from it | Streaming past it |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        pems = {"HTTP": None, "HTTPS": make_pem(Path(folder))}
        for data in args.data:
            for scheme in args.schemes:
                cells = measure(corpora.make(data, args.work), args.work, pems[scheme])
                print(f"| `{data}` | {scheme} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
