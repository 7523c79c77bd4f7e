"""For rows.py: writes the shards, or trains for two epochs, or once. Prints one JSON line.

Usage: SEED write FOLDER OUT LAYOUT | SEED folder|once FOLDER | SEED load_dataset|streaming URL...
"""

import itertools
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import CenterCrop, Compose, PILToTensor

RATE, BATCH, WORKERS, SHARDS, ROWS_IN_SHARD = 1000, 64, 4, 4, 11_250
CUT_BY_CONTENT = {
    "use_content_defined_chunking": {"min_chunk_size": 256 << 10, "max_chunk_size": 1 << 20},
    "write_page_index": True,
    "row_group_size": 2600,  # 100 MB.
}
LAYOUTS: dict[str, dict[str, Any]] = {
    "4.0": {"row_group_size": 100},
    "4.1": CUT_BY_CONTENT,
    "4.6": CUT_BY_CONTENT | {"compression": "none", "use_dictionary": False},
}
PREPARE = Compose([CenterCrop(28), PILToTensor()])


def write(loose: Path, out: Path, layout: str) -> None:
    import datasets
    import pyarrow.parquet

    files = sorted(loose.glob("*/*.jpg"), key=lambda file: file.name)
    label = datasets.ClassLabel(names=sorted(folder.name for folder in loose.iterdir()))
    features = datasets.Features(image=datasets.Image(), label=label, number=datasets.Value("int64"))
    for shard in range(SHARDS):
        rows = [
            {
                "image": {"bytes": file.read_bytes(), "path": file.name},
                "label": int(file.parent.name),
                "number": int(file.stem),
            }
            for file in files[shard * ROWS_IN_SHARD :][:ROWS_IN_SHARD]
        ]
        table = pyarrow.Table.from_pylist(rows, features.arrow_schema)
        pyarrow.parquet.write_table(
            table, out / f"train-{shard:05}-of-{SHARDS:05}.parquet", **LAYOUTS[layout]
        )


class NumberedFolder(ImageFolder):  # type: ignore[misc]
    def __getitem__(self, index: int) -> dict[str, Any]:
        pixels, label = super().__getitem__(index)
        numbers = Path(self.samples[index][0]).stem.split("-")
        number = int(numbers[-1]) + (ROWS_IN_SHARD * int(numbers[1]) if len(numbers) > 1 else 0)
        return {"image": pixels, "label": label, "number": number}


def collate(rows: list[dict[str, Any]]) -> Any:
    return torch.utils.data.default_collate([row | {"image": PREPARE(row["image"])} for row in rows])


def train(way: str, places: list[str], seed: int) -> dict[str, Any]:
    """`spread` is how far apart a batch's rows are stored, as a share of what a uniform shuffle gives."""
    is_folder = way in ("folder", "once")
    if not is_folder:
        import datasets
    start = time.monotonic()
    if is_folder:
        dataset = NumberedFolder(places[0], PREPARE)
    elif way == "streaming":
        dataset = datasets.load_dataset("parquet", data_files=places, split="train", streaming=True).shuffle(
            seed
        )
    else:
        dataset = datasets.load_dataset("parquet", data_files=places, split="train", num_proc=WORKERS)
    report: dict[str, Any] = {"scan_s": round(time.monotonic() - start, 2), "epochs": []}
    loader = DataLoader(
        dataset,
        BATCH,
        shuffle=way != "streaming",
        num_workers=WORKERS,
        collate_fn=None if is_folder else collate,
    )
    batches = []
    for epoch in range(1 if way == "once" else 2):
        if way == "streaming":
            dataset.set_epoch(epoch)
        began, checksum = time.monotonic(), 0
        for batch in loader:
            report.setdefault("first_batch_s", round(time.monotonic() - start, 2))
            checksum += int((batch["image"].flatten(1).sum(1) * (batch["label"] + 1)).sum())
            batches.append(batch["number"].tolist())
            time.sleep(len(batch["label"]) / RATE)
        report["epochs"].append({"s": round(time.monotonic() - began, 2), "checksum": checksum})
    distances = [abs(row - other) for rows in batches for row, other in itertools.pairwise(rows)]
    return report | {"spread": round(sum(distances) / len(distances) / (SHARDS * ROWS_IN_SHARD / 3), 3)}


def main() -> None:
    seed, way, *places = sys.argv[1:]
    torch.manual_seed(int(seed))
    torch.set_num_threads(1)
    if way == "write":
        write(Path(places[0]), Path(places[1]), places[2])
    print(json.dumps({} if way == "write" else train(way, places, int(seed))))


if __name__ == "__main__":
    main()
