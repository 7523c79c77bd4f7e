"""Draws docs/scripts.png from the lines that `lookahead.py --beside ...` printed, given on stdin."""

import json
import sys

from harness import HERE
from matplotlib import pyplot

SCRIPTS = {
    "shuffle": "A plain DataLoader",
    "hf_datasets": "Hugging Face datasets",
    "lightning_ddp": "Lightning, two ranks",
    "transformers_trainer": "Transformers Trainer",
    "timm_loader": "timm",
    "ultralytics_mosaic": "Ultralytics",
    "monai_volumes": "MONAI",
}
MOUNTS = {"feedfs": ("feedfs", "C0"), "mountpoint": ("Mountpoint", "C1"), "gcsfuse": ("gcsfuse", "C7")}


def main() -> None:
    runs = {run["script"]: run["beside"] | {"feedfs": run["ratio"]} for run in map(json.loads, sys.stdin)}
    figure, axes = pyplot.subplots(figsize=(8, 4.6), layout="constrained")
    for offset, (mount, (name, colour)) in enumerate(MOUNTS.items(), -1):
        places = [number + 0.27 * offset for number in range(len(SCRIPTS))]
        speeds = [100 / runs[script][mount] for script in SCRIPTS]
        axes.bar_label(axes.barh(places, speeds, 0.26, color=colour, label=name), fmt=" %.0f%%", size=8)
    axes.axvline(100, color="black", linewidth=0.6, linestyle=":")
    axes.set_yticks(range(len(SCRIPTS)), SCRIPTS.values())
    axes.invert_yaxis()
    axes.set(
        title="Unchanged scripts, from a cold start, on 16 times the cache",
        xlabel="Speed against the local disk, %; the store is an emulator 30 ms away",
        xlim=(0, 110),
    )
    figure.legend(loc="outside lower center", ncols=len(MOUNTS))
    figure.savefig(HERE.parents[1] / "docs/scripts.png", dpi=100)


if __name__ == "__main__":
    main()
