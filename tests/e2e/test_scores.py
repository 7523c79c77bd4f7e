"""Scores that training reports: as the user's data, as a column, and as advice to the cache."""

import csv
import io
import json
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    MIB,
    ROOT,
    check_files,
    disk_usage,
    drop_pages,
    eventually,
    files_below,
    make_files,
    shuffled,
)
from packing import tar_of
from torch.utils.data import DataLoader, Subset
from torchvision.datasets import DatasetFolder
from web import ranged

sys.path.insert(0, str(ROOT / "python"))
import feedfs as package
from feedfs._mounts import Channel

pytestmark = pytest.mark.filterwarnings("error::feedfs.HintWarning")


def test_scores_outlast_the_mount_and_the_cache_and_follow_files_between_views(feedfs, s3):
    files = s3.put({f"train/{i % 3}/{i:04}.bin": str(i).encode() for i in range(1100)})
    point = feedfs.mount()
    feedfs.create("renamed", "s3://data/train", "--layout", "c{label}/x,{name}")
    dataset = DatasetFolder(point / ".views/renamed", lambda path: int(Path(path).read_bytes()), (".bin",))
    losses = package.Scores(dataset)
    losses.report(range(1100), [-1] * 1100)
    for indices, (numbers, _) in DataLoader(package.with_indices(dataset), 64, shuffle=True, num_workers=2):
        losses.report(indices, (numbers / 4).requires_grad_()[:, None])
    losses.report([0, 1], [float("nan"), float("inf")])
    feedfs.unmount(point)
    shutil.rmtree(feedfs.cache)

    top = ["--sample", "2", "--select", "top", "--score", "loss"]
    assert feedfs.ls("s3://data", *top) == ["train/0/1098.bin", "train/1/1099.bin"]
    assert feedfs.ls("s3://data/train/0", "--where", "LOSS < 1") == ["0000.bin", "0003.bin"]
    assert json.loads(feedfs.run("scores", "list", "--json").stdout) == [
        {"name": "loss", "files": len(files)}
    ]
    table = feedfs.run("scores", "show", "loss", "view://renamed").stdout
    assert table.startswith('path,loss\n"c0/x,0000.bin",0\n"c0/x,0003.bin",0.75\n')
    feedfs.create("hard", "s3://data", *top)
    feedfs.run("scores", "rm", "loss")
    assert "scores list" in feedfs.fail("scores", "rm", "loss")
    assert feedfs.ls("view://hard", "--where", "loss = 274.75") == ["train/1/1099.bin"]
    assert feedfs.ls("view://renamed", "--labels", "-", *top, input=table) == [
        "c0/x,1098.bin",
        "c1/x,1099.bin",
    ]


@pytest.mark.parametrize("change", ["shuffled", "replaced", "reordered array", "two swapped between passes"])
def test_scores_follow_a_dataset_that_changes(feedfs, s3, change):
    s3.put({f"a/{i:03}.bin": str(i).encode() for i in range(200)})
    whole = DatasetFolder(feedfs.mount(), lambda path: int(Path(path).read_bytes()), (".bin",))
    dataset = Subset(whole, np.arange(200))
    losses = package.Scores(dataset)
    losses.report(range(200), [-1] * 200)
    if change == "shuffled":
        random.Random(1).shuffle(whole.samples)
    elif change == "replaced":
        whole.samples = whole.samples[::-1]
    elif change == "reordered array":
        np.random.default_rng(1).shuffle(dataset.indices)
    else:
        whole.samples[3], whole.samples[4] = whole.samples[4], whole.samples[3]
        next(iter(DataLoader(dataset)))
    losses.report(range(200), [dataset[index][0] for index in range(200)])
    rows = feedfs.run("scores", "show", "loss", "s3://data/a").stdout.split()[1:]
    assert rows == [f"{i:03}.bin,{i}" for i in range(200)]


class Numbered:
    """`reads` names the files that a sample opens."""

    def __init__(self, point, reads):
        self.point, self.reads, self.offset, self.index = point, reads, 0, None

    def __len__(self):
        return 50

    def __getitem__(self, index):
        if self.index is None:
            self.index = (self.point / "index").read_bytes()
        return [int((self.point / str(each)).read_bytes()) for each in self.reads(index + self.offset)]


def other():
    return random.randrange(100, 2000)


@pytest.fixture
def numbered(feedfs, s3):
    s3.put({str(i): str(i).encode() for i in range(2000)} | {"index": b"x"})
    return feedfs.mount()


@pytest.mark.parametrize(
    "reads", [lambda i: [i], lambda i: [i, other()], lambda i: [i, *[other()] * random.randrange(2)]]
)
def test_a_score_goes_to_the_file_that_the_index_decides(feedfs, numbered, reads):
    dataset = Numbered(numbered, reads)
    losses = package.Scores(dataset)
    for dataset.offset in (0, 50):
        losses.report(range(50), range(dataset.offset, dataset.offset + 50))
    rows = feedfs.run("scores", "show", "loss", "s3://data").stdout.split()[1:]
    assert sorted(rows) == sorted(f"{i},{i}" for i in range(100))


@pytest.mark.parametrize("reads", [lambda i: [other()], lambda i: [other(), i]])
def test_files_chosen_at_random_get_no_score(numbered, reads):
    with pytest.raises(ValueError, match=r"at random.*give paths="):
        package.Scores(Numbered(numbered, reads))


def test_further_files_that_only_reading_would_show_are_warned_of(numbered):
    with pytest.warns(package.HintWarning, match=r"further files.*give paths="):
        package.Scores(Numbered(numbered, lambda i: [i, 1000 + 7 * i])).report(range(50), range(50))


def test_scores_keep_apart_from_other_urls_and_from_a_tables_values(feedfs, serve, tmp_path):
    web = serve(lambda request: ranged(request, b"1", {"ETag": '"same"'}))
    for name in ("train", "val"):
        (tmp_path / name).write_text(f"url,path\n{web.url}/{name}/1,a\n{web.url}/{name}/2,b\n")
        feedfs.create(name, f"@{tmp_path / name}", "--labels", "-", input="file,loss\na,1\nb,2\n")
    package.Scores([0], paths=[feedfs.mount(source="view://val") / "a"]).report([0], [9])
    assert feedfs.ls("view://val", "--layout", "{name}{loss}") == ["a9", "b2"]
    assert feedfs.ls("view://train", "--layout", "{name}{loss}") == ["a1", "b2"]


def test_scores_that_cannot_be_stored_are_warned_of(feedfs, s3, tmp_path):
    s3.put({"a": b"1"})
    (tmp_path / "scores").touch()
    point = feedfs.mount("--data-dir", tmp_path)
    for path, words in {point / "a": "its log", tmp_path / "a": "on no feedfs mount"}.items():
        with pytest.warns(package.HintWarning, match=words):
            package.Scores([0], paths=[path]).report([0], [1.0])
    with pytest.raises(ValueError, match="reduction='none'"):
        package.Scores([0, 1], paths=["a", "b"]).report([0, 1], torch.tensor(0.5))
    with pytest.raises(ValueError, match="val_loss"):
        package.Scores([0], "../x", paths=["a"])


def test_version_1_of_scores_opens(feedfs):
    folder = feedfs.home / ".local/share/feedfs/scores"
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/loss-1.scores", folder / "loss.scores")
    feedfs.run("view", "import", ROOT / "tests/fixtures/hard-2.export", "hard")
    assert (
        feedfs.run("scores", "show", "loss", "view://hard").stdout
        == "path,loss\ncat/2.jpg,0.5\ndog/3.jpg,2.25\n"
    )


@pytest.mark.parametrize("packed", [False, True])
def test_a_small_cache_comes_to_hold_the_highest_scores(feedfs, s3, packed):
    files = make_files(400, 40_000)
    s3.put({"all.tar": tar_of(files)} if packed else files)
    point = feedfs.mount("--cache-size", "4M", *["--expand=merge"] * packed)
    feedfs.create("few", point / "train/0")
    few = sorted((point / ".views/few").iterdir())
    paths = shuffled(files, 7)
    scores = package.Scores(paths, paths=[point / path for path in paths])
    check_files(point, files)

    def are_kept(favourites):
        drop_pages(point, files)
        check_files(point, files)
        return all(Channel().look([point / path for path in favourites]).cached)

    for sign, favourites in {1: paths[-45:], -1: paths[:45]}.items():
        assert not are_kept(favourites)
        scores.report(range(400), [sign * place for place in range(400)])
        # Neither another name nor another view may undo that.
        package.Scores(paths, "val_loss", paths=[point / path for path in paths]).report([200], [1])
        package.Scores(few, paths=few).report([0], [1])
        eventually(lambda favourites=favourites: are_kept(favourites))
    feedfs.unmount(point)
    assert disk_usage(feedfs.cache) <= 4 * MIB


def test_names_stay_text_in_a_spreadsheet_and_come_back_whole(feedfs, tmp_path):
    names = [
        "=cmd()",
        "+1",
        "-2",
        "@x",
        "a\\b",
        "a\\x41",
        "tab\there",
        "two\nlines",
        " pad ",
        "100%25",
        "file:x",
        "caf\udce9",
        "\x1b[2J",
    ]
    for name in names:
        (tmp_path / name).write_bytes(b"1")
    point = feedfs.mount(source=tmp_path)
    package.Scores(names, paths=[point / name for name in names]).report(range(len(names)), range(len(names)))
    table = feedfs.run("scores", "show", "loss", tmp_path).stdout
    assert table.replace("\n", "").isprintable()
    assert not any(row[0].lstrip().startswith(tuple("=+-@")) for row in csv.reader(io.StringIO(table)))
    feedfs.run("scores", "rm", "loss")
    back = feedfs.mount("--labels", "-", "--layout", "{loss}/{name}", source=tmp_path, input=table)
    assert files_below(back) == sorted(f"{i}/{name}" for i, name in enumerate(names))
