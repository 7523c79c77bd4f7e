"""Runs a sampler ahead of its loader, and announces what it draws."""

from __future__ import annotations

import contextlib
import copy
import itertools
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from . import _datasets
from ._datasets import Finder, SamplePaths
from ._mounts import Channel, HintWarning, StrPath, read_mounts

T = TypeVar("T")

# The samples that are announced beyond those that the loader has taken.
_LEAD = 4096
_PIECE = 512


def announce(
    loader: T,
    dataset: Any = None,
    *,
    paths: Iterable[SamplePaths] | Callable[[Any], SamplePaths] | None = None,
) -> T:
    """Has a DataLoader, a sampler or a batch sampler announce its order to feedfs, in every epoch.

    A DataLoader is changed in place and returned. For a sampler, use the result, and give its `dataset`.
    The order stays what it was, but the sampler is run a few thousand samples ahead.

    `paths` is for datasets whose files are not found: for each index, the path or paths that it reads, as a
    sequence or as a function.
    """
    inner: Any = loader
    # timm wraps its DataLoader.
    while hasattr(inner, "loader"):
        inner = inner.loader
    is_loader = hasattr(inner, "batch_sampler") and hasattr(inner, "dataset")
    if dataset is None:
        dataset = _dataset_of(inner)
    finder = None if paths is None else _datasets.given(paths, dataset)
    if not any(read_mounts().values()):
        return loader
    if is_loader and hasattr(inner.dataset, "__iter__") and not hasattr(inner.sampler, "__len__"):
        _give_up(
            "the dataset has no indices; have it call feedfs.announce_paths with the files that it will read"
        )
        return loader
    # A dataset's attributes can raise anything, and a hint must not end the training.
    with contextlib.suppress(Exception):
        finder = finder or _datasets.find(dataset)
    if finder is None:
        whose = "a sampler that was given no dataset" if dataset is None else f"a {type(dataset).__name__}"
        _give_up(f"the files of {whose} were not found; give paths=, with the path of each sample")
        return loader
    if not is_loader:
        return cast(T, Announcing(loader, finder, workers=0))
    if any(getattr(inner, name, None) is not None for name in ("_iterator", "iterator")):
        _give_up(
            "the loader has begun, and will go on with what it has drawn; announce it before its first use"
        )
    name = "sampler" if inner.batch_sampler is None else "batch_sampler"
    # A DataLoader refuses to have these set, lest they contradict its other settings.
    object.__setattr__(inner, name, Announcing(getattr(inner, name), finder, inner.num_workers))
    return loader


def announce_paths(paths: Iterable[StrPath]) -> None:
    """Announces that these files are going to be read, in about this order."""
    channel = Channel()
    remaining = iter(paths)
    while piece := list(itertools.islice(remaining, _LEAD)):
        channel.send(piece)


def _give_up(problem: str) -> None:
    warnings.warn(f"feedfs was not told the order: {problem}", HintWarning, stacklevel=3)


def _dataset_of(source: Any) -> Any:
    for name in ("dataset", "data_source"):
        if getattr(source, name, None) is not None:
            return getattr(source, name)
    return _dataset_of(source.sampler) if hasattr(source, "sampler") else None


def _indices_in(item: Any) -> list[Any]:
    """A sampler gives indices, and a batch sampler lists of them."""
    item = item.tolist() if hasattr(item, "tolist") else item
    return item if isinstance(item, list) else [item]


def _snapshot(item: Any) -> Any:
    """A sampler may go on to change the list, array or tensor that it gave."""
    if isinstance(item, int):
        return item
    return item.clone() if hasattr(item, "clone") else copy.copy(item)


class Announcing:
    """Stands in for a sampler, and passes on its attributes, such as set_epoch."""

    __slots__ = ("__wrapped__", "_feedfs_finder", "_feedfs_workers")

    def __init__(self, sampler: Any, finder: Finder, workers: int) -> None:
        self.__wrapped__: Any = sampler.__wrapped__ if type(sampler) is Announcing else sampler
        self._feedfs_finder = finder
        self._feedfs_workers = workers

    # Code often asks whether a sampler is a DistributedSampler before it calls set_epoch.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__slots__:
            object.__setattr__(self, name, value)
        else:
            setattr(self.__wrapped__, name, value)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # The finder cannot be pickled. A copy draws the same, and announces nothing.
        return next, (iter([self.__wrapped__]),)

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def __iter__(self) -> Iterator[Any]:
        return self._run_ahead(iter(self.__wrapped__))

    def _run_ahead(self, items: Iterator[Any]) -> Iterator[Any]:
        channel = Channel()
        try:
            length = len(self.__wrapped__)
        except (TypeError, AttributeError, NotImplementedError):
            length = None
        # A sampler may do more after its last item, such as draw from a generator. That waits its turn.
        yield from self._announced(itertools.islice(items, length), channel)
        yield from self._announced(items, channel)

    def _announced(self, items: Iterator[Any], channel: Channel) -> Iterator[Any]:
        drawn: deque[tuple[Any, int]] = deque()
        lead = 0
        failure: Exception | None = None
        exhausted = False
        while drawn or not exhausted:
            while not exhausted and (lead < _LEAD or len(drawn) < 2 * self._feedfs_workers):
                indices: list[Any] = []
                goal = lead + _PIECE
                while not exhausted and lead < goal:
                    # A batch for each worker. They read theirs side by side.
                    batches = []
                    try:
                        for _ in range(max(1, self._feedfs_workers)):
                            item = _snapshot(next(items))
                            batches.append(_indices_in(item))
                            drawn.append((item, len(batches[-1]) or 1))
                            lead += drawn[-1][1]
                    except StopIteration:
                        exhausted = True
                    except Exception as error:
                        exhausted, failure = True, error
                    indices += (index for row in itertools.zip_longest(*batches) for index in row)
                self._send(channel, indices)
            if drawn:
                item, size = drawn.popleft()
                lead -= size
                yield item
        if failure:
            raise failure

    def _send(self, channel: Channel, indices: list[Any]) -> None:
        try:
            paths = [path for index in indices if index is not None for path in self._feedfs_finder(index)]
        except Exception as error:
            channel.warn(f"finding a sample's path raised {error!r}; check paths=")
        else:
            channel.send(paths)
