"""What embedding and training share."""

from __future__ import annotations

import contextlib
import struct
import sys
from collections.abc import Iterator

import torch

from .._wire import FAILED, Wire

BATCH_HEADER = struct.Struct("=3i6f4x")


@contextlib.contextmanager
def explained(wire: Wire, trouble: str, remedy: str) -> Iterator[None]:
    """Tells feedfs of a failure, and exits."""
    try:
        yield
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        # One within a model comes with the model's source, and its cause on the last line.
        cause = lines[-1] if "Traceback" in str(error) else lines[0]
        wire.answer(FAILED, f"{trouble} ({cause}); {remedy}")
        sys.exit(1)


def choose_device(wire: Wire, name: str) -> torch.device:
    """`name` is as torch spells it, or "auto"."""
    with explained(wire, f"cannot use --device {name}", "give --device cpu, or install a torch with CUDA"):
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        device = torch.device(name if name != "auto" else "cuda" if gpus else "cpu")
        if device.type == "cuda" and (device.index or 0) >= gpus:
            raise ValueError("this torch finds no such GPU")
        return device


def images_of(request: bytearray, device: torch.device) -> torch.Tensor:
    """Those that it ends in, normalised."""
    count, side, channels, *statistics = BATCH_HEADER.unpack_from(request)
    mean, deviation = torch.tensor(statistics).view(2, 3, 1, 1)[:, :channels].to(device)
    pixels = torch.frombuffer(request, dtype=torch.uint8, offset=len(request) - count * side**2 * channels)
    # They go to the device as bytes, which is a quarter as much.
    images = pixels.view(count, side, side, channels).to(device).permute(0, 3, 1, 2).contiguous().float()
    return images.div_(255).sub_(mean).div_(deviation)
