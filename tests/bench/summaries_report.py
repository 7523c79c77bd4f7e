"""Prints the tables of docs/summaries.md from the figures that summaries.py left, and draws its plot."""

import json
import statistics
from collections import defaultdict
from typing import Any

from harness import HERE, WORK, Report
from matplotlib import pyplot


def runs_of(part: str) -> dict[str, list[Report]]:
    by_method = defaultdict(list)
    for run in json.loads((WORK / f"summaries-{part}.json").read_text()):
        by_method[run["method"]].append(run)
    return by_method


def accuracies(runs: list[Report], column: str) -> dict[Any, list[float]]:
    by_column = defaultdict(list)
    for run in runs:
        by_column[run[column]].append(run["accuracy"])
    return by_column


def spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}"


def compare(axes: Any, part: str, column: str) -> None:
    for number, (method, runs) in enumerate(runs_of(part).items()):
        values = accuracies(runs, column)
        if number == 0:
            print("\n| Method |", " | ".join(map(str, values)), "|\n|" + "---|" * (1 + len(values)))
        print(f"| {method} |", " | ".join(map(spread, values.values())), "|")
        means, deviations = (
            [take(each) for each in values.values()] for take in (statistics.mean, statistics.stdev)
        )
        colour = "black" if method == "random" else f"C{number - 1}"
        axes.errorbar(
            list(values), means, deviations, label=method, color=colour, marker="o", markersize=3, capsize=2
        )


def race(axes: Any) -> None:
    races = runs_of("shuffles") | runs_of("working-sets")
    plain = statistics.mean(run["curve"][-1][0] for run in races["shuffle"])
    print("\n| Sampler | Seconds, by seed | Sooner than a shuffle | Downloads |\n|---|---|---|---|")
    for number, (method, runs) in enumerate(races.items()):
        seconds = [run["curve"][-1][0] for run in runs]
        downloads = statistics.mean(run.get("downloads", 0) for run in runs)
        print(
            f"| {method} | {', '.join(f'{each:.0f}' for each in seconds)} "
            f"| {plain / statistics.mean(seconds):.1f}x | {downloads:,.0f} |"
        )
        for run in runs:
            colour = "black" if method == "shuffle" else f"C{number}"
            axes.plot(
                *zip(*run["curve"], strict=True),
                color=colour,
                linewidth=0.8,
                label=method if run is runs[0] else None,
            )


def small_caches() -> None:
    print("\n| Cache and link | Accuracy | Seconds | Downloads |\n|---|---|---|---|")
    for method, runs in runs_of("small-caches").items():
        seconds, downloads = (
            statistics.mean(run.get(key, 0) for run in runs) for key in ("seconds", "downloads")
        )
        print(
            f"| {method} | {spread([run['accuracy'] for run in runs])} | {seconds:.0f} | {downloads:,.0f} |"
        )


def main() -> None:
    figure, (summaries, active, link) = pyplot.subplots(1, 3, figsize=(14, 4.2), layout="constrained")
    compare(summaries, "select", "share")
    summaries.set(title="Summaries", xlabel="Share of the training set", ylabel="Test accuracy, %")
    compare(active, "active", "labels")
    active.set(title="Active learning", xlabel="Labels")
    race(link)
    small_caches()
    link.set(title="On a slow link", xlabel="Seconds", ylim=(76, 91))
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.legend(loc="lower right")
    figure.savefig(HERE.parents[1] / "docs/summaries.png", dpi=100)


if __name__ == "__main__":
    main()
