"""The model of the summaries' benchmark, and its training. It takes about 10 ms a batch on one core."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from corpora import CLASSES
from PIL import Image
from torch import nn
from torchvision.datasets import ImageFolder

BATCH = 128


def read_image(path: str) -> Any:
    with Image.open(path) as image:
        return torch.from_numpy(np.array(image))[None]


def folder(root: Path) -> Any:
    """Its labels go by the ten classes, even if it lacks some."""
    dataset = ImageFolder(str(root), loader=read_image)
    names = sorted(CLASSES)
    dataset.target_transform = [names.index(name) for name in dataset.classes].__getitem__
    return dataset


def load(dataset: Any) -> tuple[Any, Any]:
    """All the images, and their labels."""
    images, labels = zip(*(dataset[index] for index in range(len(dataset))), strict=True)
    return torch.stack(images), torch.tensor(labels)


class Learner:
    def __init__(self, seed: int) -> None:
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        self.model = nn.Sequential(
            *(nn.Conv2d(1, 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Dropout(0.25), nn.Linear(128, 10)),
        )
        self.optimiser = torch.optim.Adam(self.model.parameters(), 2e-3)

    def step(self, images: Any, labels: Any) -> Any:
        """Returns each sample's loss."""
        losses = nn.functional.cross_entropy(self.model.train()(images / 128 - 0.5), labels, reduction="none")
        self.optimiser.zero_grad()
        losses.mean().backward()
        self.optimiser.step()
        return losses.detach()

    def fit(
        self, images: Any, labels: Any, steps: int, report: Callable[[Any, Any], None] | None = None
    ) -> "Learner":
        """In shuffled epochs, with a learning rate that falls to zero."""
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimiser, steps)
        order = torch.cat([torch.randperm(len(labels)) for _ in range(steps * BATCH // len(labels) + 1)])
        for indices in order.split(BATCH)[:steps]:
            losses = self.step(images[indices], labels[indices])
            schedule.step()
            if report:
                report(indices, losses)
        return self

    def follow(self, other: "Learner") -> None:
        for own, theirs in zip(self.model.parameters(), other.model.parameters(), strict=True):
            own.data.lerp_(theirs.data, 0.01)

    def predict(self, images: Any) -> Any:
        with torch.no_grad():
            return torch.cat([self.model.eval()(part / 128 - 0.5) for part in images.split(500)]).softmax(1)

    def accuracy(self, images: Any, labels: Any) -> float:
        return round(100 * float((self.predict(images).argmax(1) == labels).float().mean()), 2)
