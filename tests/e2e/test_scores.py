"""Scores that training reports: as the user's data, as a column, and as advice to the cache."""

import json
import shutil
import sys

import pytest
import torch
from helpers import MIB, ROOT, check_files, disk_usage, drop_pages, eventually, make_files, shuffled
from torch.utils.data import DataLoader
from torchvision.datasets import DatasetFolder

sys.path.insert(0, str(ROOT / "python"))
import feedfs as package

pytestmark = pytest.mark.filterwarnings("error::feedfs.HintWarning")


def test_scores_outlast_the_mount_and_the_cache_and_follow_files_between_views(feedfs, s3):
    files = s3.put({f"train/{i % 3}/{i:04}.bin": str(i).encode() for i in range(1100)})
    point = feedfs.mount()
    feedfs.create("renamed", "s3://data/train", "--layout", "c{label}/x,{name}")
    dataset = DatasetFolder(point / ".views/renamed", lambda path: int(path[-8:-4]), (".bin",))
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


def test_a_small_cache_comes_to_hold_the_highest_scores(feedfs, s3):
    files = s3.put(make_files(400, 40_000))
    point = feedfs.mount("--cache-size", "4M")
    paths = shuffled(files, 7)
    scores = package.Scores(paths, paths=[point / path for path in paths])
    check_files(point, files)

    def are_kept(favourites):
        drop_pages(point, files)
        s3.requests.clear()
        check_files(point, files)
        return not set(favourites) & {request.key for request in s3.gets()}

    for sign, favourites in {1: paths[-60:], -1: paths[:60]}.items():
        assert not are_kept(favourites)
        scores.report(range(400), [sign * place for place in range(400)])
        eventually(lambda favourites=favourites: are_kept(favourites))
    feedfs.unmount(point)
    assert disk_usage(feedfs.cache) <= 4 * MIB
