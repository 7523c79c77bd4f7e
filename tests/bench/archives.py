"""Times indexing archives and reading their members in a shuffled order, and prints a JSON line a system.

docs/benchmarks.md has the method and the figures.
"""

import argparse
import json
import random
import sys
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import corpora
import harness

READERS = 4


def read(root: Path, names: list[str], deadline: float) -> dict[str, int]:
    checksums = {}
    for name in names:
        if time.monotonic() > deadline:
            break
        checksums[name] = zlib.crc32((root / name).read_bytes())
    return checksums


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=corpora.ARCHIVES)
    parser.add_argument("systems", nargs="+", choices=["feedfs", "ratarmount-s3", "ratarmount-http"])
    parser.add_argument("--work", type=Path, default=harness.WORK, help="for datasets and caches")
    parser.add_argument("--limit", type=float, default=20, help="seconds of reading")
    parser.add_argument("--cache-size", help="feedfs's, if not the default")
    args = parser.parse_args()
    loose, dataset = corpora.make("random", args.work), corpora.make(args.case, args.work)
    names = [str(path.relative_to(loose)) for path in loose.glob("*/*.jpg")]
    random.shuffle(names)  # Seeded by the system, so that no reader can foresee it.
    flags = ["--expand=merge", *(["--cache-size", args.cache_size] if args.cache_size else [])]

    for system in args.systems:
        harness.load_into_page_cache(dataset)
        with (
            harness.serve(dataset) as origin,
            harness.mount(system, origin, args.work, flags) as mount,
            ProcessPoolExecutor(READERS) as pool,
        ):
            indexed, start = origin.stats(), time.monotonic()
            parts = [
                pool.submit(read, mount.point, names[i::READERS], start + args.limit) for i in range(READERS)
            ]
            checksums = {name: checksum for part in parts for name, checksum in part.result().items()}
            seconds, total = time.monotonic() - start, origin.stats()
        if checksums != read(loose, list(checksums), float("inf")):
            sys.exit(f"{system} delivered other data than the local disk")
        report = {
            "system": system,
            "index_s": mount.seconds,
            "index_mb": round(indexed["bytes"] / 1e6),
            "files": len(checksums),
            "files_per_s": round(len(checksums) / seconds, 1),
            "read_mb": round((total["bytes"] - indexed["bytes"]) / 1e6),
            "read_gets": total["gets"] - indexed["gets"],
        }
        print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main()
