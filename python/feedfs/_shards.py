"""What the samplers share: each rank has one random part of the dataset, for good.

So a machine's cache serves only its own ranks' samples, and ranks agree without a word between them.
"""

from __future__ import annotations

import os
import random
import sys
from typing import Any

from ._datasets import SampleFiles
from ._lookahead.draws import callers
from ._mounts import Channel, Presence, StrPath, feedfs_devices


def _rank_and_count() -> tuple[int | None, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    rank = os.environ.get("RANK")
    return int(rank) if rank else None, int(os.environ.get("WORLD_SIZE") or 1)


def _refuse_second_sharding(sampler: object) -> None:
    """Accelerate deals out the batches of any sampler, so each rank would get a part of its own part."""
    for caller in callers("accelerate.data_loader"):
        dispatches = type(caller).__name__ == "DataLoaderDispatcher"
        if (caller.state.num_processes if dispatches else vars(caller).get("num_processes", 1)) > 1:
            raise RuntimeError(
                f"a {type(sampler).__name__} already gives each rank its own samples, and Accelerate would "
                "leave out most of those; do not pass its loader to prepare(), and move the batches yourself"
            )


class ShardSampler:
    shuffle = True

    def __init__(
        self, dataset: Any, paths: Any, num_replicas: int | None, rank: int | None, seed: int
    ) -> None:
        own_rank, count = _rank_and_count()
        self.num_replicas = count if num_replicas is None else num_replicas
        if rank is None:
            rank = 0 if self.num_replicas == 1 else own_rank
        if rank is None or not 0 <= rank < self.num_replicas:
            raise ValueError(
                f"this process is not known to be one of {self.num_replicas} ranks; "
                "call init_process_group first, or give both rank= and num_replicas="
            )
        self.rank = rank
        if len(dataset) == 0:
            raise ValueError("the dataset is empty; check its folder")
        self.dataset = dataset
        self.seed = seed
        self.epoch = 0
        self.num_samples = -(-len(dataset) // self.num_replicas)
        self._files = SampleFiles(dataset, paths)
        self._warner = Channel()
        everything = list(range(len(dataset)))
        random.Random(seed).shuffle(everything)
        self._shard = everything[self.rank % len(everything) :: self.num_replicas]

    # Lightning would share out the indices of any other kind of sampler among the ranks a second time.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        data = sys.modules.get("torch.utils.data")
        return data.DistributedSampler if data else type(self)

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Only for resuming, since it counts the epochs itself."""
        self.epoch = epoch

    def _begin_epoch(self) -> random.Random:
        _refuse_second_sharding(self)
        if feedfs_devices():
            from ._lookahead import loaders

            loaders.announcing_passes += 1
        self.epoch += 1
        return random.Random(f"{self.seed} {self.rank} {self.epoch}")

    def _paths_of(self, indices: list[int]) -> list[StrPath]:
        return [path for paths in self._files.of(indices, self._warner) for path in paths]

    def _look(self, channel: Channel, indices: list[int]) -> Presence:
        """By sample, not by file."""
        files = self._files.of(indices, self._warner)
        found = channel.look([path for paths in files for path in paths])
        samples = Presence([], [], found.budget, found.fetching)
        end = 0
        for paths in files:
            begin, end = end, end + len(paths)
            samples.footprints.append(sum(found.footprints[begin:end]))
            samples.cached.append(all(found.cached[begin:end]))
        return samples
