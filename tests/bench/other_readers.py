"""Runs other libraries' readers on a local folder and on a mount with --scratch, and compares them."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import environments
import harness
import numpy as np
from harness import WORK
from PIL import Image

PACKAGES = ["datasets", "h5py", "pycocotools", "safetensors", "ultralytics"]
IMAGES, ROWS = 2000, 100_000


def write_data(root: Path) -> None:
    import datasets
    import h5py
    import pyarrow.parquet
    import safetensors.numpy

    rng = np.random.default_rng(0)
    coco: dict[str, list[Any]] = {"images": [], "annotations": [], "categories": [{"id": 0, "name": "thing"}]}
    for folder in ("classes/a", "classes/b", "yolo/images", "yolo/labels", "parquet"):
        (root / folder).mkdir(parents=True)
    for i in range(IMAGES):
        Image.fromarray(rng.integers(0, 256, (128, 128, 3), np.uint8)).save(root / f"yolo/images/{i}.jpg")
        shutil.copy(root / f"yolo/images/{i}.jpg", root / f"classes/{'ab'[i % 2]}")
        (root / f"yolo/labels/{i}.txt").write_text(f"0 0.5 0.5 {rng.uniform(0.1, 0.9):.3f} 0.4\n")
        coco["images"].append({"id": i, "file_name": f"{i}.jpg"})
        coco["annotations"].append({"id": i, "image_id": i, "category_id": 0, "bbox": [1, 2, i % 99, 4]})
    (root / "instances.json").write_text(json.dumps(coco))
    rows = rng.random((ROWS, 256), np.float32)
    np.save(root / "rows.npy", rows)
    safetensors.numpy.save_file(
        {f"part{i}": part for i, part in enumerate(np.split(rows, 10))}, root / "rows.safetensors"
    )
    with h5py.File(root / "rows.h5", "w") as file:
        file.create_dataset("rows", data=rows, chunks=(64, 256))
    for i, part in enumerate(np.split(rows, 4)):
        table = pyarrow.table({"bytes": [row.tobytes() for row in part]})
        pyarrow.parquet.write_table(table, root / f"parquet/{i}.parquet", row_group_size=5000)
    datasets.load_dataset("parquet", data_dir=str(root / "parquet"), split="train").save_to_disk(
        root / "saved"
    )


def shuffled(count: int) -> list[int]:
    return list(np.random.default_rng(1).permutation(count)[:20_000].tolist())


def imagefolder(root: Path) -> Iterator[bytes]:
    import datasets

    for row in datasets.load_dataset("imagefolder", data_dir=str(root / "classes"), split="train").shuffle(1):
        yield row["image"].tobytes() + bytes([row["label"]])


def parquet(root: Path, streaming: bool = False) -> Iterator[bytes]:
    import datasets

    for row in datasets.load_dataset(
        "parquet", data_dir=str(root / "parquet"), split="train", streaming=streaming
    ):
        yield row["bytes"]


def mapped(root: Path) -> Iterator[bytes]:
    import datasets

    for row in (
        datasets.load_from_disk(root / "saved")
        .map(lambda row: {"bytes": row["bytes"][:9]}, num_proc=2)
        .shuffle(1)
    ):
        yield row["bytes"]


def ultralytics(root: Path) -> Iterator[bytes]:
    from ultralytics.data import YOLODataset, build_dataloader

    dataset = YOLODataset(
        str(root / "yolo/images"), data={"names": {0: "thing"}, "channels": 3}, imgsz=128, augment=False
    )
    yield from sorted(
        image.numpy().tobytes() + box.numpy().tobytes()
        for batch in build_dataloader(dataset, batch=16, workers=2)
        for image, box in zip(batch["img"], batch["bboxes"], strict=True)
    )


def coco(root: Path) -> Iterator[bytes]:
    from torchvision.datasets import CocoDetection

    dataset = CocoDetection(root / "yolo/images", str(root / "instances.json"))
    for image, boxes in map(dataset.__getitem__, shuffled(IMAGES)):
        yield image.tobytes() + repr(boxes).encode()


def memmap(root: Path) -> Iterator[bytes]:
    rows = np.load(root / "rows.npy", mmap_mode="r")
    return (rows[i].tobytes() for i in shuffled(ROWS))


def hdf5(root: Path) -> Iterator[bytes]:
    import h5py

    with h5py.File(root / "rows.h5") as file:
        rows = file["rows"]
        yield from (rows[i].tobytes() for i in shuffled(ROWS))


def tensors(root: Path) -> Iterator[bytes]:
    import safetensors

    with safetensors.safe_open(root / "rows.safetensors", "pt") as file:
        yield from (file.get_tensor(f"part{i}").numpy().tobytes() for i in shuffled(10))


READERS: dict[str, Callable[[Path], Iterable[bytes]]] = {
    "datasets, imagefolder": imagefolder,
    "datasets, Parquet": parquet,
    "datasets, Parquet streamed": lambda root: parquet(root, streaming=True),
    "datasets, load_from_disk and map": mapped,
    "Ultralytics": ultralytics,
    "CocoDetection": coco,
    "NumPy memmap": memmap,
    "h5py": hdf5,
    "safetensors": tensors,
}


def run(python: Path, job: str, root: Path) -> tuple[str, float]:
    """Its checksum and seconds, which include imports."""
    with tempfile.TemporaryDirectory(dir=WORK) as home:
        settings = {"HF_HOME": home, "HF_HUB_OFFLINE": "1", "YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": home}
        start = time.monotonic()
        result = subprocess.run(
            [python, __file__, "--job", job, root], env=os.environ | settings, capture_output=True, text=True
        )
    if result.returncode != 0:
        sys.exit(f"{job} failed on {root}:\n{result.stderr}")
    return "".join(result.stdout.splitlines()[-1:]), time.monotonic() - start


def compare(python: Path, name: str, data: Path) -> None:
    with tempfile.TemporaryDirectory(dir=WORK) as folder, harness.serve(data) as origin:
        local, scratch = Path(folder) / "local", Path(folder) / "scratch"
        shutil.copytree(data, local)
        expected, local_s = run(python, name, local)
        with harness.mount("feedfs", origin, WORK, ["--scratch", str(scratch)]) as mount:
            checksum, mount_s = run(python, name, mount.point)
        if checksum != expected:
            sys.exit(f"{name} read other data on the mount")
        written = ", ".join(str(path.relative_to(scratch)) for path in scratch.rglob("*") if path.is_file())
        print(f"| {name} | {local_s:.1f} s | {mount_s:.1f} s | {written} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", default=list(READERS), help=f"of {list(READERS)}")
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        job, root = arguments.job[0], Path(arguments.job[1])
        write_data(root) if job == "write" else print(zlib.crc32(b"".join(READERS[job](root))))
        return
    python = environments.python_with("readers", PACKAGES)
    environments.leave_the_network()
    data = WORK / "readers/data/train"
    if not (data / "saved/state.json").exists():
        shutil.rmtree(data, ignore_errors=True)
        run(python, "write", data)
    for name in arguments.readers:
        compare(python, name, data)


if __name__ == "__main__":
    main()
