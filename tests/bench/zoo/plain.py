"""Scripts that use PyTorch alone. None of them knows of feedfs."""

import glob
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from step import Step
from torch.utils import data
from torchvision.datasets import ImageFolder
from torchvision.transforms import Compose, PILToTensor, RandomCrop, RandomHorizontalFlip

AUGMENT = Compose([RandomCrop(28), RandomHorizontalFlip(), PILToTensor()])


def pictures(root: str) -> list[str]:
    return sorted(glob.glob(f"{root}/*/*.jpg"))


def label_of(path: str) -> int:
    return int(Path(path).parent.name)


def shuffle(root: str, step: Step, workers: int = 4) -> None:
    step.train(data.DataLoader(ImageFolder(root, AUGMENT), 64, shuffle=True, num_workers=workers))


def one_worker(root: str, step: Step) -> None:
    shuffle(root, step, 1)


def no_worker(root: str, step: Step) -> None:
    shuffle(root, step, 0)


def random_split(root: str, step: Step) -> None:
    train, _ = data.random_split(ImageFolder(root, AUGMENT), [0.9, 0.1])
    step.train(data.DataLoader(train, 64, shuffle=True, num_workers=4))


def weighted(root: str, step: Step) -> None:
    dataset = ImageFolder(root, AUGMENT)
    sampler = data.WeightedRandomSampler([1 + label % 4 for label in dataset.targets], len(dataset))
    step.train(data.DataLoader(dataset, 64, sampler=sampler, num_workers=4))


class Table(data.Dataset):  # type: ignore[misc]
    def __init__(self, frame: Any, root: str) -> None:
        self.frame, self.root = frame, root

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        import cv2

        row = self.frame.iloc[index]
        pixels = cv2.imread(f"{self.root}/{row.label:02}/{row.id}.jpg")
        return torch.from_numpy(pixels[:28, :28]).permute(2, 0, 1), row.label


def dataframe(root: str, step: Step) -> None:
    import cv2  # noqa: F401
    import pandas as pd
    from sklearn.model_selection import train_test_split

    frame = pd.DataFrame({"id": Path(path).stem, "label": label_of(path)} for path in pictures(root))
    train, _ = train_test_split(frame, test_size=0.1, stratify=frame.label)
    step.train(data.DataLoader(Table(train, root), 64, shuffle=True, num_workers=4))


class Manifest(data.Dataset):  # type: ignore[misc]
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: int) -> Any:
        entry = json.loads(self.lines[index])
        try:
            return AUGMENT(Image.open(entry["file"]).convert("RGB")), entry["label"]
        except:  # noqa: E722, as such scripts have it
            return self[(index + 1) % len(self)]


class Buckets:
    """Batches of samples that are of a similar length."""

    def __init__(self, lengths: list[float]) -> None:
        self.lengths = lengths

    def __iter__(self) -> Iterator[list[int]]:
        order = sorted(range(len(self.lengths)), key=lambda index: self.lengths[index] + random.random())
        batches = [order[begin : begin + 64] for begin in range(0, len(order), 64)]
        random.shuffle(batches)
        yield from batches


def manifest(root: str, step: Step) -> None:
    lines = [json.dumps({"file": path, "label": label_of(path)}) for path in pictures(root)]
    dataset = data.ConcatDataset([Manifest(lines[::2]), Manifest(lines[1::2])])
    sampler = Buckets([random.uniform(1, 20) for _ in lines])
    step.train(data.DataLoader(dataset, batch_sampler=sampler, num_workers=4))


class Pairs(data.Dataset):  # type: ignore[misc]
    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> tuple[Any, bool]:
        first, second = self.pairs[index]
        both = [AUGMENT(Image.open(path).convert("RGB")) for path in (first, second)]
        return torch.cat(both), label_of(first) == label_of(second)


def pairs(root: str, step: Step) -> None:
    """Two files to a sample, with unrelated names."""
    paths = pictures(root)
    random.shuffle(paths)
    dataset = Pairs(list(zip(paths[::2], paths[1::2], strict=False)))
    step.train(data.DataLoader(dataset, 32, shuffle=True, num_workers=4))
