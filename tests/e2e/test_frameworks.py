"""The zoo's scripts, small: real frameworks train as they do on a local disk, and hardly wait."""

import json
from concurrent.futures import ThreadPoolExecutor

import jobs
import pytest
import zoo_cases
from helpers import ROOT, contents, make_files
from tools import python_with_frameworks

# Enough that the batches which workers take at once, before anything is known, are a small part.
SAMPLES = {"random": 1280, "yolo": 640, "volumes": 320}
# test_lookahead.py has the like of the others.
PLAIN = ("shuffle", "one_worker", "no_worker", "random_split", "weighted", "dataframe", "manifest", "pairs")
SCRIPTS = [name for name in zoo_cases.CASES if name not in (*PLAIN, *zoo_cases.LARGE)]


@pytest.fixture(scope="module")
def python():
    return python_with_frameworks()


@pytest.mark.alone
@pytest.mark.parametrize("name", SCRIPTS)
def test_an_unchanged_script_trains_the_same_and_hardly_waits(feedfs, s3, python, name):
    case, root, local = zoo_cases.CASES[name], feedfs.home / "root", feedfs.home / "local"
    samples = SAMPLES[case.data]
    zoo_cases.write(case.data, local, 4 * samples, 64)
    root.symlink_to(local)
    # Most of a run is its imports, so the local one goes on beside the other. Ultralytics has first to write
    # its list of labels, which holds for one path only.
    is_first = case.data == "yolo"
    with ThreadPoolExecutor() as pool:
        command = ["nice", "-19", python]
        reference = pool.submit(
            zoo_cases.run, command, name, root if is_first else local, 1e6, samples, feedfs.env
        )
        if is_first:
            reference.result()
        s3.put(contents(local))
        s3.delay = 0.01
        point = feedfs.mount("--cache-size", "256K")
        root.unlink()
        root.symlink_to(point)
        reports = zoo_cases.run(
            [feedfs.program, "run", "--", python], name, root, case.rate / 2, samples, feedfs.env
        )
    expected = reference.result()
    assert [each["same"] for each in reports] == [each["same"] for each in expected]
    assert sum(each["same"]["samples"] for each in reports) == samples
    status = feedfs.status(point)
    assert [(each["problem"], each["unread"]) for each in status["lookaheads"]] == case.ranks * [(None, 0)]
    assert status["reads"]["waited"] < status["reads"]["count"] / 5


# One process runs them all, since importing takes longer than they do. Once a script has had its first
# batches, it rests, and from then on its waits are counted.
LARGE = """
    sys.path.insert(0, ARGUMENTS[0])
    import large, step
    torch.set_num_threads(1)
    is_mounted, results = os.path.ismount(ROOT), {}

    def foreseen():
        return sum(each["files"] + each["ranges"] for each in status()["lookaheads"]) if is_mounted else 0

    class Counted(step.Step):
        def __call__(self, inputs, labels):
            if self.seen == self.samples // 2 and is_mounted:
                self.waits = settled()["reads"]["waited"]
            self.rate = rate if is_mounted and self.seen >= self.samples // 2 else 1e6
            return super().__call__(inputs, labels)

    for name, (data, rate, samples) in json.loads(ARGUMENTS[1]).items():
        torch.manual_seed(0)
        counted = Counted(rate, samples)
        before = foreseen()
        getattr(large, name)(f"{ROOT}/{data}", counted)
        waits = status()["reads"]["waited"] - counted.waits if is_mounted else 0
        results[name] = {"same": [counted.seen, counted.checksum], "waits": waits / (samples / 2)}
        results[name]["foreseen"] = (foreseen() - before) / samples
    finish(results)
"""


@pytest.mark.alone
def test_samples_inside_large_files_are_the_same_and_hardly_wait(feedfs, s3, python):
    cases = {
        name: (case.data, case.rate / 2, 640 if case.rate >= 250 else 192)
        for name, case in zoo_cases.LARGE.items()
    }
    local = feedfs.home / "local"
    # What the kernel reads around a fault would soon be all of a smaller file of tokens.
    sizes = {case.data: 64 for case in zoo_cases.LARGE.values()} | {
        "tokens": 256,
        "megatron": 256,
        "lerobot": 32,
        "videos": 48,
    }
    arguments = ROOT / "tests/bench/zoo", json.dumps(cases)
    with ThreadPoolExecutor(2) as pool:
        [
            *pool.map(
                lambda data: zoo_cases.write_large(python, data, local / data, sizes[data]), reversed(sizes)
            )
        ]
        s3.put(contents(local))
        s3.delay = 0.005
        point = feedfs.mount("--cache-size", "2M")
        command = [
            "nice",
            "-19",
            python,
            "-W",
            "ignore",
            jobs.write(feedfs, LARGE, "local.py"),
            local,
            feedfs.program,
        ]
        reference = pool.submit(feedfs.execute, [*command, *arguments], env=zoo_cases.OFFLINE)
        results = jobs.run(feedfs, LARGE, point, *arguments, python=python, env=zoo_cases.OFFLINE)[0]
    expected = json.loads(reference.result().stdout)[0]
    assert {name: each["same"] for name, each in results.items()} == {
        name: each["same"] for name, each in expected.items()
    }
    assert {name: each["waits"] for name, each in results.items() if each["waits"] > 1 / 3} == {}
    # The kernel's read-ahead alone spares the small videos and Arrow files most waits.
    assert {name: each["foreseen"] for name, each in results.items() if each["foreseen"] < 0.5} == {}
    assert jobs.lookahead_of(feedfs, point)["problem"] is None


HINTED = """
    import feedfs, lightning, logging
    from accelerate import Accelerator
    from accelerate.data_loader import prepare_data_loader
    from torchdata.stateful_dataloader import StatefulDataLoader
    logging.disable(logging.INFO)
    __import__("warnings").simplefilter("error", feedfs.HintWarning)
    numbered = Files(lambda index: index + 0 * read(PATHS[index]), range(len(PATHS)))

    def stateful():
        return feedfs.announce(StatefulDataLoader(numbered, 16, shuffle=True), paths=PATHS)
    first, second = stateful(), stateful()
    resumed = train(first, 10)
    second.load_state_dict(first.state_dict())
    resumed += train(second)

    class Model(lightning.LightningModule):
        def forward(self, batch):
            return batch
    trainer = lightning.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    predicted = torch.cat(trainer.predict(Model(), feedfs.announce(DataLoader(numbered, 16)))).tolist()

    before = own_lookahead()["files"]
    shard = prepare_data_loader(DataLoader(numbered, 10), num_processes=4, process_index=1)
    own = len(sum(train(feedfs.announce(shard)), []))
    announced = own_lookahead()["files"] - before

    try:
        loader = DataLoader(numbered, 10, sampler=feedfs.CacheFirstSampler(numbered, 2, 0))
        refusal = train(prepare_data_loader(loader, num_processes=2, process_index=0))
    except RuntimeError as error:
        refusal = str(error)
    loader = DataLoader(numbered, 100, sampler=feedfs.CacheFirstSampler(numbered))
    alone = train(Accelerator().prepare(loader))
    finish(sorted(sum(resumed, [])), predicted, own, announced, refusal, sorted(sum(alone, [])))
"""


def test_hints_and_samplers_do_not_disturb_frameworks(feedfs, s3, python):
    s3.put(make_files(400, 3000))
    point = feedfs.mount("--cache-size", "256K")
    env = {"PYTHONPATH": str(ROOT / "python")} | zoo_cases.OFFLINE
    resumed, predicted, own, announced, refusal, alone = jobs.run(
        feedfs, HINTED, point, python=python, env=env
    )[:6]
    assert resumed == predicted == alone == [*range(400)]
    assert 0 < announced <= own == 100
    assert "do not pass its loader to prepare()" in refusal
