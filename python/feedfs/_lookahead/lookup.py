"""Tells which files a dataset reads for given indices, by asking a copy."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from . import loaders
from .draws import plain
from .escort import record_of
from .process import LONGEST_REST, Copy, Ended, Link, grown
from .runner import no_files
from .sandbox import PATIENCE, Sandbox
from .tracer import Trace, Tracer

_MOST_ASKED = 4096
_MOST_REMEMBERED = 1 << 18


class Lookup:
    """A copy has the dataset as it was at the fork, so it is replaced when the dataset may have changed."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._copy: Copy | None = None
        self._version: object = None
        self._known: dict[Any, list[bytes]] = {}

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
            self._copy = Copy(self._serve)
            self._known.update(zip(asked, self._ask(asked)))
        return [self._known[index] for index in indices]

    def _ask(self, indices: list[Any]) -> list[list[bytes]]:
        # If it is interrupted, the answer must not be taken for the next question's.
        copy, self._copy = self._copy, None
        assert copy
        copy.send(plain(indices))
        while not (messages := copy.receive(PATIENCE)):
            pass
        self._copy = copy
        _, files, record_of(self._dataset).plan.methods, nothing = messages[0]
        if nothing:
            raise Ended(*nothing)
        return list(files)

    def _serve(self, sandbox: Sandbox, link: Link) -> None:
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        methods = record_of(self._dataset).plan.methods
        tracer = Tracer(sandbox, loaders.fetcher_of(self._dataset), methods, in_threads=False)

        def trace(index: Any) -> Trace:
            found = tracer.trace(index)
            return tracer.probe(index) if found.kind and found.kind not in methods else found

        has_found = False
        while not sandbox.has_grown():
            sandbox.be_done_within(LONGEST_REST + PATIENCE)
            if not (questions := link.receive(LONGEST_REST)):
                return
            traces = [trace(index) for index in questions[0]]
            has_found = has_found or any(each.files for each in traces)
            nothing = None if has_found else no_files(traces)
            link.send(
                (
                    "files",
                    [each.files for each in traces],
                    methods,
                    nothing and (nothing.problem, nothing.kind),
                )
            )
        raise grown()


def _fingerprint(value: Any, samples: int, depth: int = 4) -> object:
    """It changes if a list of the samples is reordered or replaced, also in a dataset that is wrapped."""
    if isinstance(value, (list, tuple)) or getattr(type(value), "ndim", None) is not None:
        with contextlib.suppress(Exception):
            rows, count = getattr(value, "iloc", value), len(value)
            if count < min(samples, 64):
                return [
                    _fingerprint(each, samples, depth - 1) for each in value if depth and _is_dataset(each)
                ]
            places = {count * step // 8 for step in range(8)}
            if isinstance(value, (list, tuple)):
                return id(value), count, [id(rows[place]) for place in places]
            return (
                id(value),
                count,
                [repr(rows[place].tolist()) for place in places] if value.ndim == 1 else [],
            )
        return id(value)
    if depth and _is_dataset(value):
        parts = getattr(value, "__dict__", {}).values()
        return id(value), [_fingerprint(part, samples, depth - 1) for part in parts]
    return None


def _is_dataset(value: Any) -> bool:
    return hasattr(type(value), "__getitem__") and hasattr(value, "__dict__")
