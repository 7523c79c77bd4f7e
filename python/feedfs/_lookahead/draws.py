"""What a sampler gives, which is an index or a list, array or tensor of them, and who is asking for it."""

from __future__ import annotations

import copy
import sys
from typing import Any


def indices_in(drawn: Any) -> list[Any]:
    """A sampler gives indices, and a batch sampler lists, arrays or tensors of them."""
    return [*drawn] if isinstance(drawn, (list, tuple, range)) or getattr(drawn, "ndim", False) else [drawn]


def plain(batch: Any) -> Any:
    """A form that can be sent and compared, with None for whatever has none."""
    if type(batch) in (int, str):
        return batch
    if isinstance(batch, (list, tuple)):
        items = [each if type(each) is int else plain(each) for each in batch]
        return items if isinstance(batch, list) else tuple(items)
    if type(batch).__module__ in ("numpy", "torch") and not getattr(batch, "is_cuda", False):
        return plain(batch.tolist())
    return None


def snapshot(batch: Any) -> Any:
    """A sampler may go on to change the list, array or tensor that it gave."""
    return batch.clone() if hasattr(batch, "clone") else copy.copy(batch)


def callers(*packages: str) -> list[Any]:
    """The objects whose methods are running, of those that these packages define."""
    found, frame = [], sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        if frame.f_globals.get("__name__", "").startswith(packages) and "self" in frame.f_locals:
            found.append(frame.f_locals["self"])
    return found
