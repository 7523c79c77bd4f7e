"""Times the cutting of a COCO file of 450 MB, and `feedfs check` beside `feedfs warm`, from an empty cache.

It prints a JSON line for each, with the median of the runs.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import corpora
import harness

IMAGES = 118_287  # As in train2017, which has 860,001 objects.
INSTANCES = "annotations/instances_train2017.json"
SPLIT = ["--split", "train=90,val=10"]
RECIPES = {
    "split": SPLIT,
    "filter by its labels, split": [
        "--labels",
        f"{harness.SOURCE}/{INSTANCES}",
        "--where",
        "label != 'class 1'",
        *SPLIT,
    ],
}


def write_coco(out: Path, _: Path) -> None:
    """Outlines are most of it, as in the real one. The images are never read."""
    generator = random.Random(0)
    for folder in ("train2017", "annotations"):
        (out / folder).mkdir(parents=True)
    images = [{"file_name": f"{i:012}.jpg", "height": 480, "width": 640, "id": i} for i in range(IMAGES)]
    for i in range(IMAGES):
        (out / f"train2017/{i:012}.jpg").write_text(str(i))
    categories = [{"id": i, "name": f"class {i}"} for i in range(80)]
    with open(out / INSTANCES, "w") as file:
        file.write(json.dumps({"images": images, "categories": categories})[:-1] + ', "annotations": [')
        for i in range(860_001):
            points = [generator.randrange(64000) / 100 for _ in range(2 * generator.randrange(11, 46))]
            fields = {
                "segmentation": [points],
                "area": generator.random() * 1e4,
                "iscrowd": 0,
                "bbox": points[:4],
            }
            ids = {"image_id": generator.randrange(IMAGES), "category_id": generator.randrange(80), "id": i}
            file.write("," * (i > 0) + json.dumps(fields | ids, separators=(",", ":")))
        file.write("]}")


def from_cold(origin: harness.Origin, work: Path, arguments: list[str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        codes = (0, 1) if arguments[0] == "check" else (0,)
        return harness.measure([*arguments, *harness.feedfs_flags(origin, Path(scratch))], work, codes)


def warm(origin: harness.Origin, work: Path, flags: list[str]) -> float:
    with harness.mount("feedfs", origin, work, flags) as mount:
        start = time.monotonic()
        mount.feedfs("warm")
        return mount.seconds + time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["annotations", "fashion", "random", "shards"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--link", type=float, default=0, help="the link's MB/s, if it is to have a limit")
    parser.add_argument("--work", type=Path, default=harness.WORK)
    args = parser.parse_args()
    runs = range(args.runs)
    for name in args.corpora:
        dataset = corpora.make(name, args.work, write_coco if name == "annotations" else None)
        with harness.serve(dataset, args.link) as origin:
            if name == "annotations":
                for label, recipe in RECIPES.items():
                    command = ["view", "create", "v", harness.SOURCE, *recipe]
                    seconds, memory = zip(*(from_cold(origin, args.work, command) for _ in runs), strict=True)
                    size = round((dataset / INSTANCES).stat().st_size / 1e6)
                    figures = {
                        "file_mb": size,
                        "s": round(statistics.median(seconds), 1),
                        "mb": round(max(memory)),
                    }
                    print(json.dumps({"recipe": label, **figures}), flush=True)
                continue
            flags = ["--expand"] * (name == "shards")
            checks = [from_cold(origin, args.work, ["check", harness.SOURCE, *flags])[0] for _ in runs]
            warms = [warm(origin, args.work, flags) for _ in runs]
            figures = {
                "check_s": round(statistics.median(checks), 1),
                "warm_s": round(statistics.median(warms), 1),
            }
            print(json.dumps({"corpus": name, **figures}), flush=True)


if __name__ == "__main__":
    main()
