"""The zoo's scripts, their data, and how to start one. The benchmark and the tests share it."""

import json
import os
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

PACKAGES = [
    *(
        "python=3.11",
        "pytorch-cpu",
        "torchvision",
        "pandas",
        "scikit-learn",
        "timm",
        "lightning",
        "accelerate",
    ),
    *("transformers", "datasets", "torchdata", "monai", "nibabel", "pysoundfile", "py-opencv=*=headless*"),
    *("ultralytics", "h5py", "zarr>=3", "python-lmdb", "av", "torchcodec", "pycocotools"),
]
OFFLINE = {"HF_HUB_OFFLINE": "1", "YOLO_OFFLINE": "true", "NO_ALBUMENTATIONS_UPDATE": "1"}


@dataclass(frozen=True)
class Case:
    data: str = "random"
    rate: int = 1000  # The samples a second that the step allows, in all ranks together.
    ranks: int = 1


# Their samples lie inside large files, which large_corpora.py writes.
LARGE = {
    **{name: Case(name) for name in ("tokens", "megatron", "hdf5_chunked", "hdf5_contiguous")},
    **{name: Case(name, 500) for name in ("lmdb_images", "arrow")},
    **{name: Case(name, 250) for name in ("zarr_chunks", "zarr_shards")},
    **dict.fromkeys(["video_opencv", "video_pyav"], Case("videos", 60)),
    "lerobot": Case("lerobot", 125),
}
CASES = {
    **dict.fromkeys(["shuffle", "one_worker", "no_worker", "random_split", "weighted"], Case()),
    **dict.fromkeys(["dataframe", "manifest", "hf_datasets"], Case()),
    "pairs": Case(rate=500),
    **dict.fromkeys(["accelerate_ddp", "lightning_ddp"], Case(ranks=2)),
    **dict.fromkeys(["lightning_predict", "lightning_resume", "stateful_resume"], Case()),
    **dict.fromkeys(["transformers_trainer", "timm_loader"], Case()),
    **dict.fromkeys(["ultralytics_plain", "ultralytics_mosaic"], Case("yolo", 400)),
    "monai_volumes": Case("volumes", 40),
    **LARGE,
}


def write(data: str, out: Path, count: int, side: int) -> None:
    """Noise, in the layout that `data` names."""
    rng = np.random.default_rng(0)
    for i in range(count):
        if data == "volumes":
            for folder, most in (("imagesTr", 1000), ("labelsTr", 3)):
                voxels = rng.integers(0, most, (side // 4, side // 4, 16), np.int16)
                _save(out / folder / f"case_{i:05}.nii").write_bytes(nifti(voxels))
            continue
        pixels = Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8))
        pixels.save(_save(out / ("images" if data == "yolo" else f"{i % 20:02}") / f"{i:05}.jpg"))
        if data == "yolo":
            _save(out / f"labels/{i:05}.txt").write_text(f"{i % 20} 0.5 0.5 0.4 0.3\n")


def write_large(python: Path, data: str, out: Path, megabytes: int) -> None:
    subprocess.run(
        [python, Path(__file__).parent / "large_corpora.py", data, str(megabytes), out], check=True
    )


def _save(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def nifti(voxels: Any) -> bytes:
    header = bytearray(352)
    for offset, values in (
        (0, np.int32(348)),
        (40, np.array([3, *voxels.shape, 1, 1, 1, 1], np.int16)),
        (70, np.array([4, 16], np.int16)),  # The type's code, and its bits.
        (76, np.array([1] * 8 + [352], np.float32)),  # The spacings, and where the voxels begin.
    ):
        header[offset : offset + values.nbytes] = values.tobytes()
    header[344:347] = b"n+1"
    return bytes(header) + bytes(voxels.tobytes("F"))


def run(
    command: Sequence[str | Path], name: str, root: Path, rate: float, samples: int, env: dict[str, str]
) -> list[dict[str, Any]]:
    """`command` starts Python. Returns each rank's report."""
    ranks = CASES[name].ranks
    words = [*command, "-W", "ignore", Path(__file__).parent / "zoo", name, root]
    words += [str(rate / ranks), str(samples // ranks)]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(free.getsockname()[1]),
            "GLOO_SOCKET_IFNAME": "lo",
        }
    processes = []
    for rank in range(ranks):
        place = dict.fromkeys(["RANK", "LOCAL_RANK"], str(rank))
        place |= dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE"], str(ranks)) | meeting
        own = env | OFFLINE | (place if ranks > 1 else {})
        processes.append(
            subprocess.Popen(["timeout", "300", *words], env=own, stdout=subprocess.PIPE, cwd=os.sep)
        )
    outputs = [process.communicate()[0] for process in processes]
    if failed := [process.returncode for process in processes if process.returncode]:
        raise subprocess.CalledProcessError(failed[0], name)
    return [json.loads(output.splitlines()[-1]) for output in outputs]
