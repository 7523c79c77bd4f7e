"""Training loops as people write them. Usage: loaders.py NAME ROOT [ARGUMENT...]"""

import ctypes
import itertools
import mmap
import os
import random
import sys

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler
from torchvision.datasets import ImageFolder


def load(path):
    with open(path, "rb") as file:
        return len(file.read())


def drain(loader, most=None):
    return sum(len(batch[0]) for batch in itertools.islice(loader, most))


def shuffled(root, batch, workers, batches):
    torch.seed()
    loader = DataLoader(ImageFolder(root, loader=load), int(batch), shuffle=True, num_workers=int(workers))
    drain(loader, int(batches))


def distributed(root):
    """One rank of two, with a validation pass after each epoch."""
    train, val = (ImageFolder(f"{root}/{part}", loader=load) for part in ("train", "val"))
    sampler = DistributedSampler(train, 2, 1)
    for epoch in range(3):
        sampler.set_epoch(epoch)
        drain(DataLoader(train, 32, sampler=sampler, num_workers=2))
        drain(DataLoader(val, 50, num_workers=2))


def own_generator(root, persistent):
    generator = torch.Generator().manual_seed(6148914691236517205)
    dataset = ImageFolder(root, loader=load)
    loader = DataLoader(
        dataset, 16, True, num_workers=3, generator=generator, persistent_workers=persistent == "persistent"
    )
    for _ in range(3):
        drain(loader)


def lock_in_page_cache(path):
    """Until this process ends. Python's own mmap would hold a descriptor for each file."""
    libc, map_locked = ctypes.CDLL(None, use_errno=True), 0x2000
    libc.mmap.restype = ctypes.c_ssize_t
    with open(path, "rb") as file:
        size = ctypes.c_size_t(os.fstat(file.fileno()).st_size)
        flags = mmap.MAP_SHARED | map_locked
        if libc.mmap(None, size, mmap.PROT_READ, flags, file.fileno(), ctypes.c_long(0)) == -1:
            raise OSError(ctypes.get_errno(), "cannot lock its pages", path)


def by_hand(root, library):
    paths = sorted(f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names)
    generator = {
        "python": random.Random(7),
        "legacy": np.random.RandomState(42),
        "numpy": np.random.default_rng(3),
    }[library]
    for _ in range(2):
        generator.shuffle(paths)
        for path in paths:
            load(path)
            lock_in_page_cache(path)


def timm_rank(root, rank, ranks, repeats, meeting):
    from timm.data import create_dataset, create_loader

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=int(rank), world_size=int(ranks))
    loader = create_loader(
        create_dataset("", root),
        input_size=(3, 8, 8),
        batch_size=32,
        is_training=True,
        use_prefetcher=False,
        num_workers=2,
        distributed=True,
        num_aug_repeats=int(repeats),
    )
    for epoch in range(2):
        loader.sampler.set_epoch(epoch)
        drain(loader)
        torch.distributed.barrier()


class Table(Dataset):
    def __init__(self, frame, folder):
        self.frame, self.folder = frame, folder

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, index):
        row = self.frame.iloc[index]
        return load(f"{self.folder}/{row.file}"), row.label


def split_table(root, table):
    import feedfs
    import pandas as pd
    from sklearn.model_selection import train_test_split

    frame = pd.read_csv(table)
    train, _ = train_test_split(frame, test_size=0.2, stratify=frame.label)
    loader = DataLoader(Table(train, root), 32, shuffle=True, num_workers=4)
    drain(feedfs.announce(loader, paths=root + "/" + train.file))


def weighted_subset(root):
    import feedfs

    dataset = ImageFolder(root, loader=load)
    part, _ = torch.utils.data.random_split(dataset, [len(dataset) - 500, 500])
    sampler = torch.utils.data.WeightedRandomSampler(torch.rand(len(part)), len(part))
    loader = DataLoader(part, 64, sampler=feedfs.announce(sampler, part), num_workers=2)
    for _ in range(2):
        drain(loader)


if __name__ == "__main__":
    torch.set_num_threads(1)
    globals()[sys.argv[1]](*sys.argv[2:])
