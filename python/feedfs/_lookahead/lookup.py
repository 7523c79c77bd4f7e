"""Tells which files a dataset reads for given indices, by asking a copy."""

from __future__ import annotations

import contextlib
import math
import os
import sys
from itertools import islice
from typing import Any

from . import loaders
from .draws import plain
from .process import LONGEST_REST, Copy, Ended, Link, grown
from .samples import no_files
from .sandbox import TIMEOUT, Sandbox
from .tracer import Tracer, common_files

_PLACES = 8  # Of a list, to tell whether it has changed.
_MOST_ASKED = 4096
_MOST_REMEMBERED = 1 << 18


class Lookup:
    """A copy has the dataset as it was at the fork, so it is replaced when the dataset may have changed."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._copy: Copy | None = None
        self._version: object = None
        self._known: dict[Any, list[bytes]] = {}
        self._methods: dict[int, Any] = {}
        self.is_partial = False  # Whether some sample has further files that were not found.

    def __reduce__(self) -> tuple[Any, ...]:
        return Lookup, (self._dataset,)

    def files_of(self, indices: list[Any], version: object = None) -> list[list[bytes]]:
        """Raises Ended if a new copy fails too, or if none of the samples has a file on a mount."""
        if (version := (version, _fingerprint(self._dataset, len(self._dataset)))) != self._version:
            self._copy, self._version, self._known = None, version, {}
        elif len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        unknown = [index for index in indices if index not in self._known]
        for begin in range(0, len(unknown), _MOST_ASKED):
            asked = unknown[begin : begin + _MOST_ASKED]
            if self._copy and self._copy.is_ours():
                with contextlib.suppress(Ended):
                    self._known.update(zip(asked, self._ask(asked)))
                    continue
            self._copy = self._start()
            self._known.update(zip(asked, self._ask(asked)))
        return [self._known[index] for index in indices]

    def _start(self) -> Copy:
        copy = Copy(self._serve)
        # Once it is sealed, its own watchdog bounds every wait.
        if not copy.receive(TIMEOUT):
            raise Ended("the copy hung as it was forked")
        return copy

    def _ask(self, indices: list[Any]) -> list[list[bytes]]:
        # If it is interrupted, the answer must not be taken for the next question's.
        copy, self._copy = self._copy, None
        assert copy
        copy.send(plain(indices))
        while not (messages := copy.receive(TIMEOUT)):
            pass
        self._copy = copy
        _, files, self._methods, self.is_partial, nothing = messages[0]
        if nothing:
            raise Ended(*nothing)
        return list(files)

    def _serve(self, sandbox: Sandbox, link: Link) -> None:
        link.send(("ready",))
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        tracer = Tracer(sandbox, loaders.fetcher_of(self._dataset), self._methods, in_threads=False)
        has_found = False
        while not sandbox.has_grown():
            sandbox.be_done_within(LONGEST_REST + TIMEOUT)
            if not (questions := link.receive(LONGEST_REST)):
                return
            traces, files = [], []
            for index in questions[0]:
                trace = tracer.trace(index)
                traces.append(
                    tracer.probe(index) if trace.kind and trace.kind not in self._methods else trace
                )
                self.is_partial |= not traces[-1].complete
                # A file that the dataset chooses at random is not the sample's.
                files.append(common_files(traces[-1], tracer.trace(index)) if trace.files else [])
            has_found = has_found or any(files)
            nothing = None
            if not has_found:
                at_random = any(each.files for each in traces)
                ended = Ended("the dataset chooses its files at random") if at_random else no_files(traces)
                nothing = ended.problem, ended.kind
            link.send(("files", files, self._methods, self.is_partial, nothing))
        raise grown()


def _fingerprint(value: Any, samples: int, depth: int = 4) -> object:
    """It changes with a setting, or with a list that is reordered or replaced, also in a wrapped dataset."""
    if isinstance(value, (int, str, bytes, os.PathLike)):
        return value
    if isinstance(value, dict):
        return id(value), [*map(id, islice(value.values(), _PLACES))]
    if isinstance(value, (list, tuple)) and len(value) < min(samples, 64):
        return [_fingerprint(each, samples, depth - 1) for each in value if depth]
    if isinstance(value, (list, tuple)):
        return id(value), len(value), [id(value[len(value) * step // _PLACES]) for step in range(_PLACES)]
    if hasattr(type(value), "ndim"):
        with contextlib.suppress(AttributeError, IndexError, TypeError, ValueError):
            count, *row_shape = value.shape
            places = [count * step // _PLACES for step in range(_PLACES) if math.prod(row_shape) <= 256]
            rows = value.iloc[places].to_numpy() if hasattr(value, "iloc") else value[places]
            return id(value), count, repr(rows.tolist())
        return id(value)
    if depth and _is_dataset(value):
        parts = getattr(value, "__dict__", {}).values()
        return id(value), [_fingerprint(part, samples, depth - 1) for part in parts]
    return None


def _is_dataset(value: Any) -> bool:
    return hasattr(type(value), "__getitem__") and hasattr(value, "__dict__")
