"""Chooses what to build with: conda-forge's compiler and libraries, or else the system's."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONDA_ADVICE = "put micromamba, mamba or conda on PATH, which fetch all that is needed with no root"


class BuildError(Exception):
    """Its message names the cause and the remedy."""


@dataclass
class Toolchain:
    build: Path
    conda: Path | None  # The environment. Without one, what is built suits only this distribution.

    def run(self, *command: str | Path, shown: bool = False) -> str:
        env = dict(os.environ)
        if self.conda:
            # The user's own flags and libraries would tie the result to this machine.
            unwanted = (
                "FLAGS",
                "CPATH",
                "INCLUDE_PATH",
                "LIBRARY_PATH",
                "PKG_CONFIG_PATH",
                "PYTHONPATH",
                "PYTHONHOME",
            )
            env = {name: value for name, value in env.items() if not name.endswith(unwanted)}
            env["PATH"] = f"{self.conda}/bin:{env.get('PATH', os.defpath)}"
            env |= {"CXX": f"{self.conda}/bin/c++", "CMAKE_PREFIX_PATH": str(self.conda)}
        return run(*command, env=env, shown=shown)


def run(*command: str | Path, env: dict[str, str] | None = None, shown: bool = False) -> str:
    """Returns its output, unless that is shown."""
    result = subprocess.run(command, env=env, text=True, stdout=sys.stderr if shown else subprocess.PIPE)
    if result.returncode != 0:
        raise BuildError(f"{result.stdout or ''}{Path(command[0]).name} has failed, for the reason above")
    return result.stdout


def make_environment(installer: str, prefix: Path) -> None:
    if re.search(r"\s", str(prefix)):
        raise BuildError(
            f"conda's compiler cannot work in '{prefix}'; name a folder with no space in FEEDFS_BUILD_DIR"
        )
    subdir = "linux-" + platform.machine().replace("x86_64", "64")
    text = (ROOT / "environment.yml").read_text().replace("linux-64", subdir)
    packages = re.findall(r"^  - (.*)$", text, re.MULTILINE)
    # Neither an environment nor a CMake build can move.
    wanted, record = "\n".join([str(ROOT), str(prefix), *packages]), prefix / "made-for"
    if record.exists() and record.read_text() == wanted:
        return
    shutil.rmtree(prefix.parent, ignore_errors=True)
    # pip's PYTHONPATH would hide all packages from conda's own Python.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # Given the file, conda would also ask the channels that the user has set up.
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    run(installer, "create", "--prefix", prefix, *options, *packages, env=env, shown=True)
    record.write_text(wanted)


def choose() -> Toolchain:
    if sys.platform != "linux":
        raise BuildError("the command runs only on Linux; 'pip install ./python' gives the package alone")
    build = Path(os.environ.get("FEEDFS_BUILD_DIR") or ROOT / "build").resolve()
    # Once a shell is set up for them, they are functions, and these variables name the programs.
    names = ["micromamba", os.environ.get("MAMBA_EXE"), "mamba", "conda", os.environ.get("CONDA_EXE")]
    if installer := next(filter(None, (shutil.which(name) for name in names if name)), None):
        make_environment(installer, build / "portable/env")
        return Toolchain(build / "portable", build / "portable/env")
    if missing := [
        name for name in ("c++", "cmake", "ninja", "patchelf", "pkg-config") if not shutil.which(name)
    ]:
        raise BuildError(
            f"feedfs cannot be built without: {', '.join(missing)}. Either {CONDA_ADVICE}, "
            "or on Debian 12 or later run 'scripts/install-packages build' in a clone"
        )
    print(
        f"feedfs: this build will suit only this distribution; for any other, {CONDA_ADVICE}", file=sys.stderr
    )
    return Toolchain(build / "native", None)
