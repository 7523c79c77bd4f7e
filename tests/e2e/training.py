"""Tiny images, and an epoch of a real DataLoader over them."""

import io
import json
import random
import subprocess
import sys

from PIL import Image

# Prints what a shuffled epoch over each folder delivers. `{dataset}` defines dataset(root).
EPOCHS = """
import json, sys
from pathlib import Path
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
def pixels(image): return image.convert("L").tobytes().hex()
{dataset}
epoch = lambda root: DataLoader(dataset(Path(root)), 16, shuffle=True, num_workers=2, collate_fn=list)
print(json.dumps([sorted(sample for batch in epoch(root) for sample in batch) for root in sys.argv[1:]]))
"""
CLASS_FOLDERS = """
def dataset(root):
    folder = ImageFolder(str(root), pixels, lambda index: folder.classes[index])
    return folder
"""
IMAGES_AND_LABEL_FILES = """
class dataset:
    def __init__(self, root): self.root, self.paths = root, sorted(root.glob("images/*.png"))
    def __len__(self): return len(self.paths)
    def __getitem__(self, i):
        return pixels(Image.open(self.paths[i])), (self.root / f"labels/{self.paths[i].stem}.txt").read_text()
"""


def train(*roots, dataset=CLASS_FOLDERS):
    command = [sys.executable, "-W", "ignore", "-c", EPOCHS.format(dataset=dataset), *roots]
    epochs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=240).stdout)
    return [[(bytes.fromhex(image), label) for image, label in epoch] for epoch in epochs]


def png(pixels):
    side = int(len(pixels) ** 0.5)
    Image.frombytes("L", (side, side), pixels).save(out := io.BytesIO(), "png")
    return out.getvalue()


def noise(name):
    return random.Random(name).randbytes(64)
