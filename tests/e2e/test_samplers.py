"""The samplers of the Python package."""

import itertools
import json
import subprocess
import sys
import threading
from collections import Counter

import pytest
from fake_s3 import error
from helpers import ROOT, check_files, eventually, make_files
from torch.utils.data import DistributedSampler
from torchvision.datasets import DatasetFolder

sys.path.insert(0, str(ROOT / "python"))
import feedfs as package

pytestmark = pytest.mark.filterwarnings("error::feedfs.HintWarning")


def dataset_at(point):
    return DatasetFolder(point / "train", str, (".bin",))


def keys_of(dataset, indices):
    return ["/".join(dataset.samples[index][0].split("/")[-3:]) for index in indices]


@pytest.mark.parametrize(("count", "ranks"), [(1, 1), (2, 5), (17, 4), (40_000, 2)])
def test_ranks_share_every_sample_out_evenly(count, ranks):
    def draws(kind, **options):
        samplers = [kind(range(count), ranks, rank, paths=str, **options) for rank in range(ranks)]
        epochs = [[list(sampler) for sampler in samplers] for _ in range(2)]
        assert {len(part) for epoch in epochs for part in epoch} == {len(samplers[0])}
        assert epochs[0] != epochs[1] or count < 3
        return Counter(itertools.chain(*epochs[1]))

    for kind in (package.CacheFirstSampler, package.WorkingSetSampler):
        seen = draws(kind)
        assert set(seen) == set(range(count)) and seen.total() < count + ranks
    seen = draws(package.CacheFirstSampler, drop_last=True)
    assert len(seen) == seen.total() == count // ranks * ranks


def test_cache_first_opens_on_hits_and_spreads_the_rest(feedfs, s3):
    s3.put(make_files(400, 100))
    point = feedfs.mount()
    feedfs.run("warm", point / "train/3", point / "train/4")
    dataset = dataset_at(point)
    order = keys_of(dataset, package.CacheFirstSampler(dataset))
    assert sorted(order) == sorted(s3.objects)
    hits = [place for place, key in enumerate(order) if key[6] in "34"]
    assert hits[:20] == [*range(20)]
    assert {later - place for place, later in itertools.pairwise(hits[20:])} == {6, 7}
    eventually(lambda: len(s3.gets()) == 400)  # It was announced, for nothing has been read.


@pytest.mark.parametrize("by_score", [False, True])
def test_a_working_set_outlasts_a_dead_link_and_then_tours_the_dataset(feedfs, s3, by_score):
    files = s3.put(make_files(900, 20_000))
    link = threading.Event()
    link.set()
    s3.tamper = lambda request, reply: link.wait() and reply
    point = feedfs.mount("--cache-size", "6M", "--retry-for", "30s")
    dataset = dataset_at(point)
    scores = package.Scores(dataset, "hardness") if by_score else None
    sampler = package.WorkingSetSampler(dataset, scores=scores, num_samples=512)
    seen, hard, members, entries = set(), set(), set(), []

    def draws():
        for index in sampler:  # noqa: F821, since it is deleted only afterwards
            now = set(sampler.working_set)  # noqa: F821
            entries.extend(now - members)
            members.clear()
            members.update(now)
            yield index

    def has_toured():
        # Each is scored as it is drawn, since one with no score yet counts as the hardest.
        for index in draws():
            seen.add(index)
            if scores:
                hard.update([index] if len(hard) < 16 else [])
                scores.report([index], [index in hard])
        return len(seen) == len(files)

    eventually(has_toured)
    assert hard <= set(sampler.working_set)
    assert 150 < len(sampler.working_set) < 300
    link.clear()
    try:
        # Each as it is drawn. By the epoch's end it may have left the set, and made way for a late arrival.
        for index in itertools.chain(draws(), draws(), draws()):
            check_files(point, files, keys_of(dataset, [index]), readers=1)
    finally:
        link.set()
    # How far the second tour has come depends on timing, but the first fetches each sample once.
    assert len({get.key for get in s3.gets()[: len(files)]}) > 0.98 * len(files)
    # And all along, a sample is downloaded only to enter the set. Up to two cohorts are still on their way.
    assert len(s3.gets()) <= len(entries) + 2 * 300 / 8

    held = set(sampler.working_set)
    del sampler
    assert len(held & set(package.WorkingSetSampler(dataset))) > len(held) / 2


def test_a_sample_that_cannot_be_fetched_is_still_drawn(feedfs, s3):
    s3.put(make_files(300, 20_000))
    dataset = dataset_at(feedfs.mount("--cache-size", "2M"))
    s3.tamper = lambda request, reply: error(404, "NoSuchKey") if "/5/" in request.key else reply
    sampler, seen = package.WorkingSetSampler(dataset), set()
    eventually(lambda: seen.update(sampler) or len(seen) == 300)


@pytest.mark.parametrize("trouble", ["tiny", "twice"])
def test_a_cache_that_cannot_keep_a_set_gives_a_shuffle_and_says_so(feedfs, s3, trouble):
    s3.put(make_files(100, 50_000))
    points = [
        feedfs.mount("--cache-size", "512K" if trouble == "tiny" else "2M")
        for _ in range(1 + (trouble == "twice"))
    ]
    with pytest.warns(package.HintWarning, match="plain shuffle"):
        assert sorted(package.WorkingSetSampler(dataset_at(points[0]))) == [*range(100)]


def test_frameworks_take_them_for_distributed_and_a_rank_is_never_guessed(monkeypatch):
    sampler = package.CacheFirstSampler(range(4), paths=str)
    assert isinstance(sampler, DistributedSampler) and isinstance(sampler, package.CacheFirstSampler)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="init_process_group"):
        package.CacheFirstSampler(range(4), paths=str)


RANK = """
import json, sys, torch, feedfs
from torch import distributed
from torch.utils.data import DataLoader
from torchvision.datasets import DatasetFolder

meeting, rank, root = sys.argv[1:]
distributed.init_process_group("gloo", "file://" + meeting, rank=int(rank), world_size=2)
dataset = DatasetFolder(root, lambda path: float(len(open(path, "rb").read())), (".bin",))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).double())
epochs = []
for sampler in (feedfs.CacheFirstSampler(dataset), feedfs.WorkingSetSampler(dataset)):
    for _ in range(2):
        epochs.append([])
        loader = DataLoader(feedfs.with_indices(dataset), 16, sampler=sampler, num_workers=1)
        for indices, (sizes, _) in loader:
            model(sizes[:, None]).sum().backward()
            epochs[-1] += indices.tolist()
print(json.dumps(epochs))
"""


def test_ranks_with_unlike_caches_stay_in_step(feedfs, s3):
    s3.put(make_files(301, 20_000))
    env = feedfs.env | {"PYTHONPATH": str(ROOT / "python"), "GLOO_SOCKET_IFNAME": "lo"}
    ranks = []
    for rank, size in enumerate(["2M", "1G"]):
        point = feedfs.mount("--cache-dir", feedfs.home / size, "--cache-size", size)
        command = [
            "timeout",
            "200",
            sys.executable,
            "-Bc",
            RANK,
            feedfs.home / "meeting",
            str(rank),
            point / "train",
        ]
        ranks.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
    outputs = [rank.communicate()[0] for rank in ranks]
    for epoch, (first, second) in enumerate(zip(*map(json.loads, outputs), strict=True)):
        assert len(first) == len(second) == 151
        assert not set(first) & set(second)
        assert len(set(first + second)) == 301 or epoch >= 2
