"""Real loaders on data that does not fit the cache, 30 ms away. What counts is how many reads had to wait."""

import contextlib
import io
import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, unavailable
from PIL import Image
from tools import python_with_current_torch

TRAIN, VAL, WIDE = 4000, 1000, 600_000
LONGEST_WINDOW = 2048
pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    root = tmp_path_factory.mktemp("origin")
    picture = io.BytesIO()
    Image.effect_noise((48, 48), 64).save(picture, "PNG")
    for folder, count in {"small/train": TRAIN, "small/val": VAL, "wide": WIDE}.items():
        for label in range(20):
            # Without padding, so that natural order differs from the sorted.
            first = root / "data" / folder / f"c{label}" / f"{label}.png"
            first.parent.mkdir(parents=True)
            first.write_bytes(picture.getvalue())
            for i in range(label + 20, count, 20):
                os.link(first, f"{first.parent}/{i}.png")
    with subprocess.Popen([BUILD / "bin/origin", root, "30", "90"], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()
    subprocess.run(["rm", "-r", root], check=True)


@pytest.fixture(params=["debian", "current"])
def python(request):
    return sys.executable if request.param == "debian" else python_with_current_torch()


@pytest.fixture
def mount(feedfs, origin):
    def stats(query=""):
        with urllib.request.urlopen(f"{origin}/-/stats{query}") as reply:
            return json.load(reply)

    def mount(folder):
        point = feedfs.mount("--endpoint-url", origin, "--cache-size", "512K", source=f"s3://data/{folder}")
        before = stats("?reset")
        mount.downloads = lambda: stats()["gets"] - before["gets"]
        mount.repeats = lambda: stats()["repeats"] - before["repeats"]
        return point

    return mount


def start(python, *arguments):
    command = [python, "-B", "-W", "ignore", Path(__file__).with_name("loaders.py"), *map(str, arguments)]
    return subprocess.Popen(
        ["timeout", "240", *command], env=os.environ | {"PYTHONPATH": str(ROOT / "python")}
    )


def run(python, *arguments):
    assert start(python, *arguments).wait() == 0


@contextlib.contextmanager
def forgetful(point):
    """Has the kernel drop the files' pages over and over, as it does when data outgrows the memory."""
    script = f"""import os, time
paths = [f"{{folder}}/{{name}}" for folder, _, names in os.walk({str(point)!r}) for name in names]
files = [os.open(path, os.O_RDONLY) for path in sorted(paths, key=hash)]
print(flush=True)
while True:
    for file in files:
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    time.sleep(0.1)"""
    command = ["prlimit", "--nofile=8192", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


def busiest(feedfs, point):
    return max(feedfs.status(point)["jobs"], key=lambda job: job["predicted"])


@pytest.mark.parametrize(
    ("python", "batch", "workers"), [("debian", 64, 4), ("current", 24, 7)], indirect=["python"]
)
def test_an_unknown_seed_is_recovered(feedfs, mount, python, batch, workers):
    point = mount("wide")
    run(python, "shuffled", point, batch, workers, 20_000 // batch)
    job = busiest(feedfs, point)
    assert job["order"].startswith("600,000 files in ImageFolder's order, shuffled by PyTorch with seed")
    assert (job["readers"], job["path"]) == (workers, ".")
    assert job["waited"] < job["files"] / 3
    assert mount.repeats() < job["files"] / 20
    # The loader stops in mid-epoch, with windows as long as the machine's speed has made them.
    assert mount.downloads() < 1.05 * job["files"] + workers * LONGEST_WINDOW


def test_a_rank_is_followed_through_epochs_and_validation(feedfs, mount, python):
    point = mount("small")
    with forgetful(point):
        run(python, "distributed", point)
    job = busiest(feedfs, point)
    assert job["files"] == 3 * (TRAIN / 2 + VAL)
    assert job["predicted"] > job["files"] - 400
    assert job["waited"] < job["files"] / 10
    assert "shuffled by" not in job["order"]


@pytest.mark.parametrize(
    ("python", "workers"), [("debian", "fresh"), ("current", "persistent")], indirect=["python"]
)
def test_a_loaders_own_generator_is_followed(feedfs, mount, python, workers):
    point = mount("small/train")
    with forgetful(point):
        run(python, "own_generator", point, workers)
    job = busiest(feedfs, point)
    assert "seed 1431655765" in job["order"]
    assert job["predicted"] > job["files"] - 400
    assert job["waited"] < job["files"] / 10


@pytest.mark.parametrize("library", ["python", "legacy", "numpy"])
def test_other_shuffles_are_followed_through_the_page_cache(feedfs, mount, library):
    if os.geteuid() != 0:
        unavailable("locking this many pages takes root")
    point = mount("small/train")
    run(sys.executable, "by_hand", point, library)
    job = busiest(feedfs, point)
    assert job["waited"] < TRAIN / 10
    # The pages are locked, so a window into the second epoch the mount has seen that the kernel holds them.
    assert mount.downloads() < 1.05 * TRAIN + LONGEST_WINDOW


@pytest.mark.parametrize("repeats", [0, 3])
def test_timms_loader_is_followed_on_several_ranks(feedfs, mount, tmp_path, repeats):
    point = mount("small/train")
    python = python_with_current_torch()
    ranks = [start(python, "timm_rank", point, rank, 2, repeats, tmp_path / "meeting") for rank in (0, 1)]
    assert [rank.wait() for rank in ranks] == [0, 0]
    jobs = [job for job in feedfs.status(point)["jobs"] if job["predicted"]]
    assert [job["order"] for job in jobs] == 2 * [
        "4,000 files in natural order, shuffled by PyTorch with seed 1"
    ]
    assert all(job["predicted"] > 0.9 * job["files"] and job["waited"] < job["files"] / 10 for job in jobs)


def test_a_table_split_by_scikit_learn_takes_the_hint(feedfs, mount, tmp_path):
    point = mount("small/train")
    rows = "".join(f"c{i % 20}/{i}.png,{i % 20}\n" for i in range(TRAIN))
    (tmp_path / "train.csv").write_text("file,label\n" + rows)
    run(python_with_current_torch(), "split_table", point, tmp_path / "train.csv")
    job = busiest(feedfs, point)
    assert (job["state"], job["files"]) == ("announced", 0.8 * TRAIN)
    assert job["waited"] < job["files"] / 10
    assert mount.downloads() == job["files"]


def test_a_weighted_sampler_over_a_random_split_takes_the_hint(feedfs, mount, python):
    point = mount("small/train")
    run(python, "weighted_subset", point)
    job = busiest(feedfs, point)
    assert job["waited"] < job["files"] / 10
    assert "announced" in feedfs.run("status", point).stdout
