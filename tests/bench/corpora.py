"""The benchmarks' datasets. Each is an origin's root of its own that holds s3://data/train."""

import gzip
import json
import pickle
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

FASHION = Path("/usr/share/datasets/fashion-mnist")
CLASSES = ["tshirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]


def save(pixels: NDArray[np.uint8], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def fashion(out: Path, work: Path, part: str = "train", count: int | None = None) -> None:
    """Fashion-MNIST (Zalando Research, MIT licence; Debian's dataset-fashion-mnist): 60,000 PNGs."""
    images = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
    for i, pixels in enumerate(np.frombuffer(images, np.uint8).reshape(-1, 28, 28)[:count]):
        save(pixels, out / CLASSES[labels[i]] / f"{i:05}.png")


def random(out: Path, work: Path, count: int = 45_000) -> None:
    """45,000 noise JPEGs of 256x256 in 20 classes, 1.7 GB, after the RANDOM set of arXiv 2209.13705."""
    rng = np.random.default_rng(0)
    for i in range(count):
        save(rng.integers(0, 256, (256, 256, 3), np.uint8), out / f"{i % 20:02}" / f"{i:05}.jpg")


def pack(path: Path, work: Path, part: slice) -> None:
    """Writes a part of `random` as an archive, with the classes mixed."""
    loose = make("random", work)
    files = sorted(loose.glob("*/*.jpg"), key=lambda file: file.name)[part]
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in files:
                archive.write(file, file.relative_to(loose))
        return
    with (
        gzip.open(path, "wb", 6) if path.suffix == ".gz" else open(path, "wb") as out,
        tarfile.open(fileobj=out, mode="w", format=tarfile.USTAR_FORMAT) as tar,
    ):
        for file in files:
            tar.add(file, str(file.relative_to(loose)))


def shards(out: Path, work: Path, extension: str = "tar") -> None:
    """`random` as 45 tar files."""
    for shard in range(45):
        pack(out / f"{shard:03}.{extension}", work, slice(1000 * shard, 1000 * (shard + 1)))


def wide(out: Path, work: Path) -> None:
    """ImageNet's count, 1,281,167 names in 1,000 classes: 49 GB, as hard links into `random`."""
    files = sorted(make("random", work).glob("*/*.jpg"))
    for label in range(1000):
        (out / f"n{label:04}").mkdir()
        for i in range(label, 1_281_167, 1000):
            (out / f"n{label:04}" / f"{i:07}.jpg").hardlink_to(files[i % len(files)])


def big(out: Path, work: Path) -> None:
    """One file of 2 GiB."""
    rng = np.random.default_rng(0)
    with open(out / "blob.bin", "wb") as file:
        for _ in range(32):
            file.write(rng.bytes(64 << 20))


def weights(out: Path, work: Path) -> None:
    """A safetensors file of 2 GiB: 32 layers of six large and two small tensors, stored by name."""
    rows = {
        "q": 2048,
        "k": 2048,
        "v": 2048,
        "o": 2048,
        "up": 12_287,
        "down": 12_287,
        "norm": 1,
        "post_norm": 1,
    }
    header, end = {}, 0
    for name in sorted(f"layers.{layer}.{part}" for layer in range(32) for part in rows):
        count = rows[name.rpartition(".")[2]]
        header[name] = {"dtype": "I16", "shape": [count, 1024], "data_offsets": [end, end + 2048 * count]}
        end += 2048 * count
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    rng = np.random.default_rng(0)
    with open(out / "model.safetensors", "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _ in range(32):
            file.write(rng.bytes(end // 32))


def photos(out: Path, work: Path) -> None:
    """15,000 files of noise, with the mean size of ImageNet's pictures: 114 KB."""
    rng = np.random.default_rng(0)
    for label in range(15):
        (out / f"{label:02}").mkdir()
        for i in range(1000):
            (out / f"{label:02}/{i:03}.bin").write_bytes(rng.bytes(rng.integers(28_000, 200_000)))


def detection(out: Path, count: int) -> None:
    """Like COCO: JPEGs of 640x480 and about 160 KB in one folder, with seven boxes each of 80 kinds."""
    rng = np.random.default_rng(0)
    images, annotations = [], []
    for i in range(count):
        save(rng.integers(32, 224, (480, 640, 3), np.uint8), out / f"images/{i:012}.jpg")
        images.append({"id": i, "file_name": f"{i:012}.jpg"})
        for kind in rng.integers(0, 80, rng.integers(1, 14)).tolist():
            annotations.append({"image_id": i, "category_id": kind, "bbox": rng.integers(1, 240, 4).tolist()})
    write_annotations(out, images, annotations)


def write_annotations(out: Path, images: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> None:
    numbered = [each | {"id": number} for number, each in enumerate(annotations)]
    (out / "instances.json").write_text(json.dumps({"images": images, "annotations": numbered}))


def coco(out: Path, count: int, folder: Path) -> None:
    tables = json.loads((folder / "annotations/instances_train2017.json").read_text())
    ids = set(sorted({each["image_id"] for each in tables["annotations"]})[:count])
    images = [image for image in tables["images"] if image["id"] in ids]
    (out / "images").mkdir()
    for image in images:
        shutil.copyfile(folder / "train2017" / image["file_name"], out / "images" / image["file_name"])
    boxes = [each for each in tables["annotations"] if each["image_id"] in ids]
    write_annotations(
        out,
        images,
        [
            {"image_id": each["image_id"], "category_id": each["category_id"] - 1, "bbox": each["bbox"]}
            for each in boxes
        ],
    )


def cifar(out: Path, count: int, folder: Path) -> None:
    batches = [
        pickle.loads(path.read_bytes(), encoding="latin1") for path in sorted(folder.glob("data_batch_*"))
    ]
    rows = [row for batch in batches for row in zip(batch["data"], batch["labels"], strict=True)]
    for i, (pixels, label) in enumerate(rows[:count]):
        save(pixels.reshape(3, 32, 32).transpose(1, 2, 0), out / str(label) / f"{i:05}.png")


def part(name: str, count: int, work: Path, own: Path | None) -> Path:
    """Up to `count` samples. `own` is the user's copy of CIFAR-10 or COCO."""
    writers: dict[str, Callable[[Path, Path], None]] = {
        "random": lambda out, work: random(out, work, count),
        "fashion": lambda out, work: fashion(out, work, count=count),
        "detection": lambda out, _: detection(out, count),
        "cifar-10": lambda out, _: cifar(out, count, own or Path()),
        "coco": lambda out, _: coco(out, count, own or Path()),
    }
    return make(name, work, writers[name])


WRITERS: dict[str, Callable[[Path, Path], None]] = {
    **{write.__name__: write for write in (fashion, random, shards, wide, big, weights, photos)},
    "fashion-test": lambda out, work: fashion(out, work, "t10k"),
    "gzip-shards": lambda out, work: shards(out, work, "tar.gz"),
    "tar": lambda out, work: pack(out / "all.tar", work, slice(None)),
    "zip": lambda out, work: pack(out / "all.zip", work, slice(None)),
}


ARCHIVES = ["shards", "gzip-shards", "tar", "zip"]


def make(name: str, work: Path, write: Callable[[Path, Path], None] | None = None) -> Path:
    """Writes the dataset under `work` unless it is there, and returns its folder."""
    final = work / name / "data" / "train"
    if not final.exists():
        partial = final.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        (write or WRITERS[name])(partial, work)
        partial.rename(final)
    return final
