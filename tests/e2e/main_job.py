"""An unchanged training script, for a machine that has nothing of the tests'."""

import zlib

TRAIN = """
import glob, json, subprocess, sys, time, zlib
from torch.utils.data import DataLoader

root = sys.argv[1]
paths = sorted(path[len(root) + 1:] for path in glob.glob(root + "/train/*/*"))

class Files:
    def __len__(self):
        return len(paths)
    def __getitem__(self, index):
        with open(f"{root}/{paths[index]}", "rb") as file:
            return paths[index], zlib.crc32(file.read())

samples = []
for names, sums in DataLoader(Files(), 32, shuffle=True, num_workers=2):
    samples += zip(names, sums.tolist())
    time.sleep(0.04)
status = subprocess.run(["feedfs", "status", root, "--json"], capture_output=True, text=True)
print(json.dumps({"samples": samples, "status": status.stdout or status.stderr}))
"""


def expect_trained(report, status, files):
    """Without the lookahead, every file would wait."""
    assert sorted(report["samples"]) == [[path, zlib.crc32(files[path])] for path in sorted(files)]
    assert 10 * status["cache"]["limit_bytes"] < sum(map(len, files.values()))
    (lookahead,) = status["lookaheads"]
    assert (lookahead["problem"] or None, lookahead["unread"]) == (None, 0)
    assert lookahead["files"] >= 0.9 * len(files)
    assert status["reads"]["waited"] < len(files) / 4
