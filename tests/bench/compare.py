"""Compares data loaders after arXiv 2209.13705: on a local disk, by their own remote loading, and on a mount.

Runs are added to a file in the work folder, and those that it has are not repeated.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import corpora
import environments
import harness
import peers
from harness import HERE, SOURCE, WORK, Report
from landscape import samples
from landscape.libraries import KEYS, LIBRARIES, Job

# The samples a second that the training step allows.
RATES = {"random": 1000, "fashion": 2500, "detection": 250, "cifar-10": 2500, "coco": 250}
# An epoch that takes this many times its training steps is cut short, and the rest is projected.
PATIENCE = 3


@dataclass(frozen=True)
class Setting:
    data: str = "random"
    workers: int = 4
    delay_ms: int = 59
    subset: bool = False


def sweep(base: Setting) -> list[Setting]:
    """One thing changes at a time."""
    return [
        base,
        *(replace(base, delay_ms=delay) for delay in (17, 0)),
        *(replace(base, workers=workers) for workers in (2, 1, 0)),
        *(replace(base, data=data) for data in ("fashion", "detection")),
        replace(base, subset=True),
    ]


class Bench:
    def __init__(self, seconds: int, pythons: dict[str, Path], own_data: dict[str, Path]) -> None:
        self.seconds, self.pythons, self.own_data = seconds, pythons, own_data
        self.folder = WORK / f"landscape-{seconds}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.results = self.folder / "runs.jsonl"
        self.results.touch()

    def recall(self, **key: object) -> Report | None:
        runs = map(json.loads, self.results.read_text().splitlines())
        return next((run for run in runs if key.items() <= run.items()), None)

    def note(self, run: Report) -> Report:
        with open(self.results, "a") as results:
            print(json.dumps(run), file=results)
        print(json.dumps(run), flush=True)
        return run

    def job(self, library: str, *launcher: str, **request: object) -> Report:
        keys = {name.upper(): value for name, value in KEYS.items()} | {"AWS_DEFAULT_REGION": "us-east-1"}
        command = [
            "timeout",
            "-k",
            "5",
            str(120 + 4 * PATIENCE * self.seconds),
            *launcher,
            str(self.pythons[library]),
            "-m",
            "landscape.job",
        ]
        with tempfile.TemporaryFile("w+") as output:  # Not a pipe, which a stray worker would hold open.
            ended = subprocess.run(
                [*command, json.dumps(request | {"library": library})],
                cwd=HERE,
                env=os.environ | keys,
                stdout=output,
                stderr=output,
            )
            output.seek(0)
            lines = output.read().splitlines()
        figures = [json.loads(line) for line in lines if line.startswith('{"s": ')]
        if figures:
            return dict(figures[0])
        print("\n".join(lines[-25:]), file=sys.stderr)
        return {"failed": "it hung" if ended.returncode == 124 else "".join(list(filter(None, lines))[-1:])}

    def source(self, data: str) -> Path:
        return corpora.part(data, self.seconds * RATES[data], self.folder, self.own_data.get(data))

    def converted(self, library: str, data: str) -> Path | None:
        if not LIBRARIES[library].converts:
            return self.source(data)
        out = self.folder / f"{data}-{library}/data/train"
        run = self.recall(library=library, data=data, way="convert")
        if run is None:
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir(parents=True)
            figures = self.job(library, source=str(self.source(data)), out=str(out))
            run = self.note({"library": library, "data": data, "way": "convert", **figures})
        return None if "failed" in run else out

    def train(self, library: str, way: str, setting: Setting, folder: Path) -> Report:
        harness.load_into_page_cache(folder)
        with contextlib.ExitStack() as stack:
            cache = stack.enter_context(tempfile.TemporaryDirectory(dir=WORK))
            origin = stack.enter_context(harness.serve(folder, delay_ms=setting.delay_ms))
            job, mount_s = Job(str(folder), "", cache, setting.workers, setting.subset), 0.0
            if way == "remote":
                job = replace(job, place=SOURCE, endpoint=origin.url)
            elif way != "local":
                mount = stack.enter_context(harness.mount(way, origin, WORK))
                job, mount_s = replace(job, place=str(mount.point)), mount.seconds
            limit = PATIENCE * self.seconds
            launcher = [str(harness.BIN / "feedfs"), "run", "--"] if way == "feedfs" else []
            figures = self.job(library, *launcher, job=asdict(job), rate=RATES[setting.data], limit=limit)
            return figures | {"mount_s": mount_s, "origin": origin.stats()}

    def measure(self, library: str, way: str, setting: Setting) -> None:
        if way == "local":
            setting = replace(setting, delay_ms=0)
        key = {"library": library, "way": way, **asdict(setting)}
        folder = self.converted(library, setting.data)
        if folder is None or self.recall(**key):
            return
        wanted = sum(
            not setting.subset or label < samples.SUBSET
            for _, label, _ in samples.listed(self.source(setting.data))
        )
        reader = library if way == "remote" or LIBRARIES[library].reads_folders else "pytorch"
        run = key | {"wanted": wanted} | self.train(reader, way, setting, folder)
        local = self.recall(**key | {"way": "local", "delay_ms": 0}) or run
        sums = {
            each["checksum"]
            for each in run.get("epochs", []) + local.get("epochs", [])
            if each["samples"] == wanted
        }
        if len(sums) > 1:
            run["failed"] = "it gave other samples than on the local disk"
        self.note(run)


def install(libraries: list[str]) -> tuple[dict[str, Path], dict[str, str]]:
    pythons, failures = {}, {}
    for name in libraries:
        try:
            pythons[name] = environments.python_with(name, list(LIBRARIES[name].packages))
        except environments.NotInstalledError as error:
            failures[name] = str(error)
    return pythons, failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one setting and short epochs: ten minutes")
    parser.add_argument("--seconds", type=int, help="of an epoch's steps, which sets the data's size [10]")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--mounts", nargs="*", choices=peers.NAMES, default=peers.NAMES, help="beside feedfs")
    grid = parser.add_argument_group("Any of these replaces the sweep by all their combinations")
    grid.add_argument("--data", nargs="+", choices=RATES)
    grid.add_argument("--workers", nargs="+", type=int)
    grid.add_argument("--delay-ms", nargs="+", type=int)
    grid.add_argument("--subset", nargs="+", type=int, choices=(0, 1))
    parser.add_argument("--cifar-10", type=Path, help="its folder cifar-10-batches-py, for --data cifar-10")
    parser.add_argument("--coco", type=Path, help="a folder with train2017 and annotations, for --data coco")
    arguments = parser.parse_args()
    own_data = {
        name: path for name, path in [("cifar-10", arguments.cifar_10), ("coco", arguments.coco)] if path
    }
    if missing := {"cifar-10", "coco"}.intersection(arguments.data or []) - set(own_data):
        parser.error(f"name its folder with --{missing.pop()}")
    chosen = [getattr(arguments, name) for name in asdict(Setting())]
    values = [given or [usual] for given, usual in zip(chosen, asdict(Setting()).values(), strict=True)]
    settings = [Setting(*each) for each in itertools.product(*values)]
    if not any(chosen) and not arguments.quick:
        settings = sweep(Setting())

    pythons, failures = install(list(dict.fromkeys(["pytorch", *arguments.libraries])))
    plotter = environments.python_with("plots", ["matplotlib"])
    failures |= {
        name: "it could not be installed" for name in arguments.mounts if not peers.install(name, WORK)
    }
    environments.leave_the_network()
    bench = Bench(arguments.seconds or (4 if arguments.quick else 10), pythons, own_data)
    for setting, library in itertools.product(settings, pythons):
        ways = ["local"]
        if LIBRARIES[library].reads_folders:
            ways.append("feedfs")
        if LIBRARIES[library].has_remote:
            ways.append("remote")
        if library == "pytorch":
            ways += [name for name in arguments.mounts if name not in failures]
        for way in ways:
            bench.measure(library, way, setting)
    subprocess.run([plotter, "-m", "landscape.report", bench.results], cwd=HERE, check=True)
    for name, reason in failures.items():
        print(f"{name} is left out: {reason}")


if __name__ == "__main__":
    main()
