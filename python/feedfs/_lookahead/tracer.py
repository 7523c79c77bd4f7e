"""Finds the files that a dataset opens for a sample, while decoding as little as it can.

The dataset is called, and stopped by an exception at its first open in a mount. Now and then a probe lets it
run to its end, which shows how many files such a sample has. The others are then found in the cheapest way
that gives the probe's result: by renaming the first; by handing the dataset a tiny image for each file
but the last; or by calling it again once the earlier files have arrived.

A file of which the probe reads little is opened from then on, and the follower sees to its ranges.
"""

from __future__ import annotations

import contextlib
import errno
import math
import os
import signal
import stat
import struct
import sys
import threading
import time
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from types import FrameType
from typing import Any, NamedTuple

from .._mounts import feedfs_devices
from . import renaming, traps
from .follower import Attempt, Follower, Reading
from .mappings import Mappings
from .open_files import File
from .process import Ended
from .reads import Reads
from .renaming import Renaming
from .sandbox import TIMEOUT, Sandbox
from .sites import Run, covers, worth_a_trial
from .traps import INTERRUPT

_READ_TIMEOUT = 120
_MOST_KINDS = 256
_MOST_PARTS = 32
# Following a file costs as much as downloading so many bytes: for its requests, and for each second of work.
_COST_OF_FOLLOWING, _BYTES_PER_SECOND = 256 << 10, 100 << 20
_LARGEST_WHOLE = 4 << 20  # The mount fetches no more at a touch.
_PROBES_WHEN_RANDOM = 3
_MEMORY_FOR_TRIAL = 128 << 20


class Method(NamedTuple):
    """How to find the files of one kind of sample. Kinds are told apart by the calls that open the first."""

    files: int
    renamings: list[Renaming]  # One for each further file, or none.
    takes_stand_in: bool
    learnt_from: tuple[str, bytes] = ("", b"")  # The sample's index, as text, and its first file.
    goes_on: bool = False  # After those, it reads ranges of others.


@dataclass
class Trace:
    files: list[bytes] = field(default_factory=list)
    kind: int = 0  # Unless it opened a file.
    complete: bool = True  # If not, it is to be traced again, or probed if its kind has no method.
    opened_others: bool = False  # Files that are on no mount.
    failure: str = ""
    doubtful_bytes: int = 0  # Of files that are far larger than any probed, and may be read only in part.
    has_missed: bool = False  # It needs ranges that have yet to arrive.
    whole_reads: list[tuple[int, int, int]] = field(default_factory=list)  # Each open's place, size and use.
    runs: list[Run] = field(default_factory=list)
    goes_on: bool = False


@dataclass
class _Call:
    """Of the dataset."""

    trace: Trace
    choose: Callable[[Trace, bytes], bytes | None]
    attempt: Attempt
    places: dict[File, int] = field(default_factory=dict)  # Of the opens of whole files.
    stops: int = 0
    stops_raised: int = 0


class _Stop(BaseException):
    pass


class Tracer:
    """`methods` holds plain tuples, since the trainer hands them on to later copies."""

    def __init__(
        self, sandbox: Sandbox, fetch: Callable[[Any], object], methods: dict[int, Any], *, in_threads: bool
    ) -> None:
        self.methods = methods
        self.whole_up_to: dict[int, float] = {}  # By the place of the open: larger files are followed.
        self._sandbox = sandbox
        self._fetch = fetch
        self._in_threads = in_threads  # Then a late thread's open may be taken for the next sample's.
        self._devices = feedfs_devices()
        self._thread = threading.get_ident()
        self._largest_probed = _COST_OF_FOLLOWING // 2
        self._call: _Call | None = None
        self._follower: Follower | None = None
        self._mappings: Mappings | None = None
        os.write(sandbox.blank_file, _tiny_png())
        self._stand_in = b"/proc/self/fd/%d" % sandbox.blank_file
        signal.signal(INTERRUPT, self._on_interrupt)
        sandbox.opens.redirect = self._on_open

    def follow_ranges(self, follower: Follower, meanwhile: Callable[[float, bool], None]) -> None:
        """`meanwhile` may trace other samples while this one waits in a fault, until the time that it is given."""

        def park(until: float, is_last: bool) -> None:
            call = self._call
            if not call or not follower.in_main_thread():
                return
            self._switch_to(None)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [INTERRUPT])
            meanwhile(until, is_last)
            signal.pthread_sigmask(signal.SIG_BLOCK, [INTERRUPT])
            self._sandbox.be_done_within(_READ_TIMEOUT)
            self._switch_to(call)

        self._follower = follower
        Reads(follower, self._stop)
        self._mappings = Mappings(follower, park, self._stop)

    def trace(self, index: Any, arrived: Collection[bytes] = (), reading: Reading | None = None) -> Trace:
        """It reads none of the sample's files but those that have `arrived`."""

        def choose(trace: Trace, path: bytes) -> bytes | None:
            if trace.kind not in self.methods:
                trace.complete = False
                return None
            return self._follow(Method(*self.methods[trace.kind]), index, arrived, trace, path)

        may_read = arrived or (self._follower and self._follower.is_active)
        return self._run(index, choose, _READ_TIMEOUT if may_read else TIMEOUT, Attempt(reading or Reading()))

    def is_complete(self, trace: Trace) -> bool:
        """By what has been learnt since."""
        if trace.complete or trace.has_missed or trace.kind not in self.methods:
            return trace.complete
        method = Method(*self.methods[trace.kind])
        return len(trace.files) >= method.files and not method.goes_on

    def probe(self, index: Any, reading: Reading | None = None) -> Trace:
        """Reads and decodes the sample, and learns from that."""
        reading = reading or Reading()
        if self._mappings:
            self._mappings.close_pages_of(reading.runs)
        trace = self._read_all(index, reading)
        if self._follower and any(map(_is_cheaper_to_follow, trace.whole_reads)):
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
        return self._run(index, _open_all, _READ_TIMEOUT, Attempt(reading, is_probe=True))

    def _try_zeros(self, index: Any, truth: Trace) -> None:
        for site in worth_a_trial(truth.runs):
            attempt = Attempt(Reading(), is_probe=True, trial=site, truth=truth.runs)
            # Zeros in an index can make for any length.
            with self._sandbox.allocating_at_most(_MEMORY_FOR_TRIAL):
                trial = self._run(index, _open_all, _READ_TIMEOUT, attempt)
            site.note_trial(not attempt.zeros_misled and covers(trial.runs, truth.runs) and trial.files == truth.files)

    def _choose_files_to_follow(self, index: Any, reading: Reading, first: Trace) -> Trace:
        began = time.process_time()  # The first call may have had things to load.
        second = self._read_all(index, reading)
        work, chosen = time.process_time() - began, False
        for place, size, used in filter(_is_cheaper_to_follow, first.whole_reads):
            if self.whole_up_to.get(place) != math.inf and len(self.whole_up_to) < _MOST_KINDS:
                self.whole_up_to[place] = min(_LARGEST_WHOLE, _COST_OF_FOLLOWING + 2 * used + work * _BYTES_PER_SECOND)
                chosen |= size > self.whole_up_to[place]
        return self._read_all(index, reading) if chosen else second

    def _check_chance(self, index: Any, reading: Reading) -> Trace:
        """A sample that has just been read misses again only if the dataset reads elsewhere each time."""
        for _ in range(_PROBES_WHEN_RANDOM):
            if not (trace := self._read_all(index, reading)).has_missed:
                return trace
        if all(size == math.inf for size in self.whole_up_to.values()):
            raise Ended("the dataset chooses the parts of its files at random; let the sampler choose them", "lasting")
        self.whole_up_to.update(dict.fromkeys(self.whole_up_to, math.inf))
        return self._check_chance(index, reading)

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
        return self._run(index, choose, _READ_TIMEOUT, Attempt(Reading(), is_probe=True))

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

    def _run(
        self, index: Any, choose: Callable[[Trace, bytes], bytes | None], timeout: int, attempt: Attempt
    ) -> Trace:
        """`choose` returns what to open for a file of a mount, or None to stop."""
        self._sandbox.be_done_within(timeout)
        trace = Trace(runs=attempt.reading.runs)
        call, raised = _Call(trace, choose, attempt), False
        try:
            try:
                attempt.stack = traps.stack_pointer()
                self._switch_to(call)
                sample = traps.call_dataset(self._fetch, index)
            finally:
                self._call = None
            trace.files = trace.files or self._paths_in(sample)
        except BaseException as error:
            self._call, raised = None, True
            if isinstance(error, MemoryError) and not (attempt.trial or attempt.zeroed or call.stops):
                raise
            trace.failure = "" if trace.files or attempt.reading.runs else repr(error)
        if call.stops_raised > 1:
            sys.setprofile(None)
            sys.settrace(None)
        if self._follower:
            self._switch_to(None)
            was_stopped = call.stops > 0
            needs_another = self._follower.conclude(attempt, not (raised or was_stopped), raised and not was_stopped)
            trace.has_missed = attempt.has_missed if attempt.is_probe else needs_another
            trace.complete &= not needs_another
            trace.goes_on = 0 < attempt.first_open < max([0, *(run.latest for run in attempt.reading.runs)])
            trace.whole_reads = [(call.places[file], file.size, used) for file, used in attempt.whole.items()]
        return trace

    def _switch_to(self, call: _Call | None) -> None:
        self._call = None
        if self._follower and self._mappings:
            self._mappings.close_all()
            self._follower.attempt = call.attempt if call else None
        self._call = call

    def _paths_in(self, sample: object, depth: int = 3) -> list[bytes]:
        """Some datasets leave the reading to the training loop."""
        if isinstance(sample, (str, os.PathLike)):
            with contextlib.suppress(OSError, ValueError):
                file = os.stat(sample)
                return [os.fsencode(sample)] * (file.st_dev in self._devices and stat.S_ISREG(file.st_mode))
        parts = [*sample.values()] if isinstance(sample, dict) else sample
        if not depth or not isinstance(parts, (list, tuple)):
            return []
        return [path for part in parts[:_MOST_PARTS] for path in self._paths_in(part, depth - 1)]

    def _on_open(self, path: bytes, status: os.stat_result) -> bytes:
        call, in_main_thread = self._call, threading.get_ident() == self._thread
        if status.st_dev not in self._devices:
            if call and not path.startswith((b"/proc/", b"/sys/")) and not path.endswith((b".py", b".pyc")):
                call.trace.opened_others = True
            return path
        if call is None and in_main_thread:
            return path  # The sampler's, or worker_init_fn's.
        if call is None or not (in_main_thread or self._in_threads):
            raise OSError(errno.EIO, "")
        if call.stops and in_main_thread:
            raise self._stop()
        trace, place = call.trace, traps.place()
        if status.st_size > self.whole_up_to.get(place, math.inf):
            return path
        trace.kind = trace.kind or place
        if path not in trace.files:
            trace.files.append(path)
            if call.attempt.is_probe:
                self._largest_probed = max(self._largest_probed, status.st_size)
            elif (size := min(status.st_size, _LARGEST_WHOLE)) > 4 * self._largest_probed:
                trace.doubtful_bytes += size
        call.attempt.note_open()
        if call.stops or not (chosen := call.choose(trace, path)):
            raise self._stop()
        if self._follower and chosen == path:
            file = self._follower.files.of_path(path, status)
            call.places[file], call.attempt.whole[file] = place, call.attempt.whole.get(file, 0)
        return chosen

    def _stop(self) -> OSError:
        """Returns the error for the call that was trapped."""
        call, in_main_thread = self._call, threading.get_ident() == self._thread
        if call:
            call.stops += 1
        if in_main_thread:
            traps.interrupt()
        # At EINTR Python runs signal handlers at once, but a C library would only try again.
        return OSError(errno.EINTR if call and call.stops == 1 and in_main_thread else errno.EIO, "")

    def _on_interrupt(self, _number: int, frame: FrameType | None) -> None:
        if self._call is None:
            return
        if traps.is_answering(frame):
            return traps.interrupt()
        if not self._call.stops and self._mappings:
            self._call.attempt.note_return_from_c()
            if not self._call.attempt.must_stop:
                return self._mappings.close_zeros()
            self._call.stops += 1
        self._call.stops_raised += 1
        if self._call.stops_raised > 1:
            self._insist(frame)
        raise _Stop

    def _insist(self, frame: FrameType | None) -> None:
        """The dataset has caught the exception and tried again, so each line that it comes to now raises."""

        def on_event(_frame: FrameType, event: str, _argument: Any) -> Any:
            if event == "line" and self._call is not None:
                raise _Stop
            return on_event

        def trace_again(*_: Any) -> None:
            sys.settrace(lambda *_: None)

        while frame and frame.f_code is not Tracer._run.__code__:
            frame.f_trace, frame = on_event, frame.f_back
        trace_again()
        # An exception ends the tracing, and this is called as it leaves each frame.
        sys.setprofile(trace_again)


def common_files(first: Trace, second: Trace) -> list[bytes]:
    """Of two traces of a sample. The second has none if the dataset has kept the sample in memory."""
    agreeing = takewhile(lambda pair: pair[0] == pair[1], zip(first.files, second.files or first.files))
    return [path for path, _ in agreeing]


def _open_all(_trace: Trace, path: bytes) -> bytes:
    return path


def _is_cheaper_to_follow(whole_read: tuple[int, int, int]) -> bool:
    _, size, used = whole_read
    return size > min(_COST_OF_FOLLOWING + 2 * used, max(_LARGEST_WHOLE, 2 * used))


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
