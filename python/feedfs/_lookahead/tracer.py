"""Finds the files that a dataset opens for a sample, while decoding as little as it can.

The dataset is called, and stopped by an exception at its first open in a mount. Now and then a probe lets it
run to its end, which shows how many files such a sample has. The others are then found in the cheapest way
that gives the probe's result: by renaming the first; by handing the dataset a tiny image for each file
but the last; or by calling it again once the earlier files have arrived.

A file of which the probe reads little is opened from then on, and the follower sees to its ranges.
"""

from __future__ import annotations

import math
import os
import struct
import time
import zlib
from collections.abc import Callable, Collection
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from . import renaming
from .attempts import Attempt, Reading
from .caller import LARGEST_WHOLE, READ_TIMEOUT, Caller, Trace
from .process import Ended
from .renaming import Renaming
from .sandbox import TIMEOUT, Sandbox
from .sites import Run, covers, worth_a_trial

_MOST_KINDS = 256
# Following a file costs as much as downloading so many bytes: for its requests, and for each second of work.
_COST_OF_FOLLOWING, _BYTES_PER_SECOND = 256 << 10, 100 << 20
_PROBES_WHEN_RANDOM = 3
_MEMORY_FOR_TRIAL = 128 << 20


class Method(NamedTuple):
    """How to find the files of one kind of sample. Kinds are told apart by the calls that open the first."""

    files: int
    renamings: list[Renaming]  # One for each further file, or none.
    takes_stand_in: bool
    learnt_from: tuple[str, bytes] = ("", b"")  # The sample's index, as text, and its first file.
    goes_on: bool = False  # After those, it reads ranges of others.


class Tracer:
    """`methods` holds plain tuples, since the trainer hands them on to later copies."""

    def __init__(
        self, sandbox: Sandbox, fetch: Callable[[Any], object], methods: dict[int, Any], *, in_threads: bool
    ) -> None:
        self.methods = methods
        self.caller = Caller(sandbox, fetch, in_threads=in_threads)
        self._sandbox = sandbox
        os.write(sandbox.blank_file, _tiny_png())
        self._stand_in = b"/proc/self/fd/%d" % sandbox.blank_file

    def trace(self, index: Any, arrived: Collection[bytes] = (), reading: Reading | None = None) -> Trace:
        """It reads none of the sample's files but those that have `arrived`."""

        def choose(trace: Trace, path: bytes) -> bytes | None:
            if trace.kind not in self.methods:
                trace.complete = False
                return None
            return self._follow(Method(*self.methods[trace.kind]), index, arrived, trace, path)

        may_read = arrived or (self.caller.follower and self.caller.follower.is_active)
        return self.caller.run(
            index, choose, READ_TIMEOUT if may_read else TIMEOUT, Attempt(reading or Reading())
        )

    def is_complete(self, trace: Trace) -> bool:
        """By what has been learnt since."""
        if trace.complete or trace.has_missed or trace.kind not in self.methods:
            return trace.complete
        method = Method(*self.methods[trace.kind])
        return len(trace.files) >= method.files and not method.goes_on

    def probe(self, index: Any, reading: Reading | None = None) -> Trace:
        """Reads and decodes the sample, and learns from that."""
        reading = reading or Reading()
        if self.caller.mappings:
            self.caller.mappings.close_pages_of(reading.runs)
        trace = self._read_all(index, reading)
        if self.caller.follower and any(map(_is_cheaper_to_follow, trace.whole_reads)):
            trace = self._choose_files_to_follow(index, reading, trace)
        if trace.has_missed:
            trace = self._check_chance(index, reading)
        self._try_zeros(index, trace)
        again = self._read_all(index, reading) if len(trace.files) > 1 else trace
        if again.files and again.kind != trace.kind:
            # The first call also loaded something for good, such as an index.
            trace, again = again, self._read_all(index, reading)
        # Where the two differ, the rest is chosen at random.
        trace.files = common_files(trace, again) or trace.files[:1]
        if trace.kind and (trace.kind in self.methods or len(self.methods) < _MOST_KINDS):
            self.methods[trace.kind] = tuple(self._find_method(index, trace))
        return trace

    def _read_all(self, index: Any, earlier: Reading) -> Trace:
        reading = Reading(earlier.batch, requested=earlier.requested)
        return self.caller.run(index, _open_all, READ_TIMEOUT, Attempt(reading, is_probe=True))

    def _try_zeros(self, index: Any, truth: Trace) -> None:
        for site in worth_a_trial(truth.runs):
            attempt = Attempt(Reading(), is_probe=True, trial=site, truth=truth.runs)
            # Zeros in an index can make for any length.
            with self._sandbox.allocating_at_most(_MEMORY_FOR_TRIAL):
                trial = self.caller.run(index, _open_all, READ_TIMEOUT, attempt)
            site.note_trial(
                not attempt.zeros_misled and covers(trial.runs, truth.runs) and trial.files == truth.files
            )

    def _choose_files_to_follow(self, index: Any, reading: Reading, first: Trace) -> Trace:
        began = time.process_time()  # The first call may have had things to load.
        second = self._read_all(index, reading)
        work, chosen = time.process_time() - began, False
        for place, size, used in filter(_is_cheaper_to_follow, first.whole_reads):
            if self.caller.whole_up_to.get(place) != math.inf and len(self.caller.whole_up_to) < _MOST_KINDS:
                self.caller.whole_up_to[place] = min(
                    LARGEST_WHOLE, _COST_OF_FOLLOWING + 2 * used + work * _BYTES_PER_SECOND
                )
                chosen |= size > self.caller.whole_up_to[place]
        return self._read_all(index, reading) if chosen else second

    def _check_chance(self, index: Any, reading: Reading) -> Trace:
        """A sample that has just been read misses again only if the dataset reads elsewhere each time."""
        traces = []
        for _ in range(_PROBES_WHEN_RANDOM):
            traces.append(trace := self._read_all(index, reading))
            if not trace.has_missed:
                return trace
        whole_up_to = self.caller.whole_up_to
        if any(size < math.inf for size in whole_up_to.values()):
            whole_up_to.update(dict.fromkeys(whole_up_to, math.inf))
            return self._check_chance(index, reading)
        steady = [
            *takewhile(
                lambda run: any(each.holds(run.file, run.begin) for each in traces[0].runs), trace.runs
            )
        ]
        chosen = trace.runs[len(steady) :]
        # As with mixup, or noise that is added: what comes before is still worth foreseeing.
        if chosen and (trace.goes_on or 3 * _size_of(steady) > _size_of(trace.runs)):
            chosen[0].site.is_random = True
            return self._read_all(index, reading)
        raise Ended(
            "the dataset chooses the parts of its files at random; let the sampler choose them", "lasting"
        )

    def _find_method(self, index: Any, truth: Trace) -> Method:
        first, *others = truth.files
        if truth.kind in self.methods:
            known = Method(*self.methods[truth.kind])
            found = self._try(known, index, truth.files).files
            if found[: len(truth.files)] == truth.files and known.goes_on >= truth.goes_on:
                return known
            count = max(known.files, len(truth.files))
            may_rename, may_stand_in = known.files < count, known.takes_stand_in
        else:
            count, may_rename, may_stand_in = len(truth.files), True, True
        renamings = [each for other in others if (each := renaming.learn(first, other))]
        takes_stand_in = may_stand_in
        if may_stand_in and (count > 1 or truth.goes_on):
            tried = self._try(Method(count, [], True, goes_on=truth.goes_on), index, ())
            takes_stand_in = tried.files == truth.files and tried.goes_on >= truth.goes_on
        renamings = renamings if may_rename and len(renamings) == count - 1 else []
        return Method(count, renamings, takes_stand_in, (repr(index), first), truth.goes_on)

    def _try(self, method: Method, index: Any, arrived: Collection[bytes]) -> Trace:
        choose = partial(self._follow, method, index, arrived)
        return self.caller.run(index, choose, READ_TIMEOUT, Attempt(Reading(), is_probe=True))

    def _follow(
        self, method: Method, index: Any, arrived: Collection[bytes], trace: Trace, path: bytes
    ) -> bytes | None:
        # The name of a file that samples share, such as a vocabulary, says nothing of their own.
        is_shared = path == method.learnt_from[1] and repr(index) != method.learnt_from[0]
        if len(trace.files) == 1 and method.renamings and not is_shared:
            others = [renaming.apply(each, path) for each in method.renamings]
            if all(other and os.path.isfile(other) for other in others):
                trace.files += filter(None, others)
        if len(trace.files) >= method.files and not method.goes_on:
            return None
        if method.takes_stand_in:
            return self._stand_in
        trace.complete = path in arrived
        return path if trace.complete else None


def common_files(first: Trace, second: Trace) -> list[bytes]:
    """Of two traces of a sample. The second has none if the dataset has kept the sample in memory."""
    agreeing = takewhile(lambda pair: pair[0] == pair[1], zip(first.files, second.files or first.files))
    return [path for path, _ in agreeing]


def _size_of(runs: list[Run]) -> int:
    return sum(run.end - run.begin for run in runs)


def _open_all(_trace: Trace, path: bytes) -> bytes:
    return path


def _is_cheaper_to_follow(whole_read: tuple[int, int, int]) -> bool:
    _, size, used = whole_read
    return size > min(_COST_OF_FOLLOWING + 2 * used, max(LARGEST_WHOLE, 2 * used))


def _tiny_png() -> bytes:
    side = 32
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes(side * (1 + 3 * side))),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
