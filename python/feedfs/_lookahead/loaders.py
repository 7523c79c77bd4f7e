"""Hooks the one method by which every PyTorch loader draws from its sampler.

Lightning, Accelerate, torchdata and the like rebuild loaders and samplers, but all come down to this.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .draws import callers, indices_in
from .escort import Escort, record_of
from .runner import Source

# Samplers that tell the mount their order themselves add to this as they begin.
announcing_passes = 0
# Any pass may find its dataset changed.
passes = 0

# For each loader's iterator: which pass it is in, and its escort.
_escorts: weakref.WeakKeyDictionary[Any, tuple[int, Escort | None]] = weakref.WeakKeyDictionary()


def hook(loaders: ModuleType | None = None, *, replace: bool = True) -> None:
    """The package's own hook replaces the one set at Python's start, since only it knows of announce."""
    loaders = loaders or sys.modules.get("torch.utils.data.dataloader")
    base: Any = getattr(loaders, "_BaseDataLoaderIter", None)
    owner = getattr(getattr(base, "_next_index", None), "feedfs_hook", None)
    if not hasattr(base, "_next_index") or owner == __name__ or (owner and not replace):
        return
    draw = base._next_index.__wrapped__ if owner else base._next_index

    @functools.wraps(draw)
    def next_index(iterator: Any) -> Any:
        before = announcing_passes
        batch = draw(iterator)
        if escort := _escort_of(iterator, announces_itself=announcing_passes != before):
            escort.note_draw(batch, lambda: _describe(iterator))
        return batch

    next_index.feedfs_hook = __name__  # type: ignore[attr-defined]
    base._next_index = next_index


def drawing_iterator() -> Any:
    """The loader's iterator that is among the callers, or None."""
    base = getattr(sys.modules.get("torch.utils.data.dataloader"), "_BaseDataLoaderIter", ())
    return next((each for each in callers("torch.utils.data", "torchdata") if isinstance(each, base)), None)


def _escort_of(iterator: Any, announces_itself: bool) -> Escort | None:
    global passes
    try:
        known = _escorts.get(iterator)
        if known and known[0] == id(iterator._sampler_iter):
            return known[1]
        passes += 1
        escort = None
        if iterator._dataset_kind == 0 and not announces_itself:
            record = record_of(iterator._dataset, iterator)
            if record.is_announced or os.environ.get("FEEDFS_LOOKAHEAD") != "0":
                escort = Escort(record)
        _escorts[iterator] = id(iterator._sampler_iter), escort
    except (AttributeError, TypeError):
        return None  # A loader that only borrows torch's class.
    return escort


def fetcher_of(dataset: Any, collate: Callable[[Any], object] | None = None) -> Callable[[Any], object]:
    """Gets one sample as a loader with a batch size does. Some datasets leave the reading to `collate`."""
    in_batches = getattr(dataset, "__getitems__", None)

    def fetch(index: Any) -> object:
        samples = in_batches([index]) if in_batches else [dataset[index]]
        # In a worker, torch's own wants shared memory, which the sandbox refuses.
        with contextlib.suppress(Exception):
            return collate(samples) if collate else samples
        return samples

    return fetch


def _describe(iterator: Any) -> Source:
    dataset, collate = iterator._dataset, iterator._collate_fn
    source = Source(iterator._sampler_iter, indices_in, fetcher_of(dataset, collate))
    if not iterator._auto_collation:
        # The dataset is given a whole draw, which may be a batch.
        source.indices_in = lambda drawn: [[each] for each in drawn] if isinstance(drawn, list) else [drawn]
        source.fetch = lambda index: collate(dataset[index])
    source.workers = iterator._num_workers
    source.queued = iterator._num_workers * (getattr(iterator, "_prefetch_factor", None) or 2)
    source.prepare = lambda: _act_as_worker(iterator)
    return source


def _act_as_worker(iterator: Any) -> None:
    sys.modules["torch"].set_num_threads(1)  # Its pool's threads are not in the copy.
    if not iterator._num_workers:
        return
    worker: Any = sys.modules["torch.utils.data._utils.worker"]
    worker._worker_info = worker.WorkerInfo(
        id=0, num_workers=iterator._num_workers, seed=iterator._base_seed, dataset=iterator._dataset
    )
    # It may want what the sandbox refuses, and the dataset may do without.
    with contextlib.suppress(Exception):
        iterator._worker_init_fn(0)
