"""What `feedfs run` puts first in PYTHONPATH. Any Python may run it, so it keeps to what all understand."""

import os
import sys


def _start():
    # type: () -> None
    if sys.version_info >= (3, 9):  # noqa: UP036
        __import__("_feedfs_startup")
    # Python runs only the first module of this name, so the user's own is run from here.
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


_start()
