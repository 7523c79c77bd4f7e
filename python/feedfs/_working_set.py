"""A sampler that trains on what fits the cache, and swaps that as fast as the link allows.

A sample is outside, arriving or a member. Members are drawn in shuffled passes. The mount fetches a cohort,
and each of its samples joins as it is found in the cache. Before the link runs dry, members that have been
drawn make way for the next cohort, which continues a tour of all the rank's samples.
"""

from __future__ import annotations

import math
import os
import random
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._datasets import SamplePaths
from ._mounts import Channel, HintWarning
from ._scores import Scores
from ._shards import ShardSampler

_STEP = 512  # The most draws between two looks at the cache.
_SMALLEST_SET = 16
_FEWEST_MEMBERS = 1024
_LARGEST_COHORT = 32768
_SEARCHED_AT_START = 65536


class WorkingSetSampler(ShardSampler):
    """For a link that is too slow to feed the trainer: it repeats samples instead of waiting for new ones.

    An epoch has as many draws as DistributedSampler's, or `num_samples` for each rank, but they are not all
    different, and their order depends on the link. `swap` is the part of the set that is replaced at a time.
    The members that came first leave first; with `scores`, those whose latest is lowest. `cache_share` is
    this rank's part of the cache, by default an equal one among the ranks on its machine.
    """

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        *,
        seed: int = 0,
        num_samples: int | None = None,
        swap: float = 0.125,
        scores: Scores | None = None,
        cache_share: float | None = None,
        paths: Iterable[SamplePaths] | Callable[[Any], SamplePaths] | None = None,
    ) -> None:
        super().__init__(dataset, paths, num_replicas, rank, seed)
        if cache_share is None:
            cache_share = 1 / _ranks_on_this_machine(self.num_replicas)
        if not (0 < swap <= 0.5 and 0 < cache_share <= 1):
            raise ValueError("swap= is above 0 and at most 0.5, and cache_share= above 0 and at most 1")
        if num_samples is not None:
            if num_samples < 1:
                raise ValueError("num_samples= is the length of an epoch; give 1 or more")
            self.num_samples = num_samples
        self._swap = swap
        self._share = cache_share
        self._scores = scores
        self._random = random.Random()  # Each epoch seeds its own.
        self._budget = 0
        self._cohort_size = 0
        self._members: dict[int, int] = {}  # With their footprints, the oldest first.
        self._arriving: dict[int, int] = {}
        self._undrawn: set[int] = set()
        self._tour: list[int] = []  # The next last, as in the pass.
        self._pass: list[int] = []
        self._holder = Channel("the working set")
        weakref.finalize(self, _release, self._holder, os.getpid())

    @property
    def working_set(self) -> list[int]:
        """The indices that are being drawn from."""
        return list(self._members)

    def __iter__(self) -> Iterator[int]:
        self._random = self._begin_epoch()
        if not self._members:
            self._start()
        if self._budget:
            self._holder.hold(self._paths_of(self.working_set))  # A long pause makes the mount forget them.
        announcer = Channel()
        left = self.num_samples
        while left:
            self._admit()
            # A tour ends with the link dry, since only then is it known which samples will never arrive.
            if not self._arriving or (self._tour and 2 * len(self._arriving) < self._cohort_size):
                self._order_cohort()
            while self._arriving and len(self._members) < min(_FEWEST_MEMBERS, len(self._arriving)):
                self._join(next(iter(self._arriving)))  # Its reader will wait.
            # No more than a cohort, or the link could not be kept busy.
            step = [self._draw() for _ in range(min(_STEP, left, math.ceil(len(self._members) * self._swap)))]
            left -= len(step)
            announcer.send(self._paths_of(step))
            yield from step

    def _start(self) -> None:
        """Takes up what an earlier run left in the cache."""
        self._plan_tour()
        first = self._tour[-_FEWEST_MEMBERS:]
        found = self._look(self._holder, first)
        if found.budget and any(found.cached):
            first = self._tour[-_SEARCHED_AT_START:]
            found = self._look(self._holder, first)
        self._budget = int((found.budget or 0) * self._share)
        if self._budget * len(first) <= _SMALLEST_SET * sum(found.footprints):
            if found.budget is not None:
                warnings.warn(
                    "the cache cannot keep a working set, so this is a plain shuffle; raise --cache-size, "
                    "and mount the dataset once on each machine, without --offline",
                    HintWarning,
                    stacklevel=2,
                )
            self._budget = 0
            self._members = dict.fromkeys(self._shard, 0)
            return
        room = self._budget
        for index, footprint, cached in zip(first, found.footprints, found.cached):
            if cached and footprint <= room:
                room -= footprint
                self._arriving[index] = footprint
                self._join(index)
        self._tour = [index for index in self._tour if index not in self._members]

    def _plan_tour(self) -> None:
        self._tour = [
            index for index in self._shard if index not in self._members and index not in self._arriving
        ]
        self._random.shuffle(self._tour)
        self._tour.sort(key=self._score_of)

    def _score_of(self, index: int) -> float:
        return self._scores.latest.get(index, math.inf) if self._scores else math.inf

    def _join(self, index: int) -> None:
        self._members[index] = self._arriving.pop(index)
        self._undrawn.add(index)
        self._pass.append(index)
        place = self._random.randrange(len(self._pass))
        self._pass[-1], self._pass[place] = self._pass[place], index

    def _admit(self) -> None:
        """They arrive in about their order. One that could not be fetched joins too, to show its error."""
        waiting = list(self._arriving)
        begin, count = 0, 64
        while asked := waiting[begin : begin + count]:
            found = self._look(self._holder, asked)
            for index, cached in zip(asked, found.cached):
                if cached or not found.fetching:
                    self._join(index)
            if found.fetching and 2 * sum(found.cached) < len(asked):
                return
            begin, count = begin + count, 2 * count

    def _order_cohort(self) -> None:
        if len(self._members) + len(self._arriving) == len(self._shard):
            return
        room = self._budget - sum(self._members.values()) - sum(self._arriving.values())
        wanted = self._budget * self._swap
        drawn = (index for index in self._members if index not in self._undrawn)
        leaving = []
        for index in sorted(drawn, key=self._score_of) if room < wanted else []:
            leaving.append(index)
            room += self._members[index]
            if room >= wanted:
                break
        else:
            if room < wanted:
                return  # The link is ahead of the trainer.
        if not self._tour:
            self._plan_tour()
        cohort: dict[int, int] = {}
        while self._tour and wanted > 0 and len(cohort) < _LARGEST_COHORT:
            asked = self._tour[: -_STEP - 1 : -1]
            found = self._look(self._holder, asked)
            self._budget = int((found.budget or 0) * self._share) or self._budget
            for footprint in found.footprints:
                if wanted > 0:
                    wanted -= footprint
                    cohort[self._tour.pop()] = footprint
        for index in leaving:
            del self._members[index]
        self._holder.release(self._paths_of(leaving))
        self._holder.hold(self._paths_of(list(cohort)))
        self._arriving.update(cohort)
        self._cohort_size = len(cohort)

    def _draw(self) -> int:
        while True:
            if not self._pass:
                self._pass = self._random.sample(self.working_set, len(self._members))
            index = self._pass.pop()
            if index in self._members:
                self._undrawn.discard(index)
                return index


def _ranks_on_this_machine(of: int) -> int:
    for name in ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"):
        if os.environ.get(name):
            return min(of, int(os.environ[name]))
    return -(-of // int(os.environ.get("SLURM_NNODES") or 1))


def _release(holder: Channel, owner: int) -> None:
    # A loader's workers are forked with a copy of the sampler.
    if os.getpid() == owner:
        holder.release_all()
