"""A sampler that visits every sample once an epoch, in an order that suits the cache."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._announcing import run_ahead
from ._datasets import SamplePaths
from ._mounts import Channel
from ._shards import ShardSampler

_LOOK_AHEAD = 16384
_HEAD_START = 1024


class CacheFirstSampler(ShardSampler):
    """Stands in for shuffle=True or a DistributedSampler (after Quiver, FAST 2020).

    An epoch opens on cached samples while the first downloads arrive. The other cached ones are spread evenly
    among the rest, so the link is never idle and no batch waits longer than the next. The order thus depends
    on the cache, and not on `seed` alone. Ranks are evened out as DistributedSampler does it.
    """

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        *,
        seed: int = 0,
        drop_last: bool = False,
        paths: Iterable[SamplePaths] | Callable[[Any], SamplePaths] | None = None,
    ) -> None:
        super().__init__(dataset, paths, num_replicas, rank, seed)
        if drop_last:
            self.num_samples = len(dataset) // self.num_replicas

    def __iter__(self) -> Iterator[int]:
        return run_ahead(self._draw(), self._files)

    def _draw(self) -> Iterator[int]:
        order = self._begin_epoch().sample(self._shard, len(self._shard))
        order = (order + order[:1])[: self.num_samples]
        channel = Channel()
        for begin in range(0, len(order), _LOOK_AHEAD):
            block = order[begin : begin + _LOOK_AHEAD]
            cached = self._look(channel, block).cached
            hits = [index for index, is_cached in zip(block, cached) if is_cached]
            misses = [index for index, is_cached in zip(block, cached) if not is_cached]
            head = 0 if begin else min(_HEAD_START, len(hits) // 4)
            yield from hits[:head]
            yield from _interleave(hits[head:], misses)


def _interleave(hits: list[int], misses: list[int]) -> Iterator[int]:
    total, taken = len(hits) + len(misses), 0
    for place in range(total):
        if taken * total <= place * len(hits) and taken < len(hits):
            yield hits[taken]
            taken += 1
        else:
            yield misses[place - taken]
