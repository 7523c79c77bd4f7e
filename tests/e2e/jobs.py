"""Runs training scripts with the lookahead, and looks at their copies."""

import contextlib
import json
import sys
import textwrap
from pathlib import Path

COUNT = 1200  # Of the `files` fixture.
# Runs the rest of its arguments with system calls that fail, as a container's profile has them.
CONFINED = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0)]
for number in sys.argv[1].split(","):
    number, _, first = number.partition("=")
    check = [(0x20, 0, 0, 16), (0x15, 0, 1, int(first))] if first else []
    steps += [(0x15, 0, len(check) + 1, int(number)), *check, (6, 0, 0, 0x50001), (0x20, 0, 0, 0)]
steps.append((6, 0, 0, 0x7FFF0000))
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
header = struct.pack("HP", len(steps), ctypes.addressof(program))
assert libc.prctl(38, 1, 0, 0, 0) == 0 == libc.prctl(22, 2, header, 0, 0)
os.execv(sys.argv[2], sys.argv[2:])
"""
# What every script begins with.
PREAMBLE = """
import glob, itertools, json, os, random, subprocess, sys, time, zlib
import numpy as np, torch
from torch.utils.data import DataLoader, Dataset

ROOT, FEEDFS, *ARGUMENTS = sys.argv[1:]
TRAINER = os.getpid()
ENVIRONMENT = dict(os.environ)  # OpenCV adds its own libraries to it.
print(TRAINER, file=open(os.environ["HOME"] + "/trainers", "a"), flush=True)
PATHS = sorted(glob.glob(ROOT + "/train/*/*"))
for seed in (random.seed, np.random.seed, torch.manual_seed):
    seed(7)

def read(path):
    with open(path, "rb") as file:
        return zlib.crc32(file.read())

def in_copy():
    with open("/proc/self/comm") as name:
        return name.read() == "feedfs-ahead\\n"

def copies():
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            head, _, tail = open(f"/proc/{pid}/stat").read().rpartition(") ")
        except OSError:
            continue
        state, parent = tail.split()[:2]
        if head.endswith("(feedfs-ahead") and int(parent) == TRAINER and state != "Z":
            found.append(int(pid))
    return found

def status():
    return json.loads(subprocess.check_output([FEEDFS, "status", ROOT, "--json"], env=ENVIRONMENT))

def own_lookahead():
    return next(each for each in status()["lookaheads"] if each["pid"] == TRAINER)

def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)

def settled():
    # The status, once nothing more is being downloaded.
    latest = [status()]
    def is_quiet():
        time.sleep(0.05)
        latest.append(status())
        return latest[-1]["downloads"] == latest[-2]["downloads"] and not latest[-1]["downloads"]["in_flight"]
    until(is_quiet)
    return latest[-1]

class Files(Dataset):
    def __init__(self, get=read, items=PATHS):
        self.get, self.items = get, items
    def __len__(self):
        return len(self.items)
    def __getitem__(self, index):
        return self.get(self.items[index])

def train(loader, most=None):
    seen = []
    for batch in itertools.islice(loader, most):
        seen.append(batch.tolist())
        time.sleep(0 if ROOT.endswith("/local") else 0.04)
    return seen

def finish(*results):
    print(json.dumps([*results, random.random(), np.random.rand(), torch.rand(()).item()]))
"""


def write(feedfs, script, name="train.py"):
    path = feedfs.home / name
    path.write_text(PREAMBLE + textwrap.dedent(script))
    return path


def run(feedfs, script, point, *arguments, python=sys.executable, prefix=(), **options):
    """Returns what the script gave to finish()."""
    command = [*prefix, python, "-W", "ignore", write(feedfs, script), point, feedfs.program, *arguments]
    result = feedfs.run("run", "--", *command, **options)
    assert result.stderr == "", result.stderr
    return json.loads(result.stdout)


def run_locally(feedfs, script, files, *arguments, **options):
    """Likewise, on a local folder and with no lookahead."""
    root = feedfs.home / "local"
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return run(feedfs, script, root, *arguments, env={"FEEDFS_LOOKAHEAD": "0"}, **options)


def lookaheads_of(feedfs, point):
    """A mount also hears of other tests' copies, if they end before they find a file."""
    trainers = [pid for path in feedfs.home.glob("trainers") for pid in path.read_text().split()]
    return [
        each for each in feedfs.status(point)["lookaheads"] if each["files"] or str(each["pid"]) in trainers
    ]


def lookahead_of(feedfs, point):
    (lookahead,) = lookaheads_of(feedfs, point)
    return lookahead


def is_copy(pid):
    with contextlib.suppress(OSError):
        head, _, tail = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")
        return head.endswith("(feedfs-ahead") and tail[0] != "Z"
    return False
