"""Prints a table for each setting in a file of runs, and draws them beside it."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib import pyplot

Run = dict[str, Any]
NAMES = {
    "pytorch": "DataLoader",
    "torchdata": "TorchData",
    "hub": "Hub",
    "deeplake": "Deep Lake",
    "ffcv": "FFCV",
    "webdataset": "WebDataset",
    "squirrel": "Squirrel",
    "litdata": "LitData",
    "mosaic": "MosaicML",
    "s3connector": "S3 Connector",
    "lance": "Lance",
}
WAYS = {
    "local": ("local disk", "silver"),
    "feedfs": ("feedfs", "C0"),
    "remote": ("its own remote loading", "C1"),
    "gcsfuse": ("gcsfuse", "C2"),
    "mountpoint": ("Mountpoint", "C3"),
    "rclone": ("rclone", "C4"),
    "s3fs": ("s3fs", "C5"),
}
LONGEST_BAR = 3  # Times the slowest local epoch.


def epoch_seconds(run: Run, number: int) -> float | None:
    """The first includes mounting. One that was cut short is projected from its first batch on."""
    if "failed" in run or number >= len(run["epochs"]):
        return None
    epoch = run["epochs"][number]
    steady = (epoch["s"] - epoch["first_batch_s"]) * run["wanted"] / epoch["samples"]
    return float(epoch["first_batch_s"] + steady + (0 if number else run["mount_s"]))


def shown(run: Run) -> str:
    """The cold epoch's seconds, marked if they are projected."""
    seconds = epoch_seconds(run, 0)
    if seconds is None:
        return "failed"
    return f"{seconds:.1f}" if run["epochs"][0]["samples"] == run["wanted"] else f"~{seconds:.0f}"


def row(run: Run, local: Run, conversion: Run | None) -> str:
    cells = [NAMES[run["library"]], WAYS[run["way"]][0]]
    cold, warm, base = epoch_seconds(run, 0), epoch_seconds(run, 1), epoch_seconds(local, 0)
    if cold is None:
        return f"| {' | '.join(cells)} | failed: {run['failed']} |"
    origin, first = run["origin"], run["epochs"][0]
    cells += [
        f"{conversion['s']:.1f}" if conversion and run is local else "",
        f"{first['first_batch_s'] + run['mount_s']:.2f}",
        shown(run),
        f"{cold / base:.2f}x" if base and run is not local else "",
        f"{warm:.1f}" if warm else "",
        f"{origin['gets'] + origin['heads'] + origin['lists']:,}",
        f"{origin['bytes'] / 1e6:,.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def draw(axes: Any, title: str, runs: list[Run]) -> None:
    edge = LONGEST_BAR * max(epoch_seconds(run, 0) or 0 for run in runs if run["way"] == "local")
    places: dict[str, list[float]] = defaultdict(list)
    for number, run in enumerate(runs):
        places[run["library"]].append(number)
        place = places[run["library"]][-1] = number + 0.7 * len(places)
        seconds, (name, colour) = epoch_seconds(run, 0), WAYS[run["way"]]
        axes.barh(place, min(seconds or 0, edge), 0.95, color=colour, label=name)
        axes.text(min(seconds or 0, edge), place, f" {shown(run)}", va="center", size=8)
    axes.set_yticks([sum(each) / len(each) for each in places.values()], [NAMES[name] for name in places])
    axes.set(
        title=title,
        xlabel="Seconds to the end of a cold epoch; long bars are cut, and ~ is projected",
        xlim=(0, 1.12 * edge),
    )
    axes.invert_yaxis()
    bars, names = axes.get_legend_handles_labels()
    once = dict(zip(names, bars, strict=True))
    axes.figure.legend(once.values(), once, loc="outside lower center", ncols=4)


def main() -> None:
    results = Path(sys.argv[1])
    runs = [json.loads(line) for line in results.read_text().splitlines()]
    conversions = {(run["library"], run["data"]): run for run in runs if run["way"] == "convert"}
    trained = [run for run in runs if run["way"] != "convert"]
    trained.sort(key=lambda run: (list(NAMES).index(run["library"]), list(WAYS).index(run["way"])))
    settings = {
        (run["data"], run["workers"], run["subset"], run["delay_ms"])
        for run in trained
        if run["way"] != "local"
    }
    for data, workers, subset, delay in sorted(settings):
        title = f"{data}{', two classes' * subset}, {workers} workers, {delay} ms"
        ours = [
            run
            for run in trained
            if (run["data"], run["workers"], run["subset"]) == (data, workers, subset)
            and (run["way"] == "local" or run["delay_ms"] == delay)
        ]
        local = {run["library"]: run for run in ours if run["way"] == "local"}
        print(
            f"\n{title}\n\n| Library | From | Convert, s | First batch, s | Cold, s | Against local "
            "| Warm, s | Requests | MB |"
        )
        print("|---" * 9 + "|")
        for run in ours:
            print(row(run, local[run["library"]], conversions.get((run["library"], data))))
        figure, axes = pyplot.subplots(figsize=(8, 1.5 + 0.2 * len(ours)), layout="constrained")
        draw(axes, title, ours)
        figure.savefig(results.with_name(title.replace(", ", "-").replace(" ", "") + ".png"), dpi=100)
        pyplot.close(figure)
    for (library, data), run in conversions.items():
        if "failed" in run:
            print(f"{NAMES[library]} could not convert {data}: {run['failed']}")
    print(f"\nThe plots are in {results.parent}")


if __name__ == "__main__":
    main()
