"""Scripts whose samples lie inside large files. None of them knows of feedfs."""

import functools
import glob
import io
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from plain import AUGMENT
from step import Step
from torch.utils import data

CONTEXT = 1024
CLIP = 8  # In frames.


class Samples(data.Dataset):  # type: ignore[misc]
    def __init__(self, count: int, get: Callable[[int], tuple[Any, Any]]) -> None:
        self.count, self.get = count, get

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self.get(index)


def train(step: Step, dataset: Any, batch: int = 64, collate: Callable[[Any], Any] | None = None) -> None:
    step.population = len(dataset)
    step.train(data.DataLoader(dataset, batch, shuffle=True, num_workers=4, collate_fn=collate))


def tokens(root: str, step: Step) -> None:
    everything = np.memmap(f"{root}/train.bin", np.uint16, "r")

    def get(index: int) -> tuple[Any, Any]:
        at = index * CONTEXT
        inputs = torch.from_numpy(everything[at : at + CONTEXT].astype(np.int64))
        return inputs[None], torch.from_numpy(everything[at + 1 : at + CONTEXT + 1].astype(np.int64))

    train(step, Samples((len(everything) - 1) // CONTEXT, get))


def megatron(root: str, step: Step) -> None:
    """A sample is cut from shuffled documents, which a mapped index locates."""
    index = np.memmap(f"{root}/corpus.idx", np.uint8, "r")
    (count,) = struct.unpack_from("<Q", index, 18)
    lengths, pointers = (
        np.frombuffer(index, np.int32, count, 34),
        np.frombuffer(index, np.int64, count, 34 + 4 * count),
    )
    text = np.memmap(f"{root}/corpus.bin", np.uint8, "r")
    documents, starts = (
        np.load(f"{root}/{name}_index.npy", mmap_mode="r") for name in ("document", "sample")
    )

    def get(sample: int) -> tuple[Any, Any]:
        (first, skipped), (last, taken) = starts[sample], starts[sample + 1]
        parts = []
        for place in range(first, last + 1):
            document = documents[place]
            begin, end = skipped if place == first else 0, taken + 1 if place == last else lengths[document]
            parts.append(np.frombuffer(text, np.uint16, end - begin, pointers[document] + 2 * begin))
        window = torch.from_numpy(np.concatenate(parts).astype(np.int64))
        return window[None, :-1], window[1:]

    train(step, Samples(len(starts) - 1, get))


def _rows(step: Step, open_arrays: Callable[[], Any], count: int) -> None:
    def get(index: int) -> tuple[Any, Any]:
        images, labels = open_arrays()
        return torch.from_numpy(images[index]), int(labels[index])

    train(step, Samples(count, get))


def hdf5_chunked(root: str, step: Step) -> None:
    """Each worker opens the file at its first sample."""
    import h5py

    with h5py.File(f"{root}/data.h5") as file:
        count = len(file["labels"])

    @functools.cache
    def open_arrays() -> Any:
        file = h5py.File(f"{root}/data.h5")
        return file["images"], file["labels"]

    _rows(step, open_arrays, count)


def hdf5_contiguous(root: str, step: Step) -> None:
    """The workers inherit the open file."""
    import h5py

    file = h5py.File(f"{root}/data.h5")
    arrays = file["images"], file["labels"]
    _rows(step, lambda: arrays, len(arrays[1]))


def zarr_chunks(root: str, step: Step) -> None:
    import zarr

    group = zarr.open_group(f"{root}/data.zarr", mode="r")
    arrays = group["images"], group["labels"][:]
    _rows(step, lambda: arrays, len(arrays[1]))


zarr_shards = zarr_chunks


def lmdb_images(root: str, step: Step) -> None:
    import lmdb

    transaction = lmdb.open(f"{root}/images", readonly=True, lock=False, readahead=False).begin()

    def get(index: int) -> tuple[Any, Any]:
        image = Image.open(io.BytesIO(transaction.get(b"image-%08d" % index)))
        return AUGMENT(image.convert("RGB")), int(transaction.get(b"label-%08d" % index))

    train(step, Samples(int(transaction.get(b"count")), get))


def arrow(root: str, step: Step) -> None:
    import datasets

    def transform(rows: dict[str, Any]) -> dict[str, Any]:
        return {"pixels": [AUGMENT(image.convert("RGB")) for image in rows["image"]], "label": rows["label"]}

    datasets.disable_progress_bars()
    dataset = datasets.load_from_disk(root).with_transform(transform)
    train(step, dataset, collate=lambda rows: tuple(data.default_collate(rows).values()))


def _clips(root: str, step: Step, read: Callable[[str, int], Any]) -> None:
    """The sampler chooses among all the clips of all the videos."""
    paths, frames = sorted(glob.glob(f"{root}/*.mp4")), int(np.load(f"{root}/frames.npy"))
    clips = frames // CLIP

    def get(index: int) -> tuple[Any, Any]:
        video, clip = divmod(index, clips)
        return torch.from_numpy(np.stack(read(paths[video], clip * CLIP))).permute(0, 3, 1, 2), video

    train(step, Samples(len(paths) * clips, get), 8)


def video_opencv(root: str, step: Step) -> None:
    import cv2

    def read(path: str, first: int) -> Any:
        video = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        video.set(cv2.CAP_PROP_POS_FRAMES, first)
        return [video.read()[1] for _ in range(CLIP)]

    _clips(root, step, read)


def video_pyav(root: str, step: Step) -> None:
    import av

    def read(path: str, first: int) -> Any:
        with av.open(path) as video:
            stream = video.streams.video[0]
            stream.thread_count = 1
            start = int(first / stream.average_rate / stream.time_base)
            video.seek(start, stream=stream)
            frames = (frame for frame in video.decode(stream) if frame.pts >= start)
            return [next(frames).to_ndarray(format="rgb24") for _ in range(CLIP)]

    _clips(root, step, read)


def lerobot(root: str, step: Step) -> None:
    """A row of the table tells the frame, in a video of each camera. Decoders stay open."""
    import pandas as pd
    from torchcodec.decoders import VideoDecoder

    table = pd.read_parquet(f"{root}/data/chunk-000/file-000.parquet")
    files, times, actions = table.file_index.to_numpy(), table.timestamp.to_numpy(), np.stack(table.action)

    @functools.cache
    def decoder(camera: str, file: int) -> Any:
        path = f"{root}/videos/observation.images.{camera}/chunk-000/file-{file:03}.mp4"
        return VideoDecoder(path, seek_mode="approximate")

    def get(index: int) -> tuple[Any, Any]:
        frames = [
            decoder(camera, files[index]).get_frame_played_at(times[index]).data
            for camera in ("top", "wrist")
        ]
        return torch.stack(frames), actions[index]

    train(step, Samples(len(table), get), 16)
