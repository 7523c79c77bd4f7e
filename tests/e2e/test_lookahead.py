"""The lookahead: what it foresees. test_sandbox.py has what it must not do."""

import io
import json
import os
import random
import subprocess
import sys
import wave
import zlib

import jobs
import numpy as np
import pytest
import zoo_cases
from helpers import ROOT, SMALL_CACHE, drop_pages, make_files, unavailable
from jobs import COUNT, lookahead_of
from pictures import picture
from tools import install_from_conda_forge, python_with_current_torch, python_with_frameworks

SHUFFLED = "finish(train(DataLoader(Files(), 32, shuffle=True)))"


def expect_foreseen(feedfs, s3, point, files_read):
    """Without the lookahead, every file would wait."""
    status = feedfs.status(point)
    assert [each["problem"] for each in status["lookaheads"] if each["problem"]] == []
    assert sum(each["files"] for each in status["lookaheads"]) >= 0.9 * files_read
    assert sum(each["unread"] for each in status["lookaheads"]) == 0
    assert status["reads"]["waited"] < files_read / 4
    assert all(job["state"] == "announced" for job in status["jobs"])
    return len(s3.gets())


LOADERS = {
    "no worker": "DataLoader(Files(), 32, shuffle=True)",
    "fork": "DataLoader(Files(), 32, shuffle=True, num_workers=3)",
    "spawn": "DataLoader(Files(), 32, shuffle=True, num_workers=1, multiprocessing_context='spawn')",
    "forkserver": "DataLoader(Files(), 32, True, num_workers=1, multiprocessing_context='forkserver')",
    "persistent": "DataLoader(Files(), 32, shuffle=True, num_workers=2, persistent_workers=True)",
    "out of order": "DataLoader(Files(), 32, shuffle=True, num_workers=3, in_order=False)",
    "getitems": "DataLoader(Batches(), 32, shuffle=True, num_workers=2)",
    "whole batches": "DataLoader(Lists(), None, sampler=BatchSampler(RandomSampler(PATHS), 32, False))",
    "collate": "DataLoader(PATHS, 32, True, collate_fn=lambda paths: torch.tensor([*map(read, paths)]))",
    "worker_init_fn": "DataLoader(Files(None), 32, shuffle=True, num_workers=2, worker_init_fn=set_up)",
    "lazy sampler": "DataLoader(Files(), 32, sampler=lazily(), num_workers=2)",
}


@pytest.mark.alone
@pytest.mark.parametrize("kind", LOADERS)
def test_any_loader_is_foreseen(feedfs, s3, files, point, kind):
    script = f"""
        from torch.utils.data import BatchSampler, RandomSampler

        class Batches(Files):
            __getitem__ = None
            def __getitems__(self, indices):
                return [read(PATHS[index]) for index in indices]

        class Lists(Files):
            def __getitem__(self, indices):
                return torch.tensor([read(PATHS[index]) for index in indices])

        def set_up(_):
            torch.utils.data.get_worker_info().dataset.get = read

        def lazily():
            left = [*range(len(PATHS))]
            while left:
                yield left.pop(random.randrange(len(left)))

        if __name__ == "__main__":
            finish(sorted(sum(train({LOADERS[kind]}), [])))
    """
    python = python_with_current_torch() if kind in ("out of order", "getitems") else sys.executable
    seen = jobs.run(feedfs, script, point, python=python)[0]
    assert seen == sorted(map(zlib.crc32, files.values()))
    assert expect_foreseen(feedfs, s3, point, COUNT) == COUNT


@pytest.mark.alone
@pytest.mark.parametrize("workers", [0, 2])
def test_epochs_validation_and_loops_left_early_are_foreseen_and_unchanged(feedfs, s3, workers):
    s3.delay = 0.01
    files = s3.put(make_files(4000, 3000))
    point = feedfs.mount(*SMALL_CACHE)
    script = f"""
        def augment(path):
            return read(path) % 1000 + random.random() + np.random.rand() + torch.rand(()).item()

        def loader(part, **options):
            return DataLoader(Files(augment, PATHS[part::4]), 32, num_workers={workers}, **options)

        training, validation = loader(0, shuffle=True, persistent_workers={workers > 0}), loader(1)
        seen = [train(training, 9), train(validation), train(training)]
        pairs = zip(loader(2, shuffle=True), loader(3, shuffle=True))
        seen.append(train(first + second for first, second in pairs))
        del pairs
        until(lambda: not copies())
        finish(seen)
    """
    assert jobs.run(feedfs, script, point) == jobs.run_locally(feedfs, script, files)
    assert expect_foreseen(feedfs, s3, point, 4000) < 1.15 * 4000


def wav_of(seed):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(random.Random(seed).randbytes(2000))
    return file.getvalue()


def npy_of(seed):
    file = io.BytesIO()
    np.save(file, np.random.default_rng(seed).random(300))
    return file.getvalue()


@pytest.mark.alone
def test_it_makes_no_difference_which_library_opens_the_file(feedfs, s3):
    readers = {
        "pil.png": "np.asarray(PIL.Image.open(path))",
        "cv2.png": "cv2.imread(path)",
        "torchvision.png": "torchvision.io.read_image(path).numpy()",
        "soundfile.wav": "soundfile.read(path)[0]",
        "load.npy": "np.load(path)",
        "mapped.npy": "np.load(path, mmap_mode='r')",
        "nibabel.nii": "nibabel.load(path).get_fdata()",
    }
    writers = {
        "png": picture,
        "wav": wav_of,
        "npy": npy_of,
        "nii": lambda seed: zoo_cases.nifti(np.random.default_rng(seed).integers(0, 99, (8, 8, 8), np.int16)),
    }
    s3.delay = 0.01
    s3.put({f"train/{name}/{i}.{name[-3:]}": writers[name[-3:]](i) for name in readers for i in range(400)})
    point = feedfs.mount(*SMALL_CACHE)
    script = f"""
        import cv2, nibabel, PIL.Image, soundfile, torchvision
        waits = {{}}
        for name, code in {readers}.items():
            before, paths = status()["reads"]["waited"], glob.glob(f"{{ROOT}}/train/{{name}}/*")
            train(DataLoader(Files(eval(f"lambda path: float({{code}}.sum())"), paths), 16, shuffle=True))
            waits[name] = status()["reads"]["waited"] - before
        finish(waits)
    """
    waits = jobs.run(feedfs, script, point, python=python_with_frameworks())[0]
    assert {name: count for name, count in waits.items() if count >= 100} == {}
    assert expect_foreseen(feedfs, s3, point, 2800) == 2800


SAMPLES = {
    "named alike": "return np.load(path).sum() + read(path.replace('/train/', '/masks/')[:-4] + '_m.png')",
    "unrelated images": "return np.asarray(Image.open(OTHER[path])).sum() + np.load(path).sum()",
    "unrelated arrays": "return np.load(path).sum() + read(OTHER[path])",
    "named in the first": "return read(ROOT + '/' + json.load(open(path[:-3] + 'json'))['mask'])",
    "only some have two": "return read(path) + (read(OTHER[path]) if path[-5] in '02468' else 0)",
    "after a shared file": "return read(ROOT + '/words') + read(path)",
    "after a lazy index": "return index() + read(path)",
    "by threads": "return sum(ThreadPoolExecutor(1).map(read, [path, OTHER[path]]))",
    "with retries": "return stubborn(path)",
}


@pytest.mark.alone
@pytest.mark.parametrize("kind", SAMPLES)
def test_every_file_of_a_sample_is_foreseen(feedfs, s3, kind):
    files, count = {"words": b"a b"}, 1000
    for i in range(count):
        files[f"train/{i % 3}/{i}.npy"] = npy_of(i)
        files[f"masks/{i % 3}/{i}_m.png"] = picture(i, size=(6, 6))
        j = 7 * i % count
        files[f"train/{i % 3}/{i}.json"] = json.dumps({"mask": f"masks/{j % 3}/{j}_m.png"}).encode()
    s3.delay = 0.01
    s3.put(files)
    point = feedfs.mount(*SMALL_CACHE)
    script = f"""
        import functools
        from concurrent.futures import ThreadPoolExecutor
        from PIL import Image
        ARRAYS = [path for path in PATHS if path.endswith(".npy")]
        OTHER = dict(zip(ARRAYS, random.sample(sorted(glob.glob(ROOT + "/masks/*/*")), len(ARRAYS))))
        index = functools.cache(lambda: read(ROOT + "/words"))

        def stubborn(path):
            while True:
                try:
                    try:
                        return read(path)
                    finally:
                        pass
                except:
                    continue

        def get(path):
            {SAMPLES[kind]}

        dataset = Files(lambda path: float(get(path)), ARRAYS)
        finish(train(DataLoader(dataset, 20, shuffle=True, num_workers=2)))
    """
    assert jobs.run(feedfs, script, point) == jobs.run_locally(feedfs, script, files)
    read = {get.key for get in s3.gets()}
    status = feedfs.status(point)
    assert status["reads"]["waited"] < len(read) / 5
    assert status["lookaheads"][0]["problem"] is None and status["lookaheads"][0]["unread"] == 0
    assert len(s3.gets()) == len(read) == status["reads"]["count"]


def test_each_rank_reports_its_own_files(feedfs, s3, files, point):
    script = """
        sampler = torch.utils.data.DistributedSampler(PATHS, 4, 1)
        train(DataLoader(Files(), 16, sampler=sampler, num_workers=1))
        finish([PATHS[index][len(ROOT) + 1 :] for index in sampler])
    """
    own = jobs.run(feedfs, script, point)[0]
    assert sorted(get.key for get in s3.gets()) == sorted(own)
    assert lookahead_of(feedfs, point)["files"] >= len(own) / 2


def test_data_that_fits_is_filled_in_the_order_of_need(feedfs, s3, files):
    point = feedfs.mount("--max-requests", "4")
    script = """
        order = random.sample(range(len(PATHS)), len(PATHS))
        batches = iter(DataLoader(Files(), 8, sampler=order))
        next(batches)
        until(lambda: status()["downloads"]["requests"] >= len(PATHS))
        finish([PATHS[index][len(ROOT) + 1 :] for index in order])
    """
    place = {path: n for n, path in enumerate(jobs.run(feedfs, script, point)[0])}
    assert len(s3.gets()) == COUNT
    assert sum(abs(place[get.key] - n) > 100 for n, get in enumerate(s3.gets())) < 20


def test_what_the_page_cache_holds_is_not_fetched(feedfs, s3, files, point):
    if os.geteuid() != 0:
        unavailable("it takes root to lock so many pages")
    script = """
        import ctypes, mmap
        held = [mmap.mmap(os.open(path, os.O_RDONLY), 0, access=mmap.ACCESS_READ) for path in PATHS[::2]]
        for view in held:
            assert ctypes.CDLL(None).mlock(ctypes.c_void_p(np.frombuffer(view, "B").ctypes.data), 1) == 0
        for path in PATHS[1::2]:
            read(path)
            os.posix_fadvise(descriptor := os.open(path, os.O_RDONLY), 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)
        before = status()
        train(DataLoader(Files(), 32, shuffle=True, num_workers=2))
        finish(before["downloads"]["requests"], before["reads"]["waited"])
    """
    s3.delay = 0.002
    limit = ["prlimit", "--nofile=4096"]
    requests, waits = jobs.run(feedfs, script, point, prefix=limit)[:2]
    assert {get.key for get in s3.gets()[requests:]} <= set(sorted(files)[1::2])
    assert len(s3.gets()) - requests > COUNT / 3 > feedfs.status(point)["reads"]["waited"] - waits


def test_a_job_with_no_lookahead_is_still_followed_after_a_lone_reader(feedfs, s3, files, point):
    jobs.run(feedfs, SHUFFLED, point)
    drop_pages(point, files)
    script = "finish(train(DataLoader(Files(), 32, num_workers=2)))"
    jobs.run(feedfs, script, point, env={"FEEDFS_LOOKAHEAD": "0"})
    assert feedfs.status(point)["jobs"][0]["state"] == "recognised"


def test_run_gives_it_to_a_job_that_it_mounts_for(feedfs, s3, files):
    point = feedfs.new_point()
    script = jobs.write(feedfs, "train(DataLoader(Files(), 32), 5); finish(own_lookahead())")
    result = feedfs.run("run", "s3://data", point, "--", sys.executable, script, point, feedfs.program)
    assert json.loads(result.stdout)[0]["files"] >= 64


@pytest.mark.parametrize("how", ["variable", "in the script"])
def test_it_can_be_turned_off(feedfs, point, how):
    script = "os.environ['FEEDFS_LOOKAHEAD'] = '0'\n" * (how != "variable")
    script += "batches = iter(DataLoader(Files(), 8)); next(batches); finish(copies())"
    env = {"FEEDFS_LOOKAHEAD": "0"} if how == "variable" else {}
    assert jobs.run(feedfs, script, point, env=env)[0] == []
    assert jobs.lookaheads_of(feedfs, point) == []


def test_run_alone_is_the_command_itself(feedfs):
    assert feedfs.run("run", "--", "sh", "-c", "umask; exit 7", code=7, umask=0o027).stdout == "0027\n"
    assert "check the command" in feedfs.fail("run", "--", "no-such-command", code=127)
    assert "SOURCE" in feedfs.fail("run", "--cache-size", "1G", "--", "true", code=2)
    assert "required" in feedfs.fail("run", code=2)


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_any_python_gets_it_with_nothing_installed(feedfs, s3, files, tmp_path, version):
    """With a stand-in for torch, since the hook needs little of that."""
    python = install_from_conda_forge(f"python-{version}", f"python={version}") / "python"
    (tmp_path / "torch/utils/data").mkdir(parents=True)
    (tmp_path / "torch/__init__.py").write_text(
        "set_num_threads = set_rng_state = lambda _: None\nget_rng_state = int"
    )
    (tmp_path / "torch/utils/data/dataloader.py").write_text(
        "class _BaseDataLoaderIter:\n"
        "    _dataset_kind, _auto_collation, _num_workers, _collate_fn = 0, True, 0, list\n"
        "    def _next_index(self): return next(self._sampler_iter)"
    )
    (tmp_path / "sitecustomize.py").write_text("import builtins; builtins.mine = __name__")
    (tmp_path / "feedfs.py").write_text("raise SystemExit('that is another feedfs')")
    script = """if True:
        import sys
        assert mine == "sitecustomize" and sys.modules[mine].__file__.startswith(sys.path[1])
        assert not {"torch", "ctypes"} & {*sys.modules}
        import glob, threading, time
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        from torch.utils.data.dataloader import _BaseDataLoaderIter
        paths = glob.glob(sys.argv[1] + "/*/*/*")
        class Stubborn:
            def __getitem__(self, index):
                try:
                    with open(paths[index], "rb") as file:
                        return file.read()
                except BaseException:
                    return self[index - 1]
        import mmap, os, zlib
        large = os.open(sys.argv[1] + "/large", os.O_RDONLY)
        pages = memoryview(mmap.mmap(large, 0, access=mmap.ACCESS_READ))
        class Parts:
            def __getitem__(self, index):
                return zlib.crc32(pages[index << 14 :][:99]), os.pread(large, 99, (index << 14) + 8192)
        for dataset in (Stubborn(), Parts()):
            loader = _BaseDataLoaderIter()
            loader._dataset = dataset
            loader._sampler_iter = iter([[*range(n, n + 50)] for n in range(0, 1000, 50)])
            for _ in range(20):
                [dataset[index] for index in loader._next_index()]
                time.sleep(0.02)
    """
    s3.put({"large": bytes(1000 << 14)})
    point, env = feedfs.mount(*SMALL_CACHE), {"PYTHONPATH": str(tmp_path)}
    assert feedfs.run("run", "--", python, "-W", "error", "-c", script, point, env=env).stderr == ""
    lookahead = lookahead_of(feedfs, point)
    assert (lookahead["problem"], lookahead["unread"]) == (None, 0) and lookahead["files"] >= 500
    assert lookahead["ranges"] >= 500


def test_its_start_imports_nothing_more(feedfs):
    script = "import sys; print(*sorted(sys.modules), sys.path[1:])"
    plain = feedfs.execute([sys.executable, "-c", script]).stdout
    assert (
        feedfs.run("run", "--", sys.executable, "-c", script).stdout.replace("_feedfs_startup ", "") == plain
    )


def test_its_code_is_mended_and_is_kept_elsewhere_if_there_is_no_cache(feedfs, point, tmp_path):
    feedfs.run("run", "--", "true")
    (runner,) = feedfs.cache.glob("python/*/feedfs/_lookahead/runner.py")
    runner.write_text("damaged")
    feedfs.run("run", "--", "true")
    assert runner.read_text() == (ROOT / "python/feedfs/_lookahead/runner.py").read_text()
    env = {"FEEDFS_CACHE_DIR": "/proc/none", "TMPDIR": str(tmp_path)}
    assert feedfs.run("run", "--", "printenv", "PYTHONPATH", env=env).stdout.startswith(str(tmp_path))
    (tmp_path / f"feedfs-python-{os.geteuid()}").chmod(0o777)
    refused = feedfs.run("run", "--", "sh", "-c", "echo $PYTHONPATH", env=env)
    assert refused.stdout == "\n" and "no lookahead" in refused.stderr


def test_an_installed_package_gives_it_to_every_script(feedfs, s3, files, point, tmp_path):
    subprocess.run(["cp", "-r", ROOT / "python", tmp_path], check=True)
    subprocess.run(
        [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "env"], cwd=tmp_path
    )
    python = tmp_path / "env/bin/python"
    install = [
        python,
        "-m",
        "pip",
        "-q",
        "install",
        "--no-index",
        "--no-build-isolation",
        tmp_path / "python",
    ]
    subprocess.run(install, check=True)
    script = jobs.write(feedfs, "train(DataLoader(Files(), 32), 9); finish('feedfs' in sys.modules)")
    assert json.loads(feedfs.execute([python, script, point, feedfs.program]).stdout)[0] is False
    assert lookahead_of(feedfs, point)["files"] >= 64
