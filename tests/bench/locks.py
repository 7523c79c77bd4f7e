"""Shows which of the daemon's locks its threads share, by how often each changes hands.

docs/benchmarks.md has the method and the figures.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path

import corpora
import cost
import harness
import numpy as np

COUNT = np.dtype([(name, "u8") for name in ("mutex", "locks", "handovers", "thread", "caller")])


def name_of(caller: int, pid: int) -> str:
    """The library that has this address, or in feedfs itself the function."""
    maps = re.findall(r"^(\w+)-(\w+) .* (\S+)$", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    spans = [(int(begin, 16), int(end, 16), str(path)) for begin, end, path in maps]
    path = next(path for begin, end, path in spans if begin <= caller < end)
    if ".so" in path:
        return Path(path).name
    offset = caller - min(begin for begin, _, other in spans if other == path)
    frames = subprocess.check_output(["addr2line", "-Cfie", path, hex(offset)], text=True).splitlines()
    return frames[-2].partition("(")[0].removeprefix("feedfs::")


def profile(mount: harness.Mount, counts_file: Path, names: list[str]) -> None:
    pid = json.loads(mount.feedfs("status", "--json"))["pid"]
    before = np.fromfile(counts_file, COUNT)
    cost.read_all(mount.point, names)
    counts = np.fromfile(counts_file, COUNT)
    locks, handovers = ((counts[field] - before[field]) / len(names) for field in ("locks", "handovers"))
    busiest: dict[str, tuple[float, float]] = {}
    for slot in np.argsort(-handovers)[:200]:
        if handovers[slot] >= 0.005:
            busiest.setdefault(name_of(int(counts["caller"][slot]), pid), (locks[slot], handovers[slot]))
    for name, (taken, changed) in busiest.items():
        print(f"  {taken:6.2f} locks, {changed:5.2f} handovers: {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=harness.WORK, help="for datasets and caches")
    work = parser.parse_args().work
    dataset = corpora.make("random", work)
    names = [str(path.relative_to(dataset)) for path in dataset.glob("*/*")]
    random.shuffle(names)
    with tempfile.TemporaryDirectory() as folder, harness.serve(dataset) as origin:
        for title, flags in {"From the cache": [], "Streamed": ["--cache-size", "4M"]}.items():
            counts = Path(folder) / title
            os.environ.update(LD_PRELOAD=str(harness.BIN / "liblock_counter.so"), LOCK_COUNTS=str(counts))
            with harness.mount("feedfs", origin, work, flags) as mount:
                del os.environ["LD_PRELOAD"]
                list(os.walk(mount.point))
                (mount.scratch / "order").write_text("\n".join(names))
                mount.feedfs("warm", *(["--order", str(mount.scratch / "order")] if flags else []))
                print(f"{title}, the busiest mutex of each kind, for each file:")
                profile(mount, counts, names)


if __name__ == "__main__":
    main()
