"""Announcing an order: the Python package, and `feedfs warm --order`."""

import fcntl
import os
import pickle
import shutil
import subprocess
import sys
import warnings

import pytest
import torch
from helpers import ROOT, SMALL_CACHE, check_files, errno_of, eventually, make_files, shuffled, unavailable
from torch.utils import data
from torchvision.datasets import DatasetFolder

sys.path.insert(0, str(ROOT / "python"))
import feedfs as package


@pytest.fixture
def files(s3):
    return s3.put(make_files(200, 5000))


def expect_downloads(s3, paths):
    eventually(lambda: len(s3.gets()) >= len(paths))
    assert sorted(request.key for request in s3.gets()) == sorted(paths)


class Named(data.Dataset):
    """Reads nothing in this process, so that all downloads come of announcements."""

    def __init__(self, count, paths=None):
        self.count, self.path_of, self.process = count, paths and paths.__getitem__, os.getpid()

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if self.path_of and os.getpid() != self.process:
            open(self.path_of(index)).close()
        return index


@pytest.mark.parametrize(
    "kind", ["returned", "subset", "concat", "relative", "given", "function", "links", "view"]
)
def test_the_files_of_a_dataset_are_found(feedfs, s3, files, point, tmp_path, monkeypatch, kind):
    names = sorted(files)
    paths = [point / name for name in names]
    if kind == "links":
        paths = [tmp_path / str(i) for i in range(200)]
        for path, name in zip(paths, names, strict=True):
            path.symlink_to(point / name)
    if kind == "view":
        feedfs.create("v", "s3://data", "--layout", "{name}")
        paths = [point / ".views/v" / os.path.basename(name) for name in names]
    if kind == "relative":
        monkeypatch.chdir(point)
    dataset, given = {
        "returned": (DatasetFolder(point / "train", str, (".bin",)), None),
        "subset": (data.Subset(data.Subset(Named(200, paths), range(100)), range(50)), None),
        "concat": (data.ConcatDataset([Named(30, paths[:30]), Named(170, paths[30:])]), None),
        "relative": (Named(200, names), None),
        "given": (data.Subset(Named(200), range(50)), paths),
        "function": (Named(100), lambda index: (paths[index], paths[index + 100])),
    }.get(kind, (Named(200, paths), None))
    with warnings.catch_warnings(action="error"):
        list(package.announce(data.DataLoader(dataset, 5, sampler=range(20, 50)), paths=given))
    monkeypatch.undo()
    expect_downloads(s3, names[20:50] + (names[120:150] if kind == "function" else []))


def test_announcing_changes_nothing_that_the_loader_gives(point, files):
    dataset = Named(200, paths=[point / name for name in files])

    def views_of_one_array():
        indices = torch.arange(200).numpy()
        for _ in range(3):
            indices[:] = indices[::-1].copy()
            yield indices[:5]

    def epochs(wrap):
        torch.manual_seed(1)
        sampler = wrap(data.DistributedSampler(dataset, 2, 0))
        loaders = [
            data.DataLoader(dataset, 7, sampler=sampler),
            wrap(wrap(data.DataLoader(dataset, 7, shuffle=True, drop_last=True, num_workers=2))),
            wrap(data.DataLoader(dataset, None, shuffle=True)),
            data.DataLoader(
                dataset, batch_sampler=wrap(data.BatchSampler(data.RandomSampler(dataset), 9, False))
            ),
        ]
        for epoch in range(2):
            if isinstance(sampler, data.DistributedSampler):
                sampler.set_epoch(epoch)
            yield [(len(loader), [torch.as_tensor(batch).tolist() for batch in loader]) for loader in loaders]
        yield list(pickle.loads(pickle.dumps(sampler)))
        loader = wrap(data.DataLoader(dataset, 10, shuffle=True, generator=torch.Generator().manual_seed(0)))
        yield [next(iter(loader)).tolist() for _ in range(2)]
        yield [batch.tolist() for batch in wrap(data.DataLoader(dataset, batch_sampler=views_of_one_array()))]

    assert list(epochs(package.announce)) == list(epochs(lambda loader: loader))


def test_nothing_that_a_framework_rebuilds_is_wrapped(s3, point, files):
    names = sorted(files)
    dataset = Named(200, [point / name for name in names])
    sampler = data.SubsetRandomSampler(range(30))
    loader = data.DataLoader(dataset, 5, sampler=sampler)
    before = dict(vars(loader)), dict(vars(sampler))
    assert package.announce(loader) is loader and package.announce(sampler, dataset) is sampler
    assert (vars(loader), vars(sampler)) == before
    assert type(loader.batch_sampler) is data.BatchSampler and type(sampler) is data.SubsetRandomSampler
    # The sampler's hint holds in a loop of the user's own, and other samplers of its class have none.
    assert sorted(data.SubsetRandomSampler(range(50, 60))) == [*range(50, 60)]
    assert sorted(sampler) == [*range(30)]
    eventually(lambda: {get.key for get in s3.gets()} >= set(names[:30]))
    assert len(s3.gets()) == 30


def test_an_endless_sampler_is_run_only_so_far_ahead_and_its_errors_come_in_turn(point, files):
    def endless():
        for drawn in range(20_000):
            yield drawn % 200
        raise KeyError

    drawing = endless()
    sampler = iter(package.announce(drawing, paths=[point / name for name in files]))
    assert [next(sampler) for _ in range(3)] == [0, 1, 2]
    assert drawing.gi_frame.f_locals["drawn"] < 10_000
    assert sum(next(sampler) >= 0 for _ in range(19_997)) == 19_997
    with pytest.raises(KeyError):
        next(sampler)


def test_off_a_mount_it_does_nothing(tmp_path, s3, point):
    (tmp_path / "a").touch()
    with warnings.catch_warnings(action="error"):
        assert len(list(package.announce(data.DataLoader(Named(1, paths=[tmp_path / "a"]))))) == 1
    assert s3.gets() == []


def test_what_is_not_delivered_warns(feedfs, point, files):
    with pytest.warns(package.HintWarning, match="no file .*typo"):
        package.announce_paths([point / min(files), point / "typo"])
    with pytest.warns(package.HintWarning, match="give paths="):
        list(package.announce(data.DataLoader(Named(3))))
    with pytest.warns(package.HintWarning, match="IndexError"):
        assert len(list(package.announce(data.DataLoader(Named(3)), paths=lambda index: [][index]))) == 3
    with pytest.warns(package.HintWarning, match="AttributeError"):
        assert len(list(package.announce(data.DataLoader(Named(3)), paths=lambda index: index.typo))) == 3
    with pytest.raises(ValueError, match="has 2 entries, but the dataset has 3"):
        package.announce(data.DataLoader(Named(3)), paths=["a", "b"])
    feedfs.make_stale(point)
    with pytest.warns(package.HintWarning, match="did not take it"):
        package.announce_paths([point / min(files)])


def test_a_message_that_makes_no_sense_is_refused(point):
    folder = os.open(point, os.O_RDONLY)
    try:
        for start in (b"\0\0\0\3", b"\0\0\0\1" + 12 * b"\xff"):
            message = bytearray(start.ljust(8000, b"\0"))
            assert errno_of(lambda message=message: fcntl.ioctl(folder, 0xDF40FE41, message)) in (22, 93)
    finally:
        os.close(folder)


def test_it_works_from_a_container(feedfs, s3, files):
    """Another user, other process ids, and only a part of the mount, at another path."""
    if os.geteuid() != 0:
        pytest.skip("it takes root to become another user")
    if subprocess.run(["unshare", "--mount", "--pid", "--fork", "true"]).returncode != 0:
        unavailable("namespaces cannot be made here")
    point = feedfs.mount(*SMALL_CACHE, "--allow-other")
    feedfs.home.chmod(0o755)
    shutil.copytree(ROOT / "python/feedfs", feedfs.home / "feedfs")
    inside = feedfs.home / "my data"
    inside.mkdir()
    names = [name for name in files if name.startswith("train/3/")]
    script = (
        f"import feedfs; feedfs.announce_paths({[f'my data/{os.path.basename(name)}' for name in names]})"
    )
    as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    shell = f'mount --bind "$1" "$2" && exec {as_nobody} "$3" -W error -c "$4"'
    command = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", shell, "sh"]
    subprocess.run(
        [*command, point / "train/3", inside, sys.executable, script], cwd=feedfs.home, check=True, timeout=60
    )
    expect_downloads(s3, names)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: (text.replace("\n", "\r\n") + "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\0").replace("train/", "./train/").encode(),
    ],
)
def test_warm_takes_a_list_as_people_save_it(feedfs, s3, files, point, tmp_path, save):
    order = shuffled(files)[:50]
    (tmp_path / "order").write_bytes(save("\n".join(order)))
    assert "Announced 50 files" in feedfs.run("warm", "--order", tmp_path / "order", point).stdout
    expect_downloads(s3, order)


@pytest.mark.alone
def test_warm_keeps_a_window_ahead_of_readers_in_about_that_order(feedfs, s3):
    files = s3.put(make_files(600, 100_000))
    s3.delay = 0.03
    point = feedfs.mount(*SMALL_CACHE, "--buffer-size", "32M")
    order = shuffled(files)
    feedfs.run("warm", "--order", "-", input="\n".join(f"{point}/{path}" for path in order))
    eventually(lambda: len(s3.gets()) > 150)
    assert len(s3.gets()) < 200
    check_files(point, files, order)
    assert len(s3.gets()) == len(files)
    job = feedfs.status(point)["jobs"][0]
    assert (job["state"], job["pid"]) == ("announced", os.getpid())
    assert job["predicted"] > 0.9 * len(files)


def test_warm_says_what_is_wrong_with_a_list(feedfs, files, point):
    assert "the folder that they are relative to" in feedfs.fail("warm", "--order", "-", input=min(files))
    assert "empty" in feedfs.fail("warm", "--order", "-", input="\n")
    assert "check --order" in feedfs.fail("warm", "--order", "missing")
    assert "PATH is required" in feedfs.fail("warm", code=2)
    partly = feedfs.run("warm", "--order", "-", input=f"{min(files)}\ntypo\ntrain\n/etc/passwd", cwd=point)
    assert "3 paths of the order" in partly.stderr
    assert "Announced 1 file." in partly.stdout
