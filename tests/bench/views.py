"""Times `feedfs view create` over stored listings of several sizes, and prints a JSON line for each recipe.

The listings are of a made-up bucket with 1,000 classes, whose objects are never read.
"""

import argparse
import bisect
import json
import random
import shutil
import statistics
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import harness

CLASSES = 1000
FILTER = ["--where", "size > 20000 AND ext = 'jpg'"]
RECIPES = {
    "filter, sample 10%": [*FILTER, "--sample", "10%"],
    "filter, sample 90%": [*FILTER, "--sample", "90%"],
    "join, layout, split": [
        "--labels",
        "labels.csv",
        "--layout",
        "{breed}/{name}",
        "--split",
        "train=80,val=20",
    ],
}


def key(i: int, count: int) -> str:
    return f"n{i * CLASSES // count:04}/{i:08}.jpg"


def list_bucket(count: int, flags: list[str]) -> list[str]:
    """Stores the listing, and returns the flags that find it again."""

    class Bucket(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            after = query.get("continuation-token") or query.get("start-after", "")
            start = bisect.bisect_right(range(count), after, key=lambda i: key(i, count))
            end = min(count, start + 1000)
            objects = "".join(
                f"<Contents><Key>{key(i, count)}</Key><ETag>{i * 0x9E3779B97F4A7C15:032x}</ETag>"
                f"<Size>{10_000 + i * 7919 % 100_000}</Size>"
                "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
                for i in range(start, end)
            )
            more = (
                f"<NextContinuationToken>{key(end - 1, count)}</NextContinuationToken>" if end < count else ""
            )
            truncated = f"<IsTruncated>{str(end < count).lower()}</IsTruncated>"
            body = f"<ListBucketResult>{truncated}{more}{objects}</ListBucketResult>".encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = [*flags, "--endpoint-url", f"http://127.0.0.1:{server.server_port}", "--no-sign-request"]
        harness.feedfs("ls", "s3://data", "--left-out", *flags)
        server.shutdown()
    return [*flags, "--offline"]


def write_table(count: int, path: Path) -> None:
    """A row for each file, in scattered order, with 120 labels that have nothing to do with the folders."""
    generator = random.Random(0)
    with open(path, "w") as table:
        table.write("id,breed,score\n")
        for row in range(count):
            table.write(
                f"{row * 1_000_000_007 % count:08},breed{generator.randrange(120)},{generator.random():.4f}\n"
            )


def create(arguments: list[str], folder: Path) -> tuple[float, float]:
    shutil.rmtree(folder / "data", ignore_errors=True)
    return harness.measure(["view", "create", "v", "s3://data", *arguments], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[128_117, 1_281_167, 12_811_670])
    parser.add_argument("--runs", type=int, default=5, help="the median counts")
    parser.add_argument("--work", type=Path, default=harness.WORK, help="needs 5 GB")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for count in args.sizes:
        with tempfile.TemporaryDirectory(dir=args.work.resolve()) as folder:
            flags = list_bucket(count, ["--cache-dir", f"{folder}/cache", "--data-dir", f"{folder}/data"])
            write_table(count, Path(folder) / "labels.csv")
            for name, recipe in RECIPES.items():
                seconds, memory = zip(
                    *(create([*flags, *recipe], Path(folder)) for _ in range(args.runs)), strict=True
                )
                figures = {"s": round(statistics.median(seconds), 2), "slowest_s": round(max(seconds), 2)}
                print(
                    json.dumps({"files": count, "recipe": name, **figures, "mb": round(max(memory))}),
                    flush=True,
                )


if __name__ == "__main__":
    main()
