"""The wheel's feedfs-arrow. It starts the build of that program which suits the pyarrow installed here."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path

from ._programs import become
from ._wire import UNUSABLE, Wire


def main() -> None:
    builds = sorted(Path(sys.argv[0]).resolve().parents[1].glob("libexec/feedfs/feedfs-arrow-*"))
    pyarrow = importlib.util.find_spec("pyarrow")
    # Conda keeps the libraries apart from the package.
    folders = [*((pyarrow and pyarrow.submodule_search_locations) or []), os.path.join(sys.prefix, "lib")]
    for folder in folders:
        for build in builds:
            abi = build.name.rpartition("-")[2]
            names = [f"libarrow.so.{abi}", f"libparquet.so.{abi}"]
            if all(Path(folder, name).exists() for name in names):
                become(build, sys.argv[1:], {"LD_LIBRARY_PATH": folder, "LD_PRELOAD": " ".join(names)})
    versions = " or ".join(f"{int(build.name.rpartition('-')[2]) // 100}.0" for build in builds)
    problem = (
        f"Parquet and Arrow files need pyarrow {versions}, and {sys.executable} has "
        f"{'another' if pyarrow else 'none'}; install feedfs with its extra [parquet]"
    )
    if not sys.argv[-1].startswith("__"):
        sys.exit(f"feedfs-arrow: error: {problem}")
    Wire().answer(UNUSABLE, problem)
