"""Finds and runs the programs that are installed with this package."""

from __future__ import annotations

import os
import shutil
import signal
from pathlib import Path
from typing import NoReturn


def find_command() -> str | None:
    """The wheel's own comes before PATH, which in a notebook often lacks its environment."""
    from importlib import metadata

    for installed in metadata.distributions(name="feedfs", path=[str(Path(__file__).parents[1])]):
        for file in installed.files or []:
            if file.match("bin/feedfs") and os.access(str(file.locate()), os.X_OK):
                return os.path.normpath(file.locate())
    return shutil.which("feedfs")


def become(program: str | Path, arguments: list[str], variables: dict[str, str]) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, [str(program), *arguments], os.environ | variables)
