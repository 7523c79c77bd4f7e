"""The main job: an unmodified ImageFolder and DataLoader on a mount."""

import json
import random
import subprocess
import sys

import pytest
from helpers import ROOT
from PIL import Image

SAMPLES = 1500
pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    generator = random.Random(0)
    # ImageFolder and S3 sort these classes differently.
    for i in range(SAMPLES):
        path = folder / ["a", "a-b", "a b", "c/nested", "d", "e"][i % 6] / f"{i}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.frombytes("RGB", (28, 28), generator.randbytes(28 * 28 * 3)).save(path)
    return folder


def train(root, *flags):
    command = [sys.executable, "-W", "ignore", ROOT / "tests/bench/loader.py", root, "--rate", "1e9", *flags]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=240).stdout)
    return report["samples"], [epoch["checksum"] for epoch in report["epochs"]]


@pytest.fixture(scope="module")
def local(images):
    return train(images)


@pytest.mark.parametrize("flags", ["--workers 4", "--workers 0", "--workers 2 --sampler sequential"])
def test_it_sees_what_it_would_on_a_local_disk(feedfs, s3, images, local, flags):
    s3.put({f"train/{path.relative_to(images)}": path.read_bytes() for path in images.rglob("*.png")})
    # Each of these would break ImageFolder if it were shown.
    s3.put(
        {"train/a/._0.png": b"junk", "train/__MACOSX/a/._0.png": b"junk", "train/.ipynb_checkpoints/x": b""}
    )
    s3.delay = 0.03
    point = feedfs.mount(source="s3://data/train")
    assert train(point, *flags.split()) == local
    assert local[0] == len(s3.gets()) == SAMPLES
    assert feedfs.status(point)["reads"]["waited"] < SAMPLES / 4
