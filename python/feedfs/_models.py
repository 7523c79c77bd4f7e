"""Exports an image model as TorchScript, with its preprocessing, for `feedfs embed`."""

from __future__ import annotations

import importlib.util
import json
import os
import warnings
from typing import Any

Settings = dict[str, Any]


def export_model(
    name: str, path: str | os.PathLike[str], *, pretrained: bool = True, image_size: int | None = None
) -> None:
    """Saves the model without its classifier. Its weights are downloaded as its own library does it.

    `name` is timm's, such as "resnet18.a1_in1k", or "torchvision/resnet18". Without timm, all are
    torchvision's.
    `image_size` replaces the model's own, which convolutional models allow.
    """
    import torch

    library, _, rest = name.partition("/")
    if library == "torchvision" or (library != "timm" and not importlib.util.find_spec("timm")):
        model, settings = _from_torchvision(rest or name, pretrained)
    else:
        model, settings = _from_timm(rest if library == "timm" else name, pretrained)
    settings["image_size"] = side = image_size or settings["image_size"]
    channels = len(settings["mean"])
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of shapes that become constants, which the check below is for.
        traced = torch.jit.trace(model.eval(), torch.zeros(2, channels, side, side), check_trace=False)
        images = torch.randn(3, channels, side, side, generator=torch.Generator().manual_seed(0))
        if not torch.allclose(traced(images), model(images), rtol=1e-3, atol=1e-3):
            raise ValueError(f"{name} gives other results once it is traced; choose another model")
        torch.jit.save(traced, os.fspath(path), _extra_files={"feedfs.json": json.dumps(settings)})


def _from_timm(name: str, pretrained: bool) -> tuple[Any, Settings]:
    import timm

    if ":" not in name and not timm.is_model(name):
        raise ValueError(f"timm has no model {name!r}; timm.list_models(pretrained=True) names them")
    model = timm.create_model(name, pretrained=pretrained, num_classes=0, exportable=True)
    config = timm.data.resolve_data_config({}, model=model)
    return model, {
        "image_size": config["input_size"][-1],
        "crop": min(1.0, config["crop_pct"]),
        "interpolation": config["interpolation"],
        "mean": list(config["mean"]),
        "std": list(config["std"]),
    }


def _from_torchvision(name: str, pretrained: bool) -> tuple[Any, Settings]:
    import torch
    from torchvision import models

    if name not in models.list_models(models):
        raise ValueError(
            f"torchvision has no image model {name!r}; choose one such as resnet18, or install timm"
        )
    weights = models.get_model_weights(name).DEFAULT
    model = models.get_model(name, weights=weights if pretrained else None)
    heads = [head for head in ("fc", "classifier", "heads", "head") if hasattr(model, head)]
    last = [
        path
        for path, layer in getattr(model, heads[0]).named_modules(prefix=heads[0])
        if isinstance(layer, (torch.nn.Linear, torch.nn.Conv2d))
    ][-1]
    parent, _, child = last.rpartition(".")
    setattr(model.get_submodule(parent), child, torch.nn.Identity())
    steps = weights.transforms()
    return model, {
        "image_size": steps.crop_size[0],
        "crop": steps.crop_size[0] / steps.resize_size[0],
        "interpolation": steps.interpolation.value,
        "mean": list(steps.mean),
        "std": list(steps.std),
    }
