"""feedfs embed, against what torch and Pillow make of the same files."""

import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from fake_s3 import error
from helpers import BUILD, ROOT, eventually
from packing import flipped, tar_of, zip_of
from pictures import picture, rare_pictures
from PIL import Image
from tools import python_with_current_torch
from torchvision import transforms

SMALL = ["--image-size", "16"]


def as_torchvision(data, side=16, resize=18, how=transforms.InterpolationMode.BILINEAR):
    steps = [transforms.Resize(resize, how), transforms.CenterCrop(side), transforms.ToTensor()]
    steps.append(transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    return transforms.Compose(steps)(Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.fixture
def embed(feedfs):
    """The words of a command whose model gives its input back."""
    torch.jit.script(torch.nn.Flatten()).save(feedfs.home / "model.pt")
    return ["embed", "s3://data", "--model", feedfs.home / "model.pt", "-o", feedfs.home / "out.npy"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("how", ["bilinear", "bicubic"])
def test_every_format_gives_pillows_pixels_and_the_rest_is_named(feedfs, s3, embed, how):
    kinds = "PNG:RGB PNG:RGBA PNG:P PNG:L PNG:LA PNG:1 JPEG:RGB JPEG:L JPEG:CMYK"
    kinds += (
        " WEBP:RGB TIFF:RGB TIFF:RGBA TIFF:L BMP:RGB GIF:P PPM:RGB PPM:L BMP:P BMP:L BMP:1 BMP:RGBA GIF:L"
    )
    good = {f"a/{kind}.jpg": picture(i, *kind.split(":")) for i, kind in enumerate(kinds.split())}
    good |= {f"b/{size}": picture(1, size=size) for size in [(1, 1), (900, 7), (19, 18), (400, 610)]}
    good |= {
        "b/line\nbreak": picture(2, "JPEG", progressive=True),
        "b/large": picture(3, "BMP", size=(1300, 1200)),
    }
    good |= {f"b/{name}": data for name, data in rare_pictures().items()}
    bad = {
        f"a/cut {kind}": picture(1, kind, size=(300, 300))[:-300]
        for kind in ("JPEG", "PNG", "WEBP", "TIFF", "PPM", "BMP", "GIF")
    }
    good["b/stray"] = picture(1, "JPEG", size=(300, 300)).replace(b"\xff\xdb", b"stray\xff\xdb", 1)
    bad |= {
        "a/stray and cut": good["b/stray"][:-300],
        "a/empty.png": b"",
        "c/page.jpg": b"<html>",
        "c/deep.pgm": b"P5 99 99 65535 " + bytes(20000),
        "c/vast.ppm": b"P6 60000 60000 255 ",
    }
    s3.put(good | bad | {f"c/{i}.txt": b"caption" for i in range(30)} | {"c/video": bytes(9 << 20)})
    settings = json.dumps({"image_size": 16, "interpolation": how})
    torch.jit.script(torch.nn.Flatten()).save(embed[3], _extra_files={"feedfs.json": settings})
    result = feedfs.run(*embed, "--batch-size", "5", "--cache-size", "0")

    paths = feedfs.run("ls", "s3://data", "--null").stdout.split("\0")[:-1]
    assert (feedfs.home / "out.paths.txt").read_text().strip("\0").split("\0") == paths
    for path, row in zip(paths, np.load(embed[-1]), strict=True):
        if path in good:
            expected = as_torchvision(good[path], how=transforms.InterpolationMode(how)).flatten()
            # Pillow's versions differ in how they mix inks.
            assert np.abs(row - expected.numpy()).max() < (0.04 if "CMYK" in path else 1e-5), path
        else:
            assert np.isnan(row).all(), path
    assert all(f"skipped '{path}'" in result.stderr for path in bad)
    assert "skipped 20 more that end in '.txt'" in result.stderr and "Skipped 43 files" in result.stdout
    assert sum(request.key == "c/video" for request in s3.gets()) == 1
    assert sorted(path.name for path in feedfs.home.glob("out*")) == ["out.ids", "out.npy", "out.paths.txt"]
    assert len(feedfs.ls("s3://data", "--sample", "4", "--select", "kcenter", "--embeddings", embed[-1])) >= 4


@pytest.mark.parametrize("mishap", ["kill", "refusal"])
def test_a_run_that_is_cut_short_goes_on(feedfs, s3, embed, mishap):
    files = s3.put({f"{i:03}.png": picture(i) for i in range(200)})
    embed += [*SMALL, "--batch-size", "8", "--cache-size", "0"]
    trouble = s3.stall if mishap == "kill" else lambda *_: error(404, "NoSuchKey")
    s3.tamper = lambda request, reply: trouble(request, reply) if request.key == "150.png" else reply
    progress = feedfs.home / "out.npy.progress"
    if mishap == "kill":
        with subprocess.Popen(feedfs.command(*embed), env=feedfs.env, start_new_session=True) as run:
            try:
                eventually(lambda: progress.exists() and progress.read_text().split()[1] != "0")
                # All that follows the file that stalls is fetched meanwhile.
                eventually(lambda: len(s3.gets()) >= 200)
                assert "another run is writing" in feedfs.run(*embed, code=1).stderr
            finally:
                os.killpg(run.pid, signal.SIGKILL)
    else:
        assert "cannot read '150.png'" in feedfs.run(*embed, code=1).stderr
    done = int(progress.read_text().split()[1])
    assert 0 < done <= 144 and not (feedfs.home / "out.npy").exists()

    s3.tamper = lambda request, reply: reply
    s3.requests.clear()
    assert f"going on after {done} of 200" in feedfs.run(*embed).stderr
    assert min(request.key for request in s3.gets()) == f"{done:03}.png"
    expected = torch.stack([as_torchvision(data).flatten() for data in files.values()])
    assert np.allclose(np.load(feedfs.home / "out.npy"), expected, atol=1e-5)


def test_rows_stay_with_their_files_whatever_the_paths(feedfs, s3, embed):
    s3.put({"1.png": picture(1), "2.png": picture(1), "val/1.png": picture(2), "val/2.png": picture(3)})
    s3.put({"z.zip": flipped(zip_of({"1.png": picture(4)}), 200)})
    assert "skipped 'z/1.png'" in feedfs.run(*embed, *SMALL, "--expand").stderr
    s3.put({"test/1.png": picture(5)})
    dedup = ["--embeddings", embed[-1], "--dedup", "1"]
    feedfs.create("renamed", "s3://data", "--where", "dir = '' AND ext = 'png'", "--layout", "x{name}")
    assert len(feedfs.ls("view://renamed", *dedup)) == 1
    assert len(feedfs.ls("s3://data/val", *dedup)) == 2
    assert "other objects" in feedfs.fail("ls", "s3://data/test", *dedup)


def test_rows_of_other_files_are_never_taken_up(feedfs, s3, embed):
    s3.put({f"{i}.png": picture(i) for i in range(4)})
    s3.tamper = lambda request, reply: error(404, "NoSuchKey") if request.key == "3.png" else reply
    feedfs.run(*embed, *SMALL, "--batch-size", "1", code=1)
    s3.tamper = lambda request, reply: reply
    s3.put({"0.png": picture(9)})
    assert "starting again" in feedfs.run(*embed, *SMALL).stderr
    assert np.allclose(np.load(embed[-1])[0], as_torchvision(picture(9)).flatten(), atol=1e-5)


def test_feedfs_torch_embeds_an_archives_members_in_grey(feedfs, s3, embed):
    s3.put({"a.tar": tar_of({"1.png": picture(1, mode="L", size=(16, 16))})})
    assert "give --expand" in feedfs.run(*embed, *SMALL, code=1).stderr
    assert list(feedfs.home.glob("out*")) == []
    feedfs.program = BUILD / "bin/feedfs-torch"
    feedfs.run(*embed, *SMALL, "--expand", "--crop", "1", "--mean", "0", "--std", "0.5")
    pixels = np.array(Image.open(io.BytesIO(picture(1, mode="L", size=(16, 16)))))
    assert np.allclose(np.load(embed[-1]), pixels.flatten() / 127.5)


def test_mistakes_are_explained_before_any_download(feedfs, s3, embed):
    torch.save({"weight": torch.zeros(1)}, feedfs.home / "weights.pt")
    torch.jit.script(torch.nn.Linear(3, 3)).save(feedfs.home / "linear.pt")
    for flags, words in {
        ("--model", "resnet18"): "export-model",
        ("--model", feedfs.home / "weights.pt"): "has to be TorchScript",
        ("--model", feedfs.home / "linear.pt"): "--image-size",
        ("--device", "cuda:99"): "--device cpu",
        ("--mean", "0.5"): "one each for grey",
        ("-o", feedfs.home / "no/out.npy"): "choose another -o",
    }.items():
        assert words in feedfs.fail(*embed, *flags)
    np.save(mine := feedfs.home / "labels.npy", [1, 2])
    assert "did not write it" in feedfs.fail(*embed[:-1], mine) and np.load(mine).tolist() == [1, 2]
    assert "scripts/build feedfs-torch" in feedfs.fail(*embed, env={"FEEDFS_TORCH": "/nowhere"})
    assert s3.requests == []


@pytest.mark.parametrize("library", ["torchvision", "timm"])
def test_an_exported_model_gives_its_librarys_features(feedfs, s3, embed, library):
    s3.put({"1.png": picture(1)})
    python = python_with_current_torch() if library == "timm" else sys.executable
    command = ["export-model", f"{library}/resnet18", "--untrained", "--image-size", "32", "-o", embed[3]]
    subprocess.run([python, "-Bm", "feedfs", *command], cwd=ROOT / "python", check=True, timeout=200)
    feedfs.run(*embed, "--device", "cpu")
    resize, how = (33, "bicubic") if library == "timm" else (36, "bilinear")
    expected = torch.jit.load(embed[3])(
        as_torchvision(picture(1), 32, resize, transforms.InterpolationMode(how))[None]
    )
    assert expected.shape == (1, 512)
    assert np.allclose(np.load(embed[-1]), expected.detach(), atol=1e-3)
