"""Writes datasets whose samples lie inside large files, with each format's own library. It is all noise.

Usage: python large_corpora.py NAME MEGABYTES FOLDER
"""

import io
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

ROW = (3, 112, 112)
ROW_SIZE = 3 * 112 * 112
FRAMES_PER_SECOND = 30
rng = np.random.default_rng(0)


def tokens(out: Path, size: int, name: str = "train.bin") -> None:
    with open(out / name, "wb") as file:
        for begin in range(0, size, 1 << 24):
            file.write(rng.bytes(min(1 << 24, size - begin)))


def megatron(out: Path, size: int) -> None:
    """Documents of 800 tokens on average, and the two arrays that cut samples of 2,048 from their shuffle."""
    lengths = rng.geometric(1 / 800, size // 1600).astype(np.int32)
    ends = np.cumsum(lengths, dtype=np.int64)
    tokens(out, 2 * int(ends[-1]), "corpus.bin")
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, len(lengths), len(lengths) + 1)
    arrays = lengths, 2 * (ends - lengths), np.arange(len(lengths) + 1, dtype=np.int64)
    (out / "corpus.idx").write_bytes(header + b"".join(array.tobytes() for array in arrays))
    order = rng.permutation(len(lengths)).astype(np.int32)
    ends = np.cumsum(lengths[order], dtype=np.int64)
    cuts = np.arange(0, ends[-1], 2048)
    places = np.searchsorted(ends, cuts, "right")
    np.save(out / "document_index.npy", order)
    np.save(out / "sample_index.npy", np.stack([places, cuts - ends[places] + lengths[order][places]], 1))


def _fill(images: Any, labels: Any, step: int = 1024) -> None:
    count = images.shape[0]
    for begin in range(0, count, step):
        images[begin : begin + step] = rng.integers(0, 256, (min(step, count - begin), *ROW), np.uint8)
    labels[:] = rng.integers(0, 20, count)


def hdf5_contiguous(out: Path, size: int, **layout: Any) -> None:
    import h5py

    with h5py.File(out / "data.h5", "w") as file:
        count = size // ROW_SIZE
        _fill(
            file.create_dataset("images", (count, *ROW), "u1", **layout),
            file.create_dataset("labels", count, "i8"),
        )


def hdf5_chunked(out: Path, size: int) -> None:
    hdf5_contiguous(out, size, chunks=(1, *ROW), compression="gzip", compression_opts=1)


def zarr_chunks(out: Path, size: int, **layout: Any) -> None:
    import zarr

    group, count = zarr.create_group(out / "data.zarr"), size // ROW_SIZE
    images = group.create_array("images", shape=(count, *ROW), dtype="u1", chunks=(1, *ROW), **layout)
    _fill(images, group.create_array("labels", shape=(count,), dtype="i8"))


def zarr_shards(out: Path, size: int) -> None:
    zarr_chunks(out, size, shards=(512, *ROW))


def _jpegs(size: int) -> Iterator[bytes]:
    """Of 10 to 80 KB."""
    while size > 0:
        file, side = io.BytesIO(), rng.integers(128, 360)
        Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)).save(file, "JPEG")
        size -= file.tell()
        yield file.getvalue()


def lmdb_images(out: Path, size: int) -> None:
    import lmdb

    with lmdb.open(str(out / "images"), map_size=2 * size + (1 << 24), lock=False) as database:
        transaction, count = database.begin(write=True), 0
        for count, jpeg in enumerate(_jpegs(size), 1):
            transaction.put(b"image-%08d" % (count - 1), jpeg)
            transaction.put(b"label-%08d" % (count - 1), b"%d" % (count % 20))
            if count % 1000 == 0:
                transaction.commit()
                transaction = database.begin(write=True)
        transaction.put(b"count", b"%d" % count)
        transaction.commit()


def arrow(out: Path, size: int) -> None:
    import datasets

    datasets.disable_progress_bars()
    images = [{"bytes": jpeg, "path": f"{i}.jpg"} for i, jpeg in enumerate(_jpegs(size))]
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(20)})
    table = datasets.Dataset.from_dict(
        {"image": images, "label": [i % 20 for i in range(len(images))]}, features
    )
    table.save_to_disk(out, num_shards=4)


def _video(path: Path, frames: int, keyframe_every: int) -> None:
    """H.264, of a scene that drifts under fresh grain."""
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    scene = np.kron(rng.integers(0, 200, (18, 24, 3), np.uint8), np.ones((8, 8, 1), np.uint8))
    grain = rng.integers(0, 56, (61, *scene.shape), np.uint8)
    with av.open(str(path), "w") as video:
        options = {"preset": "ultrafast", "crf": "23", "g": str(keyframe_every)}
        stream = video.add_stream(
            "libx264", FRAMES_PER_SECOND, options, width=192, height=144, pix_fmt="yuv420p"
        )
        for frame in range(frames):
            pixels = np.roll(scene, frame, 1) + grain[frame % len(grain)]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        video.mux(stream.encode())


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*.mp4"))


def videos(out: Path, size: int, frames: int = 2400) -> None:
    np.save(out / "frames.npy", frames)
    while _size_of(out) < size:
        _video(out / f"{len([*out.glob('*.mp4')]):04}.mp4", frames, 16)


def lerobot(out: Path, size: int, frames: int = 3000) -> None:
    """Version 3 of its layout, which has many episodes to a file and a key frame in every two."""
    import pandas as pd

    files = 0
    while _size_of(out) < size:
        for camera in ("top", "wrist"):
            _video(out / f"videos/observation.images.{camera}/chunk-000/file-{files:03}.mp4", frames, 2)
        files += 1
    file, frame = np.divmod(np.arange(files * frames), frames)
    actions = [*rng.random((len(frame), 6), np.float32)]
    (out / "data/chunk-000").mkdir(parents=True)
    table = pd.DataFrame(
        {"file_index": file, "timestamp": (frame + 0.5) / FRAMES_PER_SECOND, "action": actions}
    )
    table.to_parquet(out / "data/chunk-000/file-000.parquet")


if __name__ == "__main__":
    name, megabytes, folder = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    globals()[name](Path(folder), int(megabytes) << 20)
