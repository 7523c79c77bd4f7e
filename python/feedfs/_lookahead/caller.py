"""Calls the dataset for one sample, notes what it opens, and stops it once it has shown enough."""

from __future__ import annotations

import contextlib
import errno
import math
import os
import signal
import stat
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from .._mounts import feedfs_devices
from . import traps
from .attempts import Attempt
from .follower import Follower
from .mappings import Mappings
from .open_files import File
from .reads import Reads
from .sandbox import Sandbox
from .sites import Run
from .traps import INTERRUPT

READ_TIMEOUT = 120
LARGEST_WHOLE = 4 << 20  # The mount fetches no more at a touch.
_MOST_PARTS = 32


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


class Caller:
    def __init__(self, sandbox: Sandbox, fetch: Callable[[Any], object], *, in_threads: bool) -> None:
        self.whole_up_to: dict[int, float] = {}  # By the place of the open: larger files are followed.
        self.follower: Follower | None = None
        self.mappings: Mappings | None = None
        self._sandbox = sandbox
        self._fetch = fetch
        self._in_threads = in_threads  # Then a late thread's open may be taken for the next sample's.
        self._devices = feedfs_devices()
        self._thread = threading.get_ident()
        self._largest_probed = 128 << 10
        self._call: _Call | None = None
        signal.signal(INTERRUPT, self._on_interrupt)
        sandbox.opens.redirect = self._on_open

    def follow_ranges(self, follower: Follower, meanwhile: Callable[[float, bool], None]) -> None:
        """`meanwhile` may trace other samples while one waits in a fault. It is called as Mappings says."""

        def park(until: float, is_last: bool) -> None:
            call = self._call
            if not call or not follower.in_main_thread():
                return
            self._switch_to(None)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [INTERRUPT])
            meanwhile(until, is_last)
            signal.pthread_sigmask(signal.SIG_BLOCK, [INTERRUPT])
            self._sandbox.be_done_within(READ_TIMEOUT)
            self._switch_to(call)

        self.follower = follower
        Reads(follower, self._stop)
        self.mappings = Mappings(follower, park, self._stop)

    def run(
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
        if self.follower:
            self._switch_to(None)
            was_stopped = call.stops > 0
            needs_another = self.follower.conclude(
                attempt, not (raised or was_stopped), raised and not was_stopped
            )
            trace.has_missed = attempt.has_missed if attempt.is_probe else needs_another
            trace.complete &= not needs_another
            trace.goes_on = 0 < attempt.first_open < max([0, *(run.latest for run in attempt.reading.runs)])
            trace.whole_reads = [(call.places[file], file.size, used) for file, used in attempt.whole.items()]
        return trace

    def _switch_to(self, call: _Call | None) -> None:
        self._call = None
        if self.follower and self.mappings:
            self.mappings.close_all()
            self.follower.attempt = call.attempt if call else None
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
            elif (size := min(status.st_size, LARGEST_WHOLE)) > 4 * self._largest_probed:
                trace.doubtful_bytes += size
        call.attempt.note_open()
        if call.stops or not (chosen := call.choose(trace, path)):
            raise self._stop()
        if self.follower and chosen == path:
            file = self.follower.files.of_path(path, status)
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
        if not self._call.stops and self.mappings:
            self._call.attempt.note_return_from_c()
            if not self._call.attempt.must_stop:
                return self.mappings.close_zeros()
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

        while frame and frame.f_code is not Caller.run.__code__:
            frame.f_trace, frame = on_event, frame.f_back
        trace_again()
        # An exception ends the tracing, and this is called as it leaves each frame.
        sys.setprofile(trace_again)
