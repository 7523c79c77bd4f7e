"""Announces an order outright: that of a loader, of a sampler in the user's own loop, or of a list."""

from __future__ import annotations

import functools
import itertools
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from ._datasets import Finder, SampleFiles, SamplePaths, given
from ._lookahead.draws import snapshot
from ._mounts import Channel, HintWarning, StrPath, feedfs_devices

T = TypeVar("T")
Announcer = Callable[[Iterator[Any]], Iterator[Any]]

# The samples that are announced beyond those that a loop has taken.
_LEAD = 4096
_PIECE = 512

_announcers: dict[int, Announcer] = {}  # By sampler.


def announce(
    loader: T,
    dataset: Any = None,
    *,
    paths: Iterable[SamplePaths] | Callable[[Any], SamplePaths] | None = None,
) -> T:
    """Has a DataLoader, a sampler or a batch sampler announce its order to feedfs, in every epoch.

    It turns the lookahead on for the loader's dataset, and warns if that fails. For a sampler, use the
    result, and give its `dataset`; outside a DataLoader it is run a few thousand samples ahead.

    `paths` is for datasets whose files are not found: for each index, the path or paths that it reads, as a
    sequence or as a function.
    """
    inner: Any = loader
    # timm wraps its DataLoader.
    while hasattr(inner, "loader"):
        inner = inner.loader
    if dataset is None:
        dataset = _dataset_of(inner)
    finder = None if paths is None else given(paths, dataset)
    if not feedfs_devices():
        return loader
    from ._lookahead import loaders

    loaders.hook()
    if not (hasattr(inner, "batch_sampler") and hasattr(inner, "dataset")):
        return cast(T, _with_announcer(loader, dataset, finder))
    if hasattr(inner.dataset, "__iter__") and not hasattr(inner.sampler, "__len__"):
        _give_up(
            "the dataset has no indices; have it call feedfs.announce_paths with the files that it will read"
        )
    else:
        _mark(inner.dataset, inner, finder)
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
    """A sampler gives indices, and a batch sampler lists of them. A tuple may be one index."""
    item = item.tolist() if hasattr(item, "tolist") else item
    return [*item] if isinstance(item, (list, range)) else [item]


def _mark(dataset: Any, holder: object, finder: Finder | None) -> None:
    """Frameworks rebuild loaders and samplers, but keep the dataset."""
    from ._lookahead.escort import record_of

    record = record_of(dataset, holder)
    if not record.is_announced:
        record.is_announced, record.not_before = True, 0
    if finder:
        record.paths = lambda drawn: [path for index in _indices_in(drawn) for path in finder(index)]


def _with_announcer(sampler: Any, dataset: Any, finder: Finder | None) -> Any:
    """The sampler itself, unless it is of a built-in kind. Its class is what learns to announce."""
    from ._lookahead import loaders

    kind: Any = type(sampler)
    files = functools.cache(lambda: SampleFiles(dataset, finder))

    def announcer(draws: Iterator[Any]) -> Iterator[Any]:
        if (iterator := loaders.drawing_iterator()) is not None:
            _mark(iterator._dataset, iterator, finder)
            return draws
        try:
            if dataset is None and finder is None:
                raise ValueError("the sampler was given no dataset; give that, or paths=")
            return run_ahead(draws, files())
        except (TypeError, ValueError) as error:
            _give_up(str(error))
            return draws

    is_array = hasattr(kind, "__array__")
    if (
        is_array
        or not hasattr(sampler, "__weakref__")
        or not hasattr(getattr(kind, "__iter__", None), "__code__")
    ):
        return _Announcing(sampler, announcer)
    if not hasattr(vars(kind).get("__iter__"), "feedfs_announces"):
        begin = kind.__iter__

        @functools.wraps(begin)
        def iterate(self: Any) -> Iterator[Any]:
            own = _announcers.get(id(self)) if type(self) is kind else None
            return own(begin(self)) if own else cast("Iterator[Any]", begin(self))

        iterate.feedfs_announces = True  # type: ignore[attr-defined]
        kind.__iter__ = iterate
    _announcers[id(sampler)] = announcer
    weakref.finalize(sampler, _announcers.pop, id(sampler), None)
    return sampler


class _Announcing:
    """Stands in for a list, a range, an array or a generator."""

    def __init__(self, indices: Any, announcer: Announcer) -> None:
        self._indices = indices
        self._announcer = announcer

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_indices"), name)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return next, (iter([self._indices]),)

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Any]:
        return self._announcer(iter(self._indices))


def run_ahead(draws: Iterator[Any], files: SampleFiles) -> Iterator[Any]:
    """Gives what `draws` gives, and announces that well before."""
    channel = Channel()
    drawn: deque[tuple[Any, int]] = deque()
    lead = 0
    failure: Exception | None = None
    exhausted = False
    while drawn or not exhausted:
        while not exhausted and lead < _LEAD:
            indices: list[Any] = []
            try:
                while len(indices) < _PIECE and lead < _LEAD + _PIECE:
                    item = snapshot(next(draws))
                    indices += (own := _indices_in(item))
                    drawn.append((item, len(own) or 1))
                    lead += drawn[-1][1]
            except StopIteration:
                exhausted = True
            except Exception as error:
                exhausted, failure = True, error
            try:
                paths = [path for sample in files.of(indices, channel) for path in sample]
            except Exception as error:
                channel.warn(f"finding a sample's path raised {error!r}; check paths=")
            else:
                channel.send(paths)
        if drawn:
            item, size = drawn.popleft()
            lead -= size
            yield item
    if failure:
        raise failure
