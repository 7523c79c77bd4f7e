"""A copy's work: it draws the sampler ahead of the trainer, and reports the files of each batch."""

from __future__ import annotations

import math
import os
import random
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .._mounts import StrPath
from .draws import plain, snapshot
from .process import LONGEST_REST, Ended, Link, grown
from .reporter import Reporter
from .sandbox import TIMEOUT, Sandbox
from .tracer import Trace, Tracer

_LEAST_LEAD = 32  # In samples, beyond those that the trainer has drawn.
_STEP = 64  # The samples of one report.
_FILL_OUTLASTS_DRAWS = 120  # In seconds.
_FRUITLESS_SAMPLES, _FRUITLESS_SECONDS = 256, 3


@dataclass
class Source:
    """What a loader draws from, and how it reads. Only a copy may call any of it."""

    draws: Iterator[Any]
    indices_in: Callable[[Any], list[Any]]
    fetch: Callable[[Any], object]
    workers: int = 0
    queued: int = 0  # The batches that it draws before it needs the first.
    paths: Callable[[Any], list[StrPath]] | None = None  # If there is this, nothing is traced.
    prepare: Callable[[], None] = lambda: None


@dataclass
class Plan:
    """What earlier copies have shown."""

    methods: dict[int, Any]
    predicts: bool = True  # If not, it reports only what the trainer has drawn.
    probes: bool = True


@dataclass
class _Sample:
    index: Any
    batch: int
    trace: Trace
    time: float


class Runner:
    """Batches are numbered from `first`, which the trainer has just drawn."""

    def __init__(self, source: Source, first: Any, plan: Plan, sandbox: Sandbox, link: Link) -> None:
        self._source, self._plan, self._sandbox, self._link = source, plan, sandbox, link
        self._reporter = Reporter(source.workers <= 1, link)
        self._tracer = Tracer(sandbox, source.fetch, plan.methods, in_threads=True)
        self._random_states = _random_states()
        self._batch_size = max(1, len(source.indices_in(first)))

        self._untraced = deque([snapshot(first)])
        self._traced = 0
        self._exhausted = False
        self._predicted: deque[Any] = deque()  # Those that the trainer has yet to draw.
        self._heard: deque[Any] = deque()  # Those that it has drawn first.
        self._drawn = 1
        self._draw_times = deque([time.monotonic()])
        self._lead = max(2, math.ceil(_LEAST_LEAD / self._batch_size))

        self._unfinished: deque[_Sample] = deque()  # To be traced further, or probed.
        self._next_probe = 0.0
        self._last_progress = (0, 0)
        self._fruitless: list[Trace] = []  # The latest samples in a row that had no file.
        self._fruitless_since = time.monotonic()

    def run(self) -> None:
        self._source.prepare()
        # The trainer waits for this, so that its first reads find their downloads under way.
        self._trace_next()
        if self._exhausted and not self._untraced:
            self._check_fruit(at_end=True)
        self._link.send(("ready",))
        while not self._exhausted or self._untraced or self._unfinished or self._due() < self._traced:
            self._listen(0)
            self._check_fruit()
            if self._sandbox.has_grown():
                raise grown()
            if (self._traced < self._due() and self._trace_next()) or self._finish_some():
                continue
            # A worker is given a batch shortly before it reads that, and the trainer draws one as it does.
            self._reporter.page_in(self._drawn - bool(self._source.workers), self._drawn + 1)
            idle = time.monotonic() - self._draw_times[-1]
            filling = self._reporter.outlook.wants_more and idle < _FILL_OUTLASTS_DRAWS
            if not (filling and not self._unfinished and self._trace_next()):
                self._rest()
        self._report([], 0)
        self._check_fruit(at_end=True)

    def _due(self) -> int:
        return max(self._drawn, self._source.queued) + self._lead

    def _done(self) -> int:
        """With room to spare, since workers may finish out of order."""
        return max(0, self._drawn - 2 * self._source.queued - 2)

    def _rest(self) -> None:
        idle = time.monotonic() - self._draw_times[-1]
        if idle > LONGEST_REST:
            raise Ended(kind="rested")
        if self._reporter.outlook.is_filling or self._last_progress != (self._done(), self._due()):
            self._report([], 0)
        if self._plan.predicts:
            time.sleep(0.005)  # Waking for each of many small draws would cost more than the work.
        pressing = self._unfinished or (self._reporter.outlook.is_filling and idle < _FILL_OUTLASTS_DRAWS)
        self._listen(0.02 if pressing else TIMEOUT / 2)

    def _listen(self, seconds: float) -> None:
        self._sandbox.be_done_within(TIMEOUT)
        try:
            batches = self._link.receive(seconds)
        except EOFError:
            raise Ended from None
        if batches:
            (self._heard if self._plan.predicts else self._untraced).extend(batches)
            self._drawn += len(batches)
            now = time.monotonic()
            self._draw_times.extend([now] * len(batches))
            # The lead is the most that the trainer has ever drawn in a second and several round trips.
            while now - self._draw_times[0] > 1 + 8 * self._reporter.outlook.latency:
                self._draw_times.popleft()
            self._lead = max(self._lead, len(self._draw_times) - self._source.queued)
        while self._heard and self._predicted:
            if self._heard.popleft() != self._predicted.popleft():
                raise Ended(
                    "the sampler drew otherwise than in the copy, as one does that adapts to the training or "
                    "shares a random generator with it",
                    "diverged",
                )

    def _draw(self, count: int) -> None:
        # What the dataset draws from the global generators, it draws in a worker's.
        for restore, state in self._random_states:
            restore(state)
        try:
            for _ in range(count):
                batch = next(self._source.draws)  # Lightning's starts again at iter().
                self._predicted.append(plain(batch))
                self._untraced.append(snapshot(batch))
        except StopIteration:
            self._exhausted = True
        except Exception as error:
            raise Ended(f"in the copy, the sampler raised {error!r}", "diverged") from None
        self._random_states = _random_states()

    def _trace_next(self) -> bool:
        """Returns whether there was anything to trace."""
        count = math.ceil(_STEP / self._batch_size)
        if self._plan.predicts and not self._exhausted and len(self._untraced) < count:
            self._draw(count - len(self._untraced))
        count = min(count, len(self._untraced))
        files: list[StrPath] = []
        for _ in range(count):
            batch = self._untraced.popleft()
            # Of a batch that has been read, only the sampler's state matters.
            for index in self._source.indices_in(batch) if self._traced >= self._done() else ():
                files += self._files_of(index)
                if self._traced > self._due() - self._lead // 2:
                    os.sched_yield()  # A worker that wakes on this core need not wait for the whole batch.
                if len(files) >= 2 * _STEP:
                    self._report(files, self._traced)
                    files = []
            self._traced += 1
        if count:
            self._report(files, self._traced - 1)
        return count > 0

    def _files_of(self, index: Any) -> list[StrPath]:
        if self._source.paths:
            try:
                return self._source.paths(index)
            except Exception as error:
                raise Ended(f"finding a sample's path raised {error!r}; check paths=", "lasting") from None
        trace, now = self._tracer.trace(index), time.monotonic()
        if trace.files:
            self._fruitless, self._fruitless_since = [], now
        else:
            self._fruitless.append(trace)
            self._check_fruit()
        if trace.kind and self._plan.probes and (not trace.complete or now > self._next_probe):
            self._next_probe = math.inf if trace.complete else self._next_probe
            self._unfinished.append(_Sample(index, self._traced, trace, now))
        return [*trace.files]

    def _finish_some(self) -> bool:
        """Goes on with samples whose files have had time to arrive. Returns whether there were any."""
        files: list[StrPath] = []
        count = batch = 0
        while self._unfinished and count < _STEP // 4:
            sample = self._unfinished[0]
            if time.monotonic() - sample.time < 1.5 * self._reporter.outlook.latency:
                break
            self._unfinished.popleft()
            if not sample.trace.complete and (
                self._tracer.is_complete(sample.trace) or sample.batch < self._done()
            ):
                continue
            known = sample.trace.files
            sample.trace, sample.time = self._finish(sample), time.monotonic()
            new = [path for path in sample.trace.files if path not in known]
            if new and not sample.trace.complete:
                self._unfinished.append(sample)
            files += new
            count, batch = count + 1, max(batch, sample.batch)
        if files:
            self._report(files, batch)
        return count > 0

    def _finish(self, sample: _Sample) -> Trace:
        if not sample.trace.complete:
            trace = self._tracer.trace(sample.index, sample.trace.files)
            if trace.complete or trace.kind in self._tracer.methods:
                return trace
        began, before = time.process_time(), dict(self._tracer.methods)
        trace = self._tracer.probe(sample.index)
        self._next_probe = time.monotonic() + max(0.25, 100 * (time.process_time() - began))
        if self._tracer.methods != before:
            self._link.send(("methods", self._tracer.methods))
        return trace

    def _report(self, files: list[StrPath], batch: int) -> None:
        self._sandbox.be_done_within(TIMEOUT)
        self._last_progress = done, due = self._done(), self._due()
        self._reporter.report(files, batch, done, due)

    def _check_fruit(self, at_end: bool = False) -> None:
        """Without this it would decode a whole local dataset."""
        count = len(self._fruitless)
        slow = count >= 8 and time.monotonic() - self._fruitless_since > _FRUITLESS_SECONDS
        if count and (count >= _FRUITLESS_SAMPLES or slow or (at_end and not self._reporter.has_reported)):
            raise no_files(self._fruitless)


def no_files(traces: list[Trace]) -> Ended:
    if failure := traces[-1].failure:
        return Ended(f"in the sandbox, the dataset raised {failure} before it opened a file of the mount")
    if any(trace.opened_others for trace in traces):
        return Ended("the dataset's files are on no feedfs mount", "elsewhere")
    return Ended("the dataset opens no file for a sample; it holds them in memory, or in files that are open")


def _random_states() -> list[tuple[Callable[[Any], object], Any]]:
    """Of the global generators, each with the function that restores it."""
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    return [
        (random.setstate, random.getstate()),
        *([(numpy.set_state, numpy.get_state())] if numpy else []),
        *([(torch.set_rng_state, torch.get_rng_state())] if torch else []),
    ]
