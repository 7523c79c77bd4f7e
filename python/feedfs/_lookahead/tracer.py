"""Finds the files that a dataset opens for a sample, while decoding as little as it can.

The dataset is called, and stopped by an exception at its first open in a mount. Now and then a probe lets it
run to its end, which shows how many files such a sample has. The others are then found in the cheapest way
that gives the probe's result: by renaming the first; by handing the dataset a tiny image for each file
but the last; or by calling it again once the earlier files have arrived.
"""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import stat
import struct
import sys
import threading
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from types import FrameType
from typing import Any, NamedTuple

from .._mounts import feedfs_devices
from . import renaming
from .opens import INTERRUPT, Opens
from .renaming import Renaming
from .sandbox import TIMEOUT, Sandbox

_READ_TIMEOUT = 120
_MOST_KINDS = 256
_MOST_PARTS = 32


class Method(NamedTuple):
    """How to find the files of one kind of sample. Kinds are told apart by the calls that open the first."""

    files: int
    renamings: list[Renaming]  # One for each further file, or none.
    takes_stand_in: bool
    learnt_from: tuple[str, bytes] = ("", b"")  # The sample's index, as text, and its first file.


@dataclass
class Trace:
    files: list[bytes] = field(default_factory=list)
    kind: int = 0  # Unless it opened a file.
    complete: bool = True  # If not, it is to be traced again, or probed if its kind has no method.
    opened_others: bool = False  # Files that are on no mount.
    failure: str = ""


class _Stop(BaseException):
    pass


class Tracer:
    """`methods` holds plain tuples, since the trainer hands them on to later copies."""

    def __init__(
        self, sandbox: Sandbox, fetch: Callable[[Any], object], methods: dict[int, Any], *, in_threads: bool
    ) -> None:
        self.methods = methods
        self._sandbox = sandbox
        self._fetch = fetch
        self._in_threads = in_threads  # Then a late thread's open may be taken for the next sample's.
        self._devices = feedfs_devices()
        self._thread = threading.get_ident()
        self._trace: Trace | None = None
        self._choose: Callable[[Trace, bytes], bytes | None] = _open_all
        self._stops = self._stops_raised = 0
        os.write(sandbox.blank_file, _tiny_png())
        self._stand_in = b"/proc/self/fd/%d" % sandbox.blank_file
        signal.signal(INTERRUPT, self._on_interrupt)
        sandbox.opens.redirect = self._on_open

    def trace(self, index: Any, arrived: Collection[bytes] = ()) -> Trace:
        """It reads none of the sample's files but those that have `arrived`."""

        def choose(trace: Trace, path: bytes) -> bytes | None:
            if trace.kind not in self.methods:
                trace.complete = False
                return None
            return self._follow(Method(*self.methods[trace.kind]), index, arrived, trace, path)

        return self._run(index, choose, _READ_TIMEOUT if arrived else TIMEOUT)

    def is_complete(self, trace: Trace) -> bool:
        """By what has been learnt since."""
        return trace.complete or (
            trace.kind in self.methods and len(trace.files) >= self.methods[trace.kind][0]
        )

    def probe(self, index: Any) -> Trace:
        """Reads and decodes the sample, and learns from that."""
        trace = self._run(index, _open_all, _READ_TIMEOUT)
        again = self._run(index, _open_all, _READ_TIMEOUT) if len(trace.files) > 1 else trace
        if again.files and again.kind != trace.kind:
            # The first call also loaded something for good, such as an index.
            trace, again = again, self._run(index, _open_all, _READ_TIMEOUT)
        # Where the two differ, the rest is chosen at random.
        trace.files = common_files(trace, again) or trace.files[:1]
        if trace.kind and (trace.kind in self.methods or len(self.methods) < _MOST_KINDS):
            self.methods[trace.kind] = tuple(self._find_method(index, trace))
        return trace

    def _find_method(self, index: Any, truth: Trace) -> Method:
        first, *others = truth.files
        if truth.kind in self.methods:
            known = Method(*self.methods[truth.kind])
            if self._try(known, index, truth.files)[: len(truth.files)] == truth.files:
                return known
            count = max(known.files, len(truth.files))
            may_rename, may_stand_in = known.files < count, known.takes_stand_in
        else:
            count, may_rename, may_stand_in = len(truth.files), True, True
        renamings = [each for other in others if (each := renaming.learn(first, other))]
        takes_stand_in = may_stand_in and (
            count == 1 or self._try(Method(count, [], True), index, ()) == truth.files
        )
        renamings = renamings if may_rename and len(renamings) == count - 1 else []
        return Method(count, renamings, takes_stand_in, (repr(index), first))

    def _try(self, method: Method, index: Any, arrived: Collection[bytes]) -> list[bytes]:
        return self._run(index, partial(self._follow, method, index, arrived), _READ_TIMEOUT).files

    def _follow(
        self, method: Method, index: Any, arrived: Collection[bytes], trace: Trace, path: bytes
    ) -> bytes | None:
        # The name of a file that samples share, such as a vocabulary, says nothing of their own.
        is_shared = path == method.learnt_from[1] and repr(index) != method.learnt_from[0]
        if len(trace.files) == 1 and method.renamings and not is_shared:
            others = [renaming.apply(each, path) for each in method.renamings]
            if all(other and os.path.isfile(other) for other in others):
                trace.files += filter(None, others)
        if len(trace.files) >= method.files:
            return None
        if method.takes_stand_in:
            return self._stand_in
        trace.complete = path in arrived
        return path if trace.complete else None

    def _run(self, index: Any, choose: Callable[[Trace, bytes], bytes | None], timeout: int) -> Trace:
        """`choose` returns what to open for a file of a mount, or None to stop."""
        self._sandbox.be_done_within(timeout)
        trace, self._choose = Trace(), choose
        self._stops = self._stops_raised = 0
        try:
            try:
                self._trace = trace
                sample = self._fetch(index)
            finally:
                self._trace = None
            trace.files = trace.files or self._paths_in(sample)
        except MemoryError:
            raise
        except BaseException as error:
            self._trace = None
            trace.failure = "" if trace.files else repr(error)
        if self._stops_raised > 1:
            sys.setprofile(None)
            sys.settrace(None)
        return trace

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

    def _on_open(self, path: bytes, device: int) -> bytes:
        trace, in_main_thread = self._trace, threading.get_ident() == self._thread
        if device not in self._devices:
            if trace and not path.startswith((b"/proc/", b"/sys/")) and not path.endswith((b".py", b".pyc")):
                trace.opened_others = True
            return path
        if trace is None and in_main_thread:
            return path  # The sampler's, or worker_init_fn's.
        if trace is None or not (in_main_thread or self._in_threads):
            raise OSError(errno.EIO, "")
        if not self._stops or not in_main_thread:
            if not trace.files:
                trace.kind = _kind_of(Opens.caller())
            if path not in trace.files:
                trace.files.append(path)
            if not self._stops and (chosen := self._choose(trace, path)):
                return chosen
        self._stops += 1
        if in_main_thread:
            signal.pthread_kill(self._thread, INTERRUPT)
        # At EINTR Python runs signal handlers at once, but a C library would only try again.
        raise OSError(errno.EINTR if self._stops == 1 and in_main_thread else errno.EIO, "")

    def _on_interrupt(self, _number: int, frame: FrameType | None) -> None:
        if self._trace is None or Opens.is_answering(frame):
            return
        self._stops_raised += 1
        if self._stops_raised > 1:
            self._insist(frame)
        raise _Stop

    def _insist(self, frame: FrameType | None) -> None:
        """The dataset has caught the exception and tried again, so each line that it comes to now raises."""

        def on_event(_frame: FrameType, event: str, _argument: Any) -> Any:
            if event == "line" and self._trace is not None:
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


def _kind_of(frame: FrameType | None) -> int:
    calls = []
    while frame and (code := frame.f_code) is not Tracer._run.__code__:
        calls.append((code.co_name, frame.f_lineno))
        frame = frame.f_back
    return hash(tuple(calls))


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
