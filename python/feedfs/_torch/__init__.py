"""feedfs-torch, which runs models for feedfs on the torch of this Python, as learn/wire.h tells."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
import warnings
from typing import NoReturn

from .. import __version__
from .._programs import become
from .._wire import UNUSABLE, Wire

USAGE = """Runs and trains models for feedfs.
Usage: feedfs-torch embed SOURCE --model MODEL -o FILE.npy
       feedfs-torch train FOLDER [--model resnet18]
These are the same as 'feedfs embed' and 'feedfs train', whose --help tells more."""
SERVE, TRAIN = "__serve-1", "__train-1"


def hand_over() -> NoReturn:
    """The feedfs beside this program, or else on PATH, does the rest, and calls back."""
    own = os.path.realpath(sys.argv[0])
    command = shutil.which("feedfs", path=os.path.dirname(own)) or shutil.which("feedfs")
    if command is None:
        sys.exit("feedfs-torch: error: feedfs is not installed; put it on PATH")
    become(command, sys.argv[1:], {"FEEDFS_TORCH": own})


def torch_version() -> str:
    """Raises ImportError, with the remedy."""
    try:
        import torch
    except (ImportError, OSError) as error:
        raise ImportError(
            f"{sys.executable} cannot import torch ({error}); install feedfs where you have torch, "
            "or with its extra [torch]"
        ) from error
    return str(torch.__version__)


def serve(command: str, words: list[str]) -> None:
    wire = Wire()
    try:
        torch_version()
    except ImportError as error:
        return wire.answer(UNUSABLE, str(error))
    from .embedding import serve_embeddings
    from .training import serve_training

    (serve_embeddings if command == SERVE else serve_training)(wire, *words)


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.simplefilter("ignore")  # They are for those who program with torch.
    command, *words = sys.argv[1:] or [""]
    if command in ("embed", "train"):
        hand_over()
    elif command in (SERVE, TRAIN):
        with contextlib.suppress(ConnectionError):
            serve(command, words)
    elif command == "--version":
        try:
            print(f"feedfs-torch {__version__}, torch {torch_version()}")
        except ImportError as error:
            sys.exit(f"feedfs-torch: error: {error}")
    elif command in ("--help", "-h"):
        print(USAGE)
    else:
        print(USAGE, file=sys.stderr)
        sys.exit(2)
