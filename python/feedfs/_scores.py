"""Reports a number for each sample, such as its loss, to the mount that it is read from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from ._datasets import SampleFiles, SamplePaths
from ._mounts import Channel, StrPath

_TAKEN = ("path", "dir", "name", "stem", "ext", "size", "mtime", "label")
_LARGEST = 3.4e38  # Of 32-bit floats, in which they are stored.


class Scores:
    """The scores of one name, of which the higher is the harder.

        losses = feedfs.Scores(dataset, "loss")
        for indices, (images, labels) in DataLoader(feedfs.with_indices(dataset), ...):
            loss = cross_entropy(model(images), labels, reduction="none")
            losses.report(indices, loss)

    The mount stores each file's latest, recipes can use the name as a column, and a cache that is too small
    keeps the highest. `paths` is as for `announce`.
    """

    def __init__(
        self,
        dataset: Any,
        name: str = "loss",
        *,
        paths: Iterable[SamplePaths] | Callable[[Any], SamplePaths] | None = None,
    ) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name) or name in _TAKEN:
            raise ValueError(
                f"{name!r} cannot be a score's name; choose one such as val_loss, in lower case, "
                "that is no column of every file"
            )
        self.name = name
        self.latest: dict[int, float] = {}  # What this process has reported, by index.
        self._files = SampleFiles(dataset, paths)
        self._channel = Channel("the scores")

    def report(self, indices: Any, scores: Any) -> None:
        """Takes sequences, arrays or tensors. Scores that are not finite are passed over."""
        indices, scores = _numbers_in(indices), _numbers_in(scores)
        if len(indices) != len(scores):
            raise ValueError(
                f"there are {len(indices)} indices and {len(scores)} scores; give one score for each, "
                "as a loss with reduction='none' does"
            )
        paths: list[StrPath] = []
        values: list[float] = []
        finite = {index: score for index, score in zip(indices, scores) if abs(score) <= _LARGEST}
        found = self._files.of([*finite], self._channel, exactly=True)
        self.latest.update(finite)
        for files, score in zip(found, finite.values()):
            paths += files
            values += [score] * len(files)
        if not all(found):
            self._channel.warn(
                "some samples have no file on a feedfs mount; report those of a dataset that does"
            )
        self._channel.score(self.name, paths, values)


def _numbers_in(values: Any) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    return (
        [number for each in values for number in _numbers_in(each)]
        if isinstance(values, Iterable) and not isinstance(values, str)
        else [values]
    )


class _Indexed:
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> tuple[int, Any]:
        return index, self.dataset[index]


def with_indices(dataset: Any) -> Any:
    """A dataset that gives (index, sample), so that a batch tells whose scores it has."""
    return _Indexed(dataset)
