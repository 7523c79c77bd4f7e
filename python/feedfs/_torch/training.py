"""Takes a step of SGD with momentum for each batch."""

from __future__ import annotations

import struct
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from .._wire import DONE, Wire
from . import networks
from .common import BATCH_HEADER, choose_device, explained, images_of

MOMENTUM, WEIGHT_DECAY = 0.9, 1e-4
STEP = struct.Struct("=dqd")


def take_step(
    network: torch.nn.Module, device: torch.device, rate: float, request: bytearray
) -> tuple[float, int]:
    """Returns the loss, and the number of right answers."""
    images = images_of(request, device)
    labels = torch.frombuffer(request, dtype=torch.int64, count=len(images), offset=BATCH_HEADER.size).to(
        device
    )
    logits = network(images)
    loss = torch.nn.functional.cross_entropy(logits, labels)
    loss.backward()
    with torch.no_grad():
        # Gradients add up, so what is left in each is its momentum.
        for parameter in network.parameters():
            parameter.sub_(parameter.grad.add_(parameter, alpha=WEIGHT_DECAY), alpha=rate)
            parameter.grad.mul_(MOMENTUM)
    return loss.item(), (logits.argmax(1) == labels).sum().item()


def serve_training(wire: Wire, name: str, device_name: str, classes: str, seed: str, rate: str) -> None:
    device = choose_device(wire, device_name)
    torch.manual_seed(int(seed))
    torch.backends.cudnn.deterministic = True
    with explained(wire, "the training step failed", "lower --batch-size or --image-size"):
        # The parameters come from the CPU's generator on any device.
        network = getattr(networks, name)(int(classes)).to(device)
        wire.answer(DONE, f"{device}\n{sum(each.numel() for each in network.parameters())}")
        # A batch is taken in while the one before it is worked on.
        receiver = ThreadPoolExecutor(1)
        coming = receiver.submit(wire.receive)
        while True:
            asked = time.monotonic()
            request = coming.result()
            stalled = time.monotonic() - asked
            if not request:
                return
            coming = receiver.submit(wire.receive)
            wire.answer(DONE, STEP.pack(*take_step(network, device, float(rate), request), stalled))
