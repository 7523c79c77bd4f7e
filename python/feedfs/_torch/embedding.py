"""Runs a TorchScript model."""

from __future__ import annotations

import torch

from .._wire import DONE, Wire
from .common import choose_device, explained, images_of

SETTINGS_FILE = "feedfs.json"


def main_output(output: object) -> torch.Tensor:
    """Models give a tensor, or several of which the first is the main one. Transformers name a pooled one."""
    if isinstance(output, (tuple, list)) and output:
        return main_output(output[0])
    if isinstance(output, dict) and output:
        return main_output(output.get("pooler_output", next(iter(output.values()))))
    if not isinstance(output, torch.Tensor):
        raise ValueError("it gives no tensor")
    return output


def embed(model: torch.nn.Module, images: torch.Tensor) -> bytearray:
    weight = next(model.parameters(), images)
    output = main_output(model(images.to(weight.dtype) if weight.is_floating_point() else images))
    if output.shape[:1] != images.shape[:1]:
        raise ValueError("it does not give a row for each image")
    rows = bytearray(4 * output.numel())
    if rows:
        torch.frombuffer(rows, dtype=torch.float32).copy_(output.flatten())
    return rows


def serve_embeddings(wire: Wire, path: str, device_name: str) -> None:
    device = choose_device(wire, device_name)
    extras = {SETTINGS_FILE: b""}
    remedy = "it has to be TorchScript, as 'python -m feedfs export-model' writes with this torch"
    # torch takes only names that are UTF-8.
    with explained(wire, f"torch {torch.__version__} cannot load {path}", remedy), open(path, "rb") as file:
        model = torch.jit.load(file, device, extras).eval()
    wire.answer(DONE, f"{device}\n".encode() + extras[SETTINGS_FILE])
    remedy = "check --image-size, the channels of --mean, and --batch-size"
    # Optimising would compile anew for each size of batch, at a greater cost than it saves.
    with (
        explained(wire, "the model failed", remedy),
        torch.inference_mode(),
        torch.jit.optimized_execution(False),
    ):
        while request := wire.receive():
            wire.answer(DONE, embed(model, images_of(request, device)))
