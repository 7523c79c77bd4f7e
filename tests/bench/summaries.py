"""Measures what summaries, active learning and the samplers are worth, on Fashion-MNIST through a mount.

Each part leaves its figures in the work folder, for summaries_report.py.
"""

import argparse
import itertools
import json
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import corpora
import harness
import small_cnn
import torch
from harness import SOURCE, WORK, Report
from small_cnn import BATCH, Learner
from torch.utils.data import DataLoader, RandomSampler

sys.path.insert(0, str(harness.HERE.parents[1] / "python"))
import feedfs

SEEDS = (0, 1, 2)
EMBEDDINGS = WORK / "fashion.npy"
STEPS = {"1%": 500, "10%": 1500, "30%": 2500, "100%": 4000}
ROUNDS, PICKS_A_ROUND, STEPS_A_ROUND = 6, 500, 600
LINK_MB_PER_S, SMALL_CACHE, TARGET, LONGEST_S = 0.125, 16 << 20, 88.0, 600
# A whole run from a small cache: its steps a second, and links that bring a 32nd and an 8th of what it draws.
PACE, LINKS_MB_PER_S, CACHE_SHARES = 50, (0.1, 0.4), (0.1, 0.03)
CACHE_BYTES_A_FILE = 300  # What the cache needs for each, beside its content.


@cache
def test_set() -> tuple[Any, Any]:
    return small_cnn.load(small_cnn.folder(corpora.make("fashion-test", WORK)))


def make_view(point: Path, flags: list[str], name: str, *recipe: str) -> tuple[Any, Any]:
    harness.feedfs("view", "create", name, SOURCE, *recipe, *flags, "--max-age", "1h")
    return small_cnn.load(small_cnn.folder(point / ".views" / name))


def select(point: Path, flags: list[str], seed: int) -> list[Report]:
    """A sample's score is its loss in the second of two epochs over everything."""
    dataset = small_cnn.folder(point)
    everything = small_cnn.load(dataset)
    Learner(seed).fit(*everything, 2 * len(dataset) // BATCH, feedfs.Scores(dataset, f"loss{seed}").report)
    score = ["--score", f"loss{seed}"]
    methods = {
        "random": [],
        "kcenter": ["--select", "kcenter", "--embeddings", str(EMBEDDINGS)],
        "top": ["--select", "top", *score],
        "coverage": ["--select", "coverage", *score],
        "coverage, dropping 30%": ["--select", "coverage", *score, "--drop-hardest", "30%"],
    }
    runs: list[Report] = []
    for share, method in [*itertools.product(("1%", "10%", "30%"), methods), ("100%", "random")]:
        data = make_view(
            point, flags, f"{seed}-{len(runs)}", "--sample", share, "--seed", str(seed), *methods[method]
        )
        accuracy = Learner(seed).fit(*data, STEPS[share]).accuracy(*test_set())
        runs.append({"method": method, "share": share, "seed": seed, "accuracy": accuracy})
    return runs


def active(point: Path, flags: list[str], seed: int) -> list[Report]:
    """No pick sees a label. The first round's are at random."""
    dataset = small_cnn.folder(point)
    pool, _ = small_cnn.load(dataset)
    doubts = feedfs.Scores(dataset, f"doubt{seed}")
    methods = {
        "random": [],
        "top by margin": ["--select", "top", "--score", doubts.name],
        "kcenter": ["--select", "kcenter", "--embeddings", str(EMBEDDINGS)],
    }
    runs = []
    for number, (method, how) in enumerate(methods.items()):
        name, picked = f"{seed}-{number}", []
        for turn in range(ROUNDS):
            recipe = [
                "--exclude",
                f"{name}-*",
                "--sample",
                str(PICKS_A_ROUND),
                "--balance",
                "none",
                "--seed",
                str(seed),
            ]
            picked.append(make_view(point, flags, f"{name}-{turn}", *recipe, *(how if turn else [])))
            labelled = [torch.cat(column) for column in zip(*picked, strict=True)]
            learner = Learner(seed).fit(labelled[0], labelled[1], STEPS_A_ROUND)
            runs.append(
                {
                    "method": method,
                    "labels": len(labelled[1]),
                    "seed": seed,
                    "accuracy": learner.accuracy(*test_set()),
                }
            )
            if doubts.name in how:
                best = learner.predict(pool).topk(2).values
                doubts.report(range(len(pool)), 1 - (best[:, 0] - best[:, 1]))
    return runs


def on_one_mount(part: Callable[[Path, list[str], int], list[Report]]) -> list[Report]:
    with (
        harness.serve(corpora.make("fashion", WORK)) as origin,
        harness.mount("feedfs", origin, WORK) as mount,
    ):
        flags = harness.feedfs_flags(origin, mount.scratch)
        if not EMBEDDINGS.exists():
            feedfs.export_model("resnet18.a1_in1k", WORK / "resnet18.pt", image_size=64)
            harness.feedfs(
                "embed", SOURCE, "--model", WORK / "resnet18.pt", "--crop", "1", "-o", EMBEDDINGS, *flags
            )
        EMBEDDINGS.with_suffix(".ids").unlink(missing_ok=True)  # The origin has another port in each run.
        with multiprocessing.get_context("spawn").Pool(len(SEEDS)) as pool:
            return [run for runs in pool.map(partial(part, mount.point, flags), SEEDS) for run in runs]


def race(root: Path, sampler: str, seed: int) -> list[tuple[float, float]]:
    """Seconds and accuracy, until that is reached. The clock runs on while it is tested, as the link does.

    What is tested is a running average of the weights, since their own accuracy jumps by a point.
    """
    learner, average = Learner(seed), Learner(seed)
    dataset = small_cnn.folder(root)
    losses = feedfs.Scores(dataset) if sampler == "working set by loss" else None
    start = time.monotonic()
    loader_of = partial(
        DataLoader, feedfs.with_indices(dataset), BATCH, num_workers=1, persistent_workers=True
    )
    if sampler.startswith("working set"):
        loader = loader_of(sampler=feedfs.WorkingSetSampler(dataset, seed=seed, scores=losses))
    elif sampler == "cache first":
        loader = loader_of(sampler=feedfs.CacheFirstSampler(dataset, seed=seed))
    else:
        loader = feedfs.announce(loader_of(shuffle=True))
    curve = [(0.0, 10.0)]
    while True:
        for indices, batch in loader:
            loss = learner.step(*batch)
            average.follow(learner)
            if losses:
                losses.report(indices, loss)
            if (seconds := time.monotonic() - start) > curve[-1][0] + 5:
                curve.append((round(seconds, 1), average.accuracy(*test_set())))
                if curve[-1][1] >= TARGET or seconds > LONGEST_S:
                    return curve


def on_slow_link(sampler: str, seed: int) -> Report:
    dataset = corpora.make("fashion", WORK)
    test_set()
    if sampler == "local disk":
        harness.load_into_page_cache(dataset)
        return {"method": sampler, "seed": seed, "curve": race(dataset, "shuffle", seed)}
    with (
        harness.serve(dataset, LINK_MB_PER_S) as origin,
        harness.mount("feedfs", origin, WORK, cache_bytes=SMALL_CACHE) as mount,
    ):
        curve = race(mount.point, sampler, seed)
        return {"method": sampler, "seed": seed, "curve": curve, "downloads": origin.stats()["gets"]}


def whole_run(root: Path, sampler_for: Callable[..., Any], seed: int) -> Report:
    """The full set's steps, at a fixed pace, so that the link's share is the same on any machine."""
    learner, dataset, steps = Learner(seed), small_cnn.folder(root), STEPS["100%"]
    loader = DataLoader(
        dataset, BATCH, sampler=sampler_for(dataset, num_samples=steps * BATCH), num_workers=1
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(learner.optimiser, steps)
    start = time.monotonic()
    for step, batch in enumerate(loader, 1):
        learner.step(*batch)
        schedule.step()
        time.sleep(max(0, start + step / PACE - time.monotonic()))
    return {
        "seed": seed,
        "seconds": round(time.monotonic() - start),
        "accuracy": learner.accuracy(*test_set()),
    }


def from_small_cache(link_and_share: tuple[float, float] | None, seed: int) -> Report:
    dataset = corpora.make("fashion", WORK)
    if not link_and_share:
        return {"method": "local disk"} | whole_run(dataset, RandomSampler, seed)
    link, share = link_and_share
    size = sum(path.stat().st_size + CACHE_BYTES_A_FILE for path in dataset.glob("*/*"))
    with (
        harness.serve(dataset, link) as origin,
        harness.mount("feedfs", origin, WORK, cache_bytes=int(share * size)) as mount,
    ):
        run = whole_run(mount.point, partial(feedfs.WorkingSetSampler, seed=seed), seed)
        return run | {"method": f"{share:.0%} at {1000 * link:.0f} KB/s", "downloads": origin.stats()["gets"]}


def for_each_seed(run: Callable[[Any, int], Report], methods: Iterable[Any], at_once: int) -> list[Report]:
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(run, *zip(*itertools.product(methods, SEEDS), strict=True)))


PARTS: dict[str, Callable[[], list[Report]]] = {
    "select": partial(on_one_mount, select),
    "active": partial(on_one_mount, active),
    # These mostly wait for their links.
    "shuffles": partial(for_each_seed, on_slow_link, ("shuffle", "cache first"), len(SEEDS)),
    "working-sets": partial(
        for_each_seed, on_slow_link, ("working set", "working set by loss", "local disk"), 1
    ),
    "small-caches": partial(
        for_each_seed, from_small_cache, [None, *itertools.product(LINKS_MB_PER_S, CACHE_SHARES)], 2
    ),
}


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the mount is removed.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="one part; repeatable")
    for name in ("fashion", "fashion-test"):
        corpora.make(name, WORK)
    for name in parser.parse_args().only or PARTS:
        (WORK / f"summaries-{name}.json").write_text(json.dumps(PARTS[name]()))


if __name__ == "__main__":
    main()
