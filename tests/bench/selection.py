"""Times --select and --dedup on as many embeddings as ImageNet has. The files are empty, and listed once."""

import argparse
import time

import harness
import numpy as np
from harness import WORK

FILES, WIDTH, CLASSES, TWINS = 1_281_167, 512, 1000, 50_000


def make() -> None:
    """Each class is a cloud round its middle. The last rows repeat the first, at a cosine of about 0.98."""
    rng = np.random.default_rng(0)
    rows = np.empty((FILES, WIDTH), np.float32)
    for label, part in enumerate(np.array_split(np.arange(FILES), CLASSES)):
        folder = WORK / f"selection/n{label:04}"
        folder.mkdir(parents=True, exist_ok=True)
        for index in part:
            (folder / f"{index:07}.jpg").touch()
        rows[part] = rng.normal(0, 0.5, WIDTH) + rng.standard_normal((len(part), WIDTH), np.float32)
    rows[-TWINS:] = rows[:TWINS] + rng.normal(0, 0.227, (TWINS, WIDTH))
    np.save(WORK / "selection.npy", rows)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not (WORK / "selection.npy").exists():
        make()
    places = [
        "--cache-dir",
        str(WORK / "selection-cache"),
        "--data-dir",
        str(WORK / "selection-data"),
        "--max-age",
        "1d",
    ]
    harness.feedfs("ls", WORK / "selection", *places)
    embeddings = ["--embeddings", str(WORK / "selection.npy")]
    for recipe in (
        "--sample 10%",
        "--sample 10% --select coverage --score stem%997",
        "--sample 10% --select kcenter",
        "--sample 10% --select kcenter --balance none",
        "--dedup 0.97",
    ):
        flags = recipe.split(" ") + (embeddings if "kcenter" in recipe or "dedup" in recipe else [])
        start = time.monotonic()
        summary = harness.feedfs("view", "create", "v", "--force", WORK / "selection", *places, *flags)
        print(f"{time.monotonic() - start:6.1f} s  {recipe}: {summary.splitlines()[0]}", flush=True)


if __name__ == "__main__":
    main()
