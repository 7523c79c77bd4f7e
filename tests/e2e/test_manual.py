"""The manual's links lead somewhere, its flags exist, and its first pages work as they stand."""

import json
import re
import sys

import pytest
import shards
from helpers import ROOT
from packing import tar_of
from training import noise, png

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
CLASSES = ["n01", "n02"]
TRAIN = """
import json, sys
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

dataset = datasets.ImageFolder(sys.argv[2], transforms.ToTensor())
seen = sum(len(labels) for _, labels in DataLoader(dataset, 16, shuffle=True, num_workers=2))
print(json.dumps([dataset.classes, seen]), file=open("trained", "a"))
"""


def scripts_of(page):
    return [
        block.replace("\\\n", "") for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    ]


def anchors_of(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)
    }


def test_every_link_leads_somewhere():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert len(links) > 100
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (page.name, path, anchor)


def test_the_readme_names_every_page():
    assert [page.name for page in PAGES[1:] if page.name not in PAGES[0].read_text()] == []


def test_every_flag_in_a_command_exists(feedfs):
    text = "".join(script for page in PAGES for script in scripts_of(page))
    commands = re.findall(
        r"(?m)(?:^|&& |srun )feedfs ((?:view |cache |scores )?\w+)(.*?)(?: -- | && | #|$)", text
    )
    assert len(commands) > 50
    for command, rest in commands:
        known = re.findall(r"--[\w-]+", feedfs.run(*command.split(), "--help").stdout)
        assert set(re.findall(r" (--[\w-]+)", rest)) <= set(known), command + rest


@pytest.fixture
def follow(feedfs, s3, hub):
    """Runs a page's commands in a shell, and returns the classes and the count that each training saw."""
    pictures = {
        label: {f"{label}_{i}.png": png(noise(f"{label}{i}")) for i in range(100)} for label in CLASSES
    }
    s3.put(
        {
            f"imagenet/train/{label}/{name}": data
            for label in CLASSES
            for name, data in pictures[label].items()
        }
    )
    s3.put(
        {"ILSVRC2012_img_train.tar": tar_of({f"{label}.tar": tar_of(pictures[label]) for label in CLASSES})}
    )
    images = [{"bytes": data, "path": name} for label in CLASSES for name, data in pictures[label].items()]
    table = shards.pa.table({"image": shards.pa.array(images, shards.MEDIUM), "label": [0] * 100 + [1] * 100})
    hub.commit(
        {"data/train-00000-of-00001.parquet": shards.parquet(shards.with_classes(table, label=CLASSES))}
    )
    (feedfs.home / "train.py").write_text(TRAIN)
    (feedfs.home / "trained").touch()
    feedfs.add_tool("python", f'exec {sys.executable} -W ignore "$@"')
    feedfs.add_tool("feedfs", f'exec {feedfs.program} "$@"')
    feedfs.env["HF_ENDPOINT"] = hub.url
    feedfs.points.append(feedfs.home / "data")

    def run(name):
        script = "".join(scripts_of(ROOT / name)).replace("s3://bucket", "s3://data")
        feedfs.shell("set -e; cd\n" + script.replace("OWNER/NAME", "lab/pets"))
        return [json.loads(line) for line in (feedfs.home / "trained").read_text().splitlines()]

    return run


def test_the_five_common_jobs(follow):
    classes, counts = zip(*follow("docs/start.md"), strict=True)
    assert classes == (CLASSES,) * 5
    assert counts[:3] + counts[4:] == (200,) * 4 and 10 < counts[3] < 20


def test_the_first_steps_of_troubleshooting(follow, s3):
    follow("docs/troubleshooting.md")
    assert s3.gets()
