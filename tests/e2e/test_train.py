"""feedfs-torch train."""

import io
import json
import subprocess

import numpy as np
import pytest
import torchvision
from helpers import BUILD
from PIL import Image


@pytest.fixture
def images(s3, tmp_path):
    """Noise, of which each class has one channel brighter."""
    rng, files = np.random.default_rng(0), {}
    for i in range(150):
        pixels = rng.integers(0, 200, (40, 48, 3), np.uint8)
        pixels[:, :, i % 3] += 50
        Image.fromarray(pixels).save(out := io.BytesIO(), "png")
        files[f"{i % 3}/{'deeper/' * (i % 2)}{i}.png"] = out.getvalue()
    for path, data in s3.put(files | {"0/notes.txt": b"", "0/a.jfif": files["0/0.png"]}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data)
    return tmp_path


def train(root, *flags):
    command = [
        BUILD / "bin/feedfs-torch",
        "train",
        root,
        "--json",
        "--image-size=32",
        "--batch-size=16",
        *flags,
    ]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=200, env={"OMP_NUM_THREADS": "1"}
    )
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def losses(root, *flags):
    return [epoch["losses"] for epoch in train(root, *flags)[0]]


def test_it_learns_and_its_losses_on_a_mount_are_those_on_a_disk(feedfs, images):
    flags = ["--model=cnn", "--epochs=3"]
    epochs, _ = train(images, *flags)
    assert [epoch["samples"] for epoch in epochs] == [150] * 3
    assert epochs[0]["losses"][0] > 0.9 and epochs[-1]["loss"] < 0.1 and epochs[-1]["accuracy"] > 0.98
    assert 0 < epochs[0]["stalled_seconds"] < epochs[0]["seconds"]
    expected = [epoch["losses"] for epoch in epochs]
    assert losses(feedfs.mount(), *flags, "--workers=3") == expected
    assert losses(images, *flags, "--seed=1") != expected


def test_resnet18_has_torchvisions_size_and_the_same_losses_on_a_mount(feedfs, images):
    (epoch,), notices = train(images, "--steps=3")
    size = sum(each.numel() for each in torchvision.models.resnet18(num_classes=3).parameters())
    assert f"{size:,} parameters" in notices and epoch["samples"] == 48
    assert losses(feedfs.mount(), "--steps=3") == [epoch["losses"]]


def test_what_cannot_be_trained_on_is_named(feedfs, images):
    small = ["--model=cnn", "--image-size=8"]
    assert "give a local folder" in feedfs.fail("train", "s3://data")
    assert "two classes or more" in feedfs.fail("train", images / "0")
    assert "--device cpu" in feedfs.fail("train", images, "--device", "cuda:99")
    (images / "1/bad.png").write_bytes(b"no picture")
    assert "1/bad.png" in feedfs.run("train", images, *small, code=1).stderr
    (images / "empty").mkdir()
    assert "empty has no image" in feedfs.fail("train", images)
