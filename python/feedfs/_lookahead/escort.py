"""The trainer's side of the lookahead: it keeps a copy running for one pass, within a budget."""

from __future__ import annotations

import _thread
import math
import random
import threading
import time
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._mounts import Channel, HintWarning, StrPath, feedfs_devices, tell_of_end
from .draws import plain
from .process import Copy, Ended, Link, is_own
from .runner import Runner, Source
from .samples import Plan
from .sandbox import Sandbox

_LONGEST_WAIT = 1  # In seconds, for a copy's first report.
_LONG_SERVICE = 30  # A copy that lasts so many seconds makes up for those that failed.
_SHARE_OF_TIME, _MOST_SAVED = 0.03, 2


@dataclass
class Record:
    """What is known of one dataset. It outlasts the loaders, which frameworks make anew."""

    plan: Plan = field(default_factory=lambda: Plan({}))
    is_announced: bool = False
    paths: Callable[[Any], list[StrPath]] | None = None
    failures: int = 0  # In a row.
    not_before: float = 0
    trees: set[bytes] = field(default_factory=set)  # Those that its files have been found in.
    told: set[str] = field(default_factory=set)


_records: dict[int, Record] = {}


def record_of(dataset: object, holder: object) -> Record:
    """A list has no weak reference, so its record lasts as long as the `holder` of it does."""
    key = id(dataset)
    if key not in _records:
        watched = dataset if type(dataset).__weakrefoffset__ else holder
        weakref.finalize(watched, _records.pop, key, None)
        _records[key] = Record()
    return _records[key]


class _Budget:
    """Of the trainer's time, for scripts that begin a new pass at almost every step."""

    def __init__(self) -> None:
        self._seconds, self._time = float(_MOST_SAVED), time.monotonic()

    def left(self) -> float:
        now = time.monotonic()
        self._seconds = min(_MOST_SAVED, self._seconds + _SHARE_OF_TIME * (now - self._time))
        self._time = now
        return self._seconds

    def spend(self, seconds: float) -> None:
        self._seconds = self.left() - seconds


_budget = _Budget()


class Escort:
    """It holds nothing of the loader's, and its copy ends with it."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._copy: Copy | None = None
        self._channel: Channel | None = None
        self._began = 0.0
        self._not_before = 0.0

    def note_draw(self, batch: Any, describe: Callable[[], Source]) -> None:
        """To be called at once, while the sampler is in the state that follows `batch`."""
        try:
            if self._copy and self._copy.is_ours():
                try:
                    self._hear(self._copy.receive())
                    self._copy.send(plain(batch))
                    return
                except Ended as ended:
                    self._note_end(ended)
            if time.monotonic() >= max(self._not_before, self._record.not_before):
                self._start(batch, describe)
        except Ended as ended:
            self._note_end(ended)
        except Exception as error:
            if isinstance(error, HintWarning) or not is_own(error):
                raise
            self._note_end(Ended(f"it failed in the trainer with {error!r}", "lasting"))
        if self._record.paths and self._record.failures and not self._copy:
            self._announce(self._record.paths, describe().indices_in(batch))

    def _announce(self, paths_of: Callable[[Any], list[StrPath]], indices: list[Any]) -> None:
        """With no copy, given paths are still of use: workers read a batch some time after it is drawn."""
        self._channel = self._channel or Channel()
        try:
            paths = [path for index in indices for path in paths_of(index)]
        except Exception as error:
            return self._channel.warn(f"finding a sample's path raised {error!r}; check paths=")
        self._channel.send(paths)

    def _start(self, batch: Any, describe: Callable[[], Source]) -> None:
        if not (self._record.is_announced or _budget.left() > 0) or not feedfs_devices():
            self._not_before = time.monotonic() + 1
            return
        source, plan, state = describe(), self._record.plan, random.getstate()
        source.paths = self._record.paths

        def work(sandbox: Sandbox, link: Link) -> None:
            random.setstate(state)  # Python seeds it anew in a child.
            Runner(source, batch, plan, sandbox, link).run()

        self._began = time.monotonic()
        try:
            self._copy = Copy(work)
            deadline = time.monotonic() + _LONGEST_WAIT
            while (left := deadline - time.monotonic()) > 0 and not self._hear(self._copy.receive(left)):
                pass
        finally:
            _budget.spend(time.monotonic() - self._began)

    def _hear(self, messages: list[Any]) -> bool:
        """Returns whether the copy has said that it is ready."""
        for name, *values in messages:
            if name == "methods":
                self._record.plan.methods, self._record.plan.whole_up_to = values
            elif name == "trees":
                self._record.trees = self._record.trees | values[0]
            elif name == "warning":
                self._warn(values[0])
        return ("ready",) in messages

    def _note_end(self, ended: Ended) -> None:
        copy, self._copy = self._copy, None
        if copy:
            copy.end()
        record, now = self._record, time.monotonic()
        if not ended.problem or now - self._began > _LONG_SERVICE:
            record.failures = 0
        if not ended.problem:
            self._not_before = 0 if ended.kind == "rested" else math.inf
            return
        record.failures += 1
        if ended.kind == "lasting":
            record.not_before = math.inf
        elif ended.kind == "diverged" and record.plan.predicts:
            record.plan.predicts = record.failures < 2
        elif ended.kind == "crashed" and record.plan.probes and record.failures == 1:
            record.plan.probes = False  # What comes after the open is the likeliest cause.
        else:
            record.not_before = now + 4**record.failures
        if ended.problem not in record.told and len(record.told) < 16:
            record.told.add(ended.problem)
            _tell_briefly(record.trees, ended.problem)
            if ended.kind not in ("elsewhere", "diverged"):
                self._warn(
                    ended.problem + ("" if record.paths else "; give paths=, with the path of each sample")
                )

    def _warn(self, problem: str) -> None:
        if self._record.is_announced:
            warnings.warn(f"feedfs was not told all of the order: {problem}", HintWarning, stacklevel=2)


def _tell_briefly(trees: set[bytes], problem: str) -> None:
    """A mount that hangs must not hold up a trainer that does not read from it."""
    told = threading.Event()

    def tell() -> None:
        tell_of_end(trees, problem)
        told.set()

    try:
        _thread.start_new_thread(tell, ())
    except RuntimeError:
        return  # No thread could be had.
    told.wait(0.5)
