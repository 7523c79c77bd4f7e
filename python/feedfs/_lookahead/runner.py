"""A copy's work: it draws the sampler ahead of the trainer, and reports what each batch reads."""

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
from .process import LONGEST_REST, Ended, Link, grown, leaving_on_error
from .reporter import Reporter
from .samples import LONGEST_STEP, Plan, Samples
from .sandbox import TIMEOUT, Sandbox

_LEAST_LEAD = 32  # In samples, beyond those that the trainer has drawn.
_STEP = 64  # The samples of one report.
_FILL_OUTLASTS_DRAWS = 120  # In seconds.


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


class Runner:
    """Batches are numbered from `first`, which the trainer has just drawn."""

    def __init__(self, source: Source, first: Any, plan: Plan, sandbox: Sandbox, link: Link) -> None:
        self._source, self._plan, self._sandbox, self._link = source, plan, sandbox, link
        self._reporter = Reporter(source.workers <= 1, link)
        self._samples = Samples(
            source.fetch, source.paths, plan, sandbox, link, self._reporter, self._report, self._work_until
        )
        self._random_states = _random_states()
        self._batch_size = max(1, len(source.indices_in(first)))

        self._untraced = deque([snapshot(first)])
        self._traced = 0  # Those whose samples have begun, or are about to.
        self._waiting: deque[tuple[Any, int]] = deque()  # Indices, with their batches.
        self._exhausted = False
        self._predicted: deque[Any] = deque()  # Those that the trainer has yet to draw.
        self._heard: deque[Any] = deque()  # Those that it has drawn first.
        self._drawn = 1
        self._draw_times = deque([time.monotonic()])
        self._lead = max(2, math.ceil(_LEAST_LEAD / self._batch_size))
        self._last_progress = (0, 0)
        self._turn_began = 0.0
        self._is_awaited = True

    def run(self) -> None:
        self._source.prepare()
        self._trace_next()
        self._release_trainer()
        while (
            not self._exhausted
            or self._untraced
            or self._waiting
            or self._samples.is_busy()
            or self._due() < self._traced
        ):
            self._take_turn(math.inf)
        self._report()
        self._reporter.page_in_ranges(math.inf, math.inf)
        self._samples.check_fruit(at_end=True)

    def _work_until(self, end: float) -> None:
        """While a sample waits in a page fault."""
        with leaving_on_error(self._link):
            while (now := time.monotonic()) < end:
                # Each sample may come here, and a whole turn would cost more than that does.
                if now > self._turn_began + LONGEST_STEP / 2 or not (
                    self._samples.go_on(self._done()) or self._begin()
                ):
                    self._take_turn(end)

    def _release_trainer(self) -> None:
        """It has waited, so that its first reads find their downloads under way."""
        if self._is_awaited:
            if self._exhausted and not self._untraced and not self._waiting:
                self._samples.check_fruit(at_end=True)
            self._is_awaited = False
            self._link.send(("ready",))

    def _take_turn(self, end: float) -> None:
        self._turn_began = time.monotonic()
        if self._reporter.unsent:
            self._report()
        self._listen(0)
        self._samples.check_fruit()
        if self._sandbox.has_grown():
            raise grown()
        # Early enough that no worker is first, for which the kernel would read around each page.
        handed_out = max(self._drawn, self._source.queued)
        being_read = handed_out - self._source.queued + self._source.workers
        self._reporter.page_in_ranges(being_read, handed_out + max(1, self._lead // 3))
        traced = (self._waiting or self._traced < self._due()) and self._trace_next()
        if (self._samples.goes_on_first() or not traced) and self._samples.go_on(self._done()):
            return self._report()
        if traced:
            return
        self._release_trainer()
        # A worker is given a batch shortly before it reads that, and the trainer draws one as it does.
        self._reporter.page_in(self._drawn - bool(self._source.workers), self._drawn + 1)
        idle = time.monotonic() - self._draw_times[-1]
        filling = self._reporter.outlook.wants_more and idle < _FILL_OUTLASTS_DRAWS
        if not (filling and not self._samples.is_busy() and self._trace_next()):
            self._rest(end)

    def _due(self) -> int:
        # A range has to be in the page cache by the time that its batch is handed out.
        return (
            max(self._drawn, self._source.queued)
            + self._lead
            + self._source.queued // 2 * self._samples.has_ranges()
        )

    def _done(self) -> int:
        """With room to spare, since workers may finish out of order."""
        return max(0, self._drawn - 2 * self._source.queued - 2)

    def _rest(self, end: float) -> None:
        idle = time.monotonic() - self._draw_times[-1]
        if idle > LONGEST_REST:
            raise Ended(kind="rested")
        if (
            self._reporter.outlook.is_filling
            or self._reporter.unsent
            or self._last_progress != (self._done(), self._due())
        ):
            self._report()
        if self._plan.predicts:
            time.sleep(0.005)  # Waking for each of many small draws would cost more than the work.
        filling = self._reporter.outlook.is_filling and idle < _FILL_OUTLASTS_DRAWS
        left = min(end, self._samples.next_due(), self._reporter.next_page_in()) - time.monotonic()
        self._listen(min(left, 0.02 if filling else TIMEOUT / 2))

    def _listen(self, seconds: float) -> None:
        self._sandbox.be_done_within(TIMEOUT)
        try:
            batches = self._link.receive(seconds)
        except EOFError:
            raise Ended from None
        if batches:
            (self._heard if self._plan.predicts else self._untraced).extend(batches)
            self._drawn += len(batches)
            self._samples.note_draws(self._drawn)
            now = time.monotonic()
            self._draw_times.extend([now] * len(batches))
            # The lead is the most that the trainer has ever drawn in a second and several round trips.
            horizon = 1 + max(8 * self._reporter.outlook.latency, self._samples.longest_way())
            while now - self._draw_times[0] > horizon:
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
        if not self._samples.has_room() or not (self._waiting or self._take_batches()):
            return False
        began = time.monotonic()
        while self._begin() and not (self._samples.has_ranges() and time.monotonic() - began > LONGEST_STEP):
            pass
        if not self._waiting:
            self._reporter.add([], self._traced - 1)
        self._report()
        return True

    def _begin(self) -> bool:
        """With the next sample, if that may be."""
        if not (self._waiting and self._samples.has_room()):
            return False
        index, batch = self._waiting.popleft()
        self._samples.begin(index, batch)
        if batch > self._due() - self._lead // 2:
            os.sched_yield()  # A worker that wakes on this core need not wait for the whole batch.
        if len(self._reporter.unsent) >= 2 * _STEP:
            self._report()
        return True

    def _take_batches(self) -> bool:
        count = math.ceil(_STEP / self._batch_size) if not self._samples.has_ranges() else 1
        if self._plan.predicts and not self._exhausted and len(self._untraced) < count:
            self._draw(count - len(self._untraced))
        count = min(count, len(self._untraced))
        for _ in range(count):
            batch = self._untraced.popleft()
            # Of a batch that has been read or is cached, only the sampler's state matters.
            if self._traced >= self._done() and not self._reporter.is_all_cached():
                self._waiting.extend((index, self._traced) for index in self._source.indices_in(batch))
            self._traced += 1
        return count > 0

    def _report(self) -> None:
        self._sandbox.be_done_within(TIMEOUT)
        self._last_progress = done, due = self._done(), self._due()
        # The copy itself is about to read the ranges of all that it has begun.
        self._reporter.report(done, max(due, self._traced) if self._samples.has_ranges() else due)


def _random_states() -> list[tuple[Callable[[Any], object], Any]]:
    """Of the global generators, each with the function that restores it."""
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    return [
        (random.setstate, random.getstate()),
        *([(numpy.set_state, numpy.get_state())] if numpy else []),
        *([(torch.set_rng_state, torch.get_rng_state())] if torch else []),
    ]
