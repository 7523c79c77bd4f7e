"""Runs as Python starts, from feedfs.pth or sitecustomize.py, and hooks torch's loaders on import.

Every process pays for it, so it imports nothing that Python has not loaded already.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_LOADERS = "torch.utils.data.dataloader"

# What a forked child is to do before the hooks that others register later.
first_in_child: "list[Callable[[], None]]" = []


def _hook(loaders: "ModuleType") -> None:
    # The name feedfs may be another version's, or the user's own, and all but the lookahead is not needed.
    package = sys.modules.setdefault("_feedfs", type(sys)("_feedfs"))
    package.__path__ = [os.path.join(os.path.dirname(__file__), "feedfs")]
    try:  # noqa: SIM105
        __import__("_feedfs._lookahead.loaders", fromlist=["hook"]).hook(loaders, replace=False)
    except Exception:
        pass  # As in a Python with no ctypes. The training must go on.


class _Watcher:
    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != _LOADERS:
            return None
        others = [each for each in sys.meta_path if each is not self and hasattr(each, "find_spec")]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec and spec.loader and hasattr(spec.loader, "__dict__"):
            loader, execute = spec.loader, spec.loader.exec_module

            def execute_and_hook(module: "ModuleType") -> None:
                del loader.exec_module
                execute(module)
                _hook(module)

            loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec


def _after_fork() -> None:
    for action in first_in_child:
        action()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_after_fork)
if sys.platform == "linux" and os.environ.get("FEEDFS_LOOKAHEAD") != "0":
    if _LOADERS in sys.modules:
        _hook(sys.modules[_LOADERS])
    else:
        sys.meta_path.insert(0, _Watcher())
