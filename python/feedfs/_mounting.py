"""Mounts for the life of a `with` block, through `feedfs run`."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Union

from ._programs import find_command

PathLike = Union[str, "os.PathLike[str]"]
# The job says that the mount serves, and then waits for a line, or for this process to die.
JOB = ["/bin/sh", "-c", "echo; read -r line; true"]


class MountError(OSError):
    """The mount could not be made, or ended early. The message names the cause and the remedy."""


def spell(options: dict[str, object]) -> list[str]:
    words = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(given, dict):
            given = [f"{key}={value}" for key, value in given.items()]
        if name == "split" and isinstance(given, (list, tuple)):
            given = ",".join(given)
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value in ("-", "@-"):
                raise MountError(f"{name} cannot be read from standard input here; give a file")
            if value is True:
                words.append(flag)
            elif isinstance(value, int) and value is not False and name.endswith(("_mode", "umask")):
                words.append(f"{flag}={value:o}")
            elif value is not None and value is not False:
                words += [flag, str(value)] if value == "" else [f"{flag}={value}"]
    return words


def relay(notices: IO[bytes], errors: list[str]) -> None:
    """A notebook shows only what goes through sys.stderr."""
    with notices:
        for raw in notices:
            line = raw.decode(errors="replace")
            if line.startswith("feedfs: error: "):
                errors.append(line.removeprefix("feedfs: error: ").strip())
            else:
                sys.stderr.write(line)


@contextlib.contextmanager
def mount(
    source: PathLike | Sequence[PathLike], point: PathLike | None = None, **options: object
) -> Iterator[Path]:
    """Mounts a source, or several, and gives the directory. Leaving the block unmounts it, as does dying.

        with feedfs.mount("s3://bucket/imagenet", cache_size="50G", sample="10%") as path:
            dataset = ImageFolder(path / "train")

    `point` is a temporary directory unless one is named. `options` are the long flags of `feedfs run`:
    True gives a switch, a list repeats a flag, and a mode is 0o640 or "640".
    The command is $FEEDFS_COMMAND, else the wheel's own, else feedfs on PATH.
    """
    name = os.environ.get("FEEDFS_COMMAND")
    program = shutil.which(name) if name else find_command()
    if program is None:
        raise MountError(
            f"the command {name or 'feedfs'} is not installed; put it on PATH, or name it in FEEDFS_COMMAND"
        )
    sources = [os.fspath(each) for each in ([source] if isinstance(source, (str, os.PathLike)) else source)]
    sources_spelt = [os.path.abspath(each) if each.startswith("-") else each for each in sources]
    flags = spell(options)
    path = Path(os.path.abspath(os.path.expanduser(point)) if point else tempfile.mkdtemp(prefix="feedfs-"))
    # In a session of its own, interrupting a cell does not reach it.
    process = subprocess.Popen(
        [program, "run", *sources_spelt, path, *flags, "--", *JOB],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        env=os.environ | {"FEEDFS_NAMESPACE": "0"},  # This process would find the folder empty.
    )
    assert process.stdin and process.stdout
    errors: list[str] = []
    relaying = threading.Thread(target=relay, args=(process.stderr, errors), daemon=True)
    relaying.start()
    owner, serving = os.getpid(), None
    try:
        serving = process.stdout.read(1) == b"\n"
        if serving:
            from ._lookahead import loaders

            loaders.hook()
            yield path
    finally:
        # A forked worker leaves the block too, when it exits.
        if os.getpid() == owner:
            if serving is None:
                process.terminate()
            # Workers hold the pipe open, so closing it would not do.
            with process.stdout, process.stdin, contextlib.suppress(BrokenPipeError):
                process.stdin.write(b"\n")
            process.wait()
            relaying.join()
            if not point:
                with contextlib.suppress(OSError):
                    path.rmdir()
    if not serving or process.returncode:
        raise MountError(errors[-1] if errors else f"feedfs ended with status {process.returncode}")
