"""One rank of an ordinary DDP job, for torchrun. It prints a line of JSON after each epoch."""

import argparse
import json
import sys
import time
import zlib
from pathlib import Path
from typing import Any

import torch
from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler
from torchvision.datasets import DatasetFolder


def read(path: str) -> tuple[Any, int, int]:
    """Its first bytes, its number and its checksum."""
    data = Path(path).read_bytes()
    return torch.tensor(list(data[:64])) / 255, int(Path(path).stem), zlib.crc32(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--halt", type=Path, help="early in the second epoch, wait until this file exists")
    arguments = parser.parse_args()
    distributed.init_process_group("gloo")
    dataset = DatasetFolder(arguments.root, read, (".bin", ".jpg", ".png"))
    sampler = DistributedSampler(dataset)
    loader = DataLoader(dataset, 16, sampler=sampler, num_workers=1)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, len(dataset.classes)))
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    for epoch in range(arguments.epochs):
        sampler.set_epoch(epoch)
        start, seen = time.monotonic(), []
        for step, ((inputs, numbers, checksums), labels) in enumerate(loader):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimiser.step()
            seen += list(zip(numbers.tolist(), checksums.tolist(), strict=True))
            if arguments.halt and (epoch, step) == (1, len(loader) // 8):
                print("{}", flush=True)
                while not arguments.halt.exists():
                    time.sleep(0.05)
        weights = float(model.module.weight.detach().abs().sum())
        sys.stdout.write(json.dumps({"seen": seen, "weights": weights, "s": time.monotonic() - start}) + "\n")
        sys.stdout.flush()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
