"""Runs one case on the local disk, then through each named mount, and prints a JSON line for each.

docs/benchmarks.md has the method and the figures.
"""

import argparse
import contextlib
import json
import mmap
import os
import secrets
import sys
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import corpora
import environments
import harness
import peers
from harness import Report

# The samples a second that the training step allows.
RATES = {"fashion": 2500} | dict.fromkeys(
    ["random", *corpora.ARCHIVES, "wide-shuffle", "wide-distributed"], 1000
)
CASES = [*RATES, "big", "weights", "wide", "far"]


def one_pass(start: float, checksum: int) -> Report:
    epoch = {"s": round(time.monotonic() - start, 2), "seen": 1, "checksum": checksum}
    return {"scan_s": 0, "epochs": [epoch]}


def read_through(path: Path) -> Report:
    start, checksum = time.monotonic(), 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block[:4096], checksum)
    return one_pass(start, checksum)


def load_weights(path: Path) -> Report:
    """Maps the file, and copies each tensor out in the model's order, as to a GPU."""
    start, checksum = time.monotonic(), 0
    staging = memoryview(bytearray(32 << 20))
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE) as mapped:
        base = 8 + int.from_bytes(mapped[:8], "little")
        header = json.loads(mapped[8:base])
        for name in sorted(header, key=lambda name: int(name.split(".")[1])):
            begin, end = header[name]["data_offsets"]
            staging[: end - begin] = memoryview(mapped)[base + begin : base + end]
            checksum = zlib.crc32(staging[: min(4096, end - begin)], checksum)
    return one_pass(start, checksum)


def walk(root: Path) -> Report:
    """Lists every folder, as ImageFolder does."""
    start, checksum = time.monotonic(), 0
    for folder, _, names in sorted(os.walk(root)):
        checksum = zlib.crc32("/".join([os.path.relpath(folder, root), *sorted(names)]).encode(), checksum)
    return one_pass(start, checksum)


def consume(case: str, root: Path, loader_flags: list[str], *, lookahead: bool = False) -> Report:
    if case in RATES:
        return harness.train(root, loader_flags, lookahead=lookahead)
    if case == "big":
        return read_through(root / "blob.bin")
    if case == "weights":
        return load_weights(root / "model.safetensors")
    with ProcessPoolExecutor(1) as pool:  # Out of the way of the thread that watches the heap.
        return pool.submit(walk, root).result()


@contextlib.contextmanager
def watch_heap(report: Report) -> Iterator[None]:
    """Records the most anonymous memory that a feedfs process is seen to hold, from its very start."""

    def heaps() -> Iterator[int]:
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, IndexError):
                if os.readlink(f"/proc/{pid}/exe") == str(harness.BIN / "feedfs"):
                    yield int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) << 10

    def watch() -> None:
        report["heap_mb"] = max([report.get("heap_mb", 0), *(round(heap / 1e6) for heap in heaps())])

    with harness.repeating(watch, 0.1):
        yield


def through_mount(args: argparse.Namespace, system: str, dataset: Path, loader_flags: list[str]) -> Report:
    case = args.case
    report: Report = {"system": system}
    with contextlib.ExitStack() as stack:
        origin = stack.enter_context(harness.serve(dataset))
        if case == "wide" and system == "feedfs":
            stack.enter_context(watch_heap(report))
        cache_bytes = 1 << 30 if case.startswith("wide-") else None
        flags = ["--expand=merge"] if case in corpora.ARCHIVES else []
        flags += ["-o", f"max_read={args.max_read}"] if args.max_read else []
        mount = stack.enter_context(harness.mount(system, origin, args.work, flags, cache_bytes=cache_bytes))
        result = consume(case, mount.point, loader_flags, lookahead=args.run and system == "feedfs")
        report.update(mount_s=mount.seconds, **result, origin=origin.stats())
    return report


def warm_from_afar(system: str, work: Path) -> Report:
    """A store 300 ms away needs as many requests in flight as a machine ten times as fast does."""
    with (
        harness.serve(corpora.make("fashion", work), delay_ms=300) as origin,
        harness.mount(system, origin, work) as mount,
    ):
        start = time.monotonic()
        mount.feedfs("warm")
        return {"system": system, "warm_s": round(time.monotonic() - start, 1), "origin": origin.stats()}


def seconds_for(samples: int, epoch: Report) -> float:
    """Projected from the pace after the first batch, unless the epoch had just that many."""
    start = epoch.get("first_batch_s", 0)
    return float(start + (epoch["s"] - start) * samples / epoch["seen"])


def compare(report: Report, local: Report) -> None:
    """Each epoch is set against the local disk's time for as many samples."""
    pairs = list(zip(report["epochs"], local["epochs"], strict=False))
    for ours, theirs in pairs:
        sum_of = "checksum" if ours["seen"] == theirs["seen"] else "head"
        if ours[sum_of] and ours[sum_of] != theirs[sum_of]:
            sys.exit(f"{report['system']} delivered other data than the local disk")
    bases = [seconds_for(ours["seen"], theirs) for ours, theirs in pairs]
    report["epoch_ratios"] = [
        round(ours["s"] / base, 3) for (ours, _), base in zip(pairs, bases, strict=True)
    ]
    report["total_ratio"] = round(harness.total_seconds(report) / (local["scan_s"] + sum(bases)), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument(
        "systems", nargs="+", help=f"feedfs, {', '.join(peers.NAMES)}, or the path of another feedfs"
    )
    parser.add_argument("--work", type=Path, default=harness.WORK, help="for datasets and caches, 7 GB")
    parser.add_argument(
        "--limit", nargs="+", help="the seconds of each epoch [60 for wide-*; else inf inf, or 20 for a peer]"
    )
    parser.add_argument("--local-limit", nargs="+", help="the same for the local disk, if they differ")
    parser.add_argument("--model", help="one of torchvision's, to train in place of a sleep")
    parser.add_argument("--rate", help="the samples a second that the sleep allows")
    parser.add_argument(
        "--run", action="store_true", help="start the loader by 'feedfs run', for the lookahead"
    )
    parser.add_argument("--max-read", help="the bytes that feedfs's kernel cuts reads to, such as 131072")
    parser.add_argument("--batch", default="64")
    parser.add_argument("--workers", default="4")
    args = parser.parse_args()
    if others := [name for name in args.systems if name in peers.NAMES]:
        peers.require(others, args.work)
        environments.leave_the_network()
    if args.case == "far":
        for system in args.systems:
            print(json.dumps(warm_from_afar(system, args.work)), flush=True)
        return
    dataset = corpora.make("wide" if args.case.startswith("wide") else args.case, args.work)
    loose = corpora.make("random", args.work) if args.case in corpora.ARCHIVES else dataset
    flags = ["--seed", str(secrets.randbits(63)), "--batch", args.batch, "--workers", args.workers]
    flags += ["--rate", args.rate or str(RATES.get(args.case, 0))]
    flags += ["--model", args.model] if args.model else []
    limit = args.limit or (["60"] if args.case.startswith("wide-") else ["inf", "inf"])
    if args.case.startswith("wide-"):
        sampler = "distributed" if args.case == "wide-distributed" else "random"
        flags += ["--sampler", sampler]
        harness.load_into_page_cache(corpora.make("random", args.work))  # Which its files are links to.
    elif args.case != "wide":
        for folder in {dataset, loose}:
            harness.load_into_page_cache(folder)

    local = consume(args.case, loose, [*flags, "--limit", *(args.local_limit or limit)])
    print(json.dumps({"system": "local", **local}), flush=True)
    for system in args.systems:
        seconds = args.limit or (["20"] if system in peers.NAMES else limit)
        report = through_mount(args, system, dataset, [*flags, "--limit", *seconds])
        compare(report, local)
        print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main()
