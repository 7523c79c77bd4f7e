"""The recipes of docs/archives.md, from small datasets of the same shape to a real DataLoader."""

import io
import re
import shlex
import wave

import pytest
from helpers import ROOT, files_below
from packing import pack, tar_of, zip_of
from training import noise, png, train

CLASSES = ["n01440764", "n01443537", "n01484850"]


@pytest.fixture
def recipe(feedfs):
    """Runs the commands under a heading of the page, as they stand there, and returns the mount point."""

    def run(heading):
        section = (ROOT / "docs/archives.md").read_text().split(f"### {heading}\n")[1].split("\n#")[0]
        script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)).replace("\\\n", "")
        point = feedfs.new_point()
        for line in script.replace("s3://bucket", "s3://data").replace("~/data", str(point)).splitlines():
            feedfs.run(*shlex.split(line, comments=True)[1:])
        return point

    return run


def test_imagenet(recipe, s3):
    training = [(label, f"{label}_{i}.JPEG") for label in CLASSES for i in range(30)]
    validation = [(CLASSES[i % 3], f"ILSVRC2012_val_{i:08}") for i in range(1, 20)]
    classes = {
        f"{label}.tar": tar_of({name: png(noise(name)) for own, name in training if own == label})
        for label in CLASSES
    }
    rows = "".join(f"{name},{label} 85 1 499 272 {label} 1 2 3 4 \n" for label, name in validation)
    s3.put(
        {
            "imagenet/ILSVRC2012_img_train.tar": tar_of(classes),
            "imagenet/ILSVRC2012_img_val.tar": tar_of(
                {f"{name}.JPEG": png(noise(name)) for _, name in validation}
            ),
            "imagenet/LOC_val_solution.csv": f"ImageId,PredictionString\n{rows}".encode(),
        }
    )
    point = recipe("ImageNet")
    expected = [sorted((noise(name), label) for label, name in part) for part in (training, validation)]
    assert train(point / "train", point / "val") == expected


YOLO = """
class dataset:
    def __init__(self, root): self.paths = sorted(root.glob("*.jpg"))
    def __len__(self): return len(self.paths)
    def __getitem__(self, i):
        label = Path(str(self.paths[i]).replace("/images/", "/labels/")).with_suffix(".txt")
        return pixels(Image.open(self.paths[i])), label.read_text()
"""


def test_coco_for_yolo(recipe, s3):
    parts = {"train2017": [f"{i:012}" for i in range(60)], "val2017": [f"{i:012}" for i in range(60, 70)]}
    labels = {f"coco/labels/{part}/{name}.txt": f"0 .5 .5 {name}" for part in parts for name in parts[part]}
    s3.put({"coco/coco2017labels.zip": zip_of(labels | {"coco/train2017.txt": "./images/train2017/0.jpg"})})
    for part, names in parts.items():
        images = {f"{part}/": b""} | {f"{part}/{name}.jpg": png(noise(name)) for name in names}
        s3.put({f"coco/{part}.zip": zip_of(images)})
    point = recipe("COCO, as YOLO expects it")
    expected = [sorted((noise(name), f"0 .5 .5 {name}") for name in names) for names in parts.values()]
    assert train(*(point / "coco/images" / part for part in parts), dataset=YOLO) == expected


def sound(name):
    with wave.open(out := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(noise(name))
    return out.getvalue()


UTTERANCES = """
import wave
class dataset:
    def __init__(self, root): self.paths = sorted(root.glob("*/*/*.flac"))
    def __len__(self): return len(self.paths)
    def __getitem__(self, i):
        path = self.paths[i]
        lines = (path.parent / (path.stem.rpartition("-")[0] + ".trans.txt")).read_text().splitlines()
        texts = dict(line.split(" ", 1) for line in lines)
        return wave.open(str(path)).readframes(99).hex(), texts[path.stem]
"""


def test_librispeech(recipe, s3):
    expected = []
    for part, speakers in {"train-clean-100": range(10, 16), "dev-clean": range(20, 22)}.items():
        members = {"LibriSpeech/LICENSE.TXT": b"The same in each."}
        expected.append([])
        for speaker in speakers:
            folder, names = f"LibriSpeech/{part}/{speaker}/7", [f"{speaker}-7-{i:04}" for i in range(10)]
            members |= {f"{folder}/{name}.flac": sound(name) for name in names}
            members[f"{folder}/{speaker}-7.trans.txt"] = "".join(
                f"{name} SAY {name}\n" for name in names
            ).encode()
            expected[-1] += [(noise(name), f"SAY {name}") for name in names]
        s3.put({f"librispeech/{part}.tar.gz": pack("tar.gz", members)})
    root = recipe("LibriSpeech") / "LibriSpeech"
    assert train(root / "train-clean-100", root / "dev-clean", dataset=UTTERANCES) == list(
        map(sorted, expected)
    )


CAPTIONS = """
class dataset:
    def __init__(self, root): self.paths = sorted(root.glob("*.jpg"))
    def __len__(self): return len(self.paths)
    def __getitem__(self, i):
        return pixels(Image.open(self.paths[i])), self.paths[i].with_suffix(".txt").read_text()
"""


def test_webdataset_shards(recipe, s3):
    keys = [f"{shard:05}{i:04}" for shard in range(4) for i in range(50)]
    for shard in range(4):
        fields = lambda key: {"jpg": png(noise(key)), "txt": key.encode(), "seg.png": b"mask"}  # noqa: E731
        members = {
            f"{key}.{field}": data for key in keys[50 * shard :][:50] for field, data in fields(key).items()
        }
        s3.put({f"cc3m/{shard:05}.tar": tar_of(members), f"cc3m/{shard:05}_stats.json": b"{}"})
    point = recipe("WebDataset shards, such as LAION and CC3M")
    everything, tenth = train(point, point / ".views/tenth", dataset=CAPTIONS)
    assert everything == sorted((noise(key), key) for key in keys)
    assert (len(tenth), set(tenth) < set(everything)) == (20, True)
    assert len(files_below(point / ".views/tenth")) == 3 * 20
