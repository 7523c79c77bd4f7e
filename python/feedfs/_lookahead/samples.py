"""Takes each sample through as many attempts as it needs, and now and then probes one."""

from __future__ import annotations

import heapq
import itertools
import math
import sys
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._mounts import StrPath
from . import traps
from .attempts import Reading
from .caller import Trace
from .follower import Follower
from .process import Ended, Link
from .reporter import Reporter
from .sandbox import Sandbox
from .tracer import Tracer

LONGEST_STEP = 0.01  # In seconds, between looks at what has become due.
_MOST_AT_ONCE = 16
_FRUITLESS_SAMPLES, _FRUITLESS_SECONDS = 256, 3
_ATTEMPTS_BEFORE_PROBE, _LONGEST_WAY = 12, 64
_PARKS_AT_FIRST = 30
_LONGEST_BURIAL = 6  # In delays.
_MOST_WHILE_LEARNING = 64
_MOST_DOUBTFUL = 32 << 20
_FADING = 0.995
_FIRST_PROBES = 0.05  # The seconds of work for which they follow one another at once.
# Samples that wait in a page fault lie on top of each other. New ones leave room for the attempts to come.
_MOST_PARKED, _MOST_STACK, _FRAMES_OF_SAMPLE = 1024, 6 << 20, 100


@dataclass
class Plan:
    """What earlier copies have shown."""

    methods: dict[int, Any]
    whole_up_to: dict[int, float] = field(default_factory=dict)
    predicts: bool = True  # If not, it reports only what the trainer has drawn.
    probes: bool = True  # If not, no sample is begun while another is under way either.


@dataclass(eq=False)
class _Sample:
    number: int
    index: Any
    reading: Reading
    trace: Trace = field(default_factory=lambda: Trace(complete=False, has_missed=True))
    reported: set[bytes] = field(default_factory=set)
    attempts: int = 0
    parks: int = 0
    may_miss_again: bool = False  # Its latest attempt is parked.
    awaits_probe: bool = False
    due: float = 0  # Unless it is not queued.


class Samples:
    """`report` sends what the reporter has. `work_until` carries on with other samples up to a time."""

    def __init__(
        self,
        fetch: Callable[[Any], object],
        paths: Callable[[Any], list[StrPath]] | None,
        plan: Plan,
        sandbox: Sandbox,
        link: Link,
        reporter: Reporter,
        report: Callable[[], None],
        work_until: Callable[[float], None],
    ) -> None:
        self._paths, self._plan, self._link = paths, plan, link
        self._reporter, self._work_until = reporter, work_until
        self._follower = Follower(reporter.files, reporter.add_range, report, self._delay)
        self._tracer = Tracer(sandbox, fetch, plan.methods, in_threads=True)
        self._tracer.caller.whole_up_to = plan.whole_up_to
        if not paths:
            self._tracer.caller.follow_ranges(self._follower, self._park)
        self._unfinished: deque[_Sample] = deque()  # To be attempted again, or probed.
        self._ready: list[tuple[int, _Sample]] = []  # A heap of those whose time has come, by number.
        self._numbers = itertools.count()
        self._under_way: list[_Sample] = []  # All but the last are parked.
        self._first_began = 0.0  # Of those.
        self._stack = traps.stack_pointer()
        sys.setrecursionlimit(sys.getrecursionlimit() + _MOST_PARKED * _FRAMES_OF_SAMPLE)
        self._most_attempts = 0.0  # Of any recent sample.
        self._parks = deque([_PARKS_AT_FIRST], maxlen=8)  # How often the latest samples were.
        self._doubtful_bytes = 0  # Reported since the latest probe.
        self._next_probe = 0.0
        self._probe_credit, self._probe_work = _FIRST_PROBES, 0.0
        self._fruitless: list[Trace] = []  # The latest samples in a row that had no file.
        self._fruitless_since = time.monotonic()

    def has_ranges(self) -> bool:
        return self._follower.is_active

    def note_draws(self, count: int) -> None:
        self._follower.late_before = count + 1

    def is_busy(self) -> bool:
        return bool(self._unfinished or self._ready)

    def goes_on_first(self) -> bool:
        """Whether the samples that have begun are as pressing as new ones."""
        return self.has_ranges() or not self._next_probe

    def has_room(self) -> bool:
        """For a new sample."""
        if self._doubtful_bytes > _MOST_DOUBTFUL or (self._ready and self.has_ranges()):
            return False
        # Until it is known where a sample can be stopped, each costs many attempts.
        if self._follower.is_learning() and len(self._unfinished) >= _MOST_WHILE_LEARNING:
            return False
        if not self._under_way:
            return True
        # The first can go on only when no new one comes to lie on it.
        is_overdue = time.monotonic() - self._first_began > _LONGEST_BURIAL * self._delay()
        return not is_overdue and self._has_stack(share=1 / (2 + max(self._parks)))

    def _has_stack(self, share: float) -> bool:
        used = max(len(self._under_way) / _MOST_PARKED, (self._stack - traps.stack_pointer()) / _MOST_STACK)
        return self._plan.probes and used < share

    def longest_way(self) -> float:
        """The seconds that a sample may take, lately."""
        return self._most_attempts * self._delay()

    def next_due(self) -> float:
        if not self.is_busy() or (self._under_way and not self._has_stack(share=1)):
            return math.inf
        return 0 if self._ready else self._unfinished[0].due

    def begin(self, index: Any, batch: int) -> None:
        if self._paths:
            try:
                return self._reporter.add(self._paths(index), batch)
            except Exception as error:
                raise Ended(f"finding a sample's path raised {error!r}; check paths=", "lasting") from None
        self._most_attempts *= _FADING
        sample = _Sample(next(self._numbers), index, Reading(batch))
        self._attempt(sample, [])
        trace, now = sample.trace, time.monotonic()
        if trace.files or sample.reading.runs:
            self._fruitless, self._fruitless_since = [], now
        else:
            self._fruitless.append(trace)
            self.check_fruit()
        if trace.doubtful_bytes and self._plan.probes:
            sample.awaits_probe = not self._doubtful_bytes
            self._doubtful_bytes += trace.doubtful_bytes
        if (
            sample.awaits_probe
            or trace.has_missed
            or (self._plan.probes and trace.kind and not trace.complete)
        ):
            self._queue(sample)
        else:
            self._consider_probe(sample)

    def go_on(self, done: int) -> bool:
        """With samples whose bytes have had time to arrive. Returns whether there were any."""
        count, began = 0, time.monotonic()
        while self.next_due() <= (now := time.monotonic()):
            while self._unfinished and self._unfinished[0].due <= now:
                heapq.heappush(self._ready, (self._unfinished[0].number, self._unfinished.popleft()))
            sample = heapq.heappop(self._ready)[1]
            sample.due = 0
            if sample.awaits_probe:
                self._probe(sample)
            elif (
                sample.reading.is_done
                or self._tracer.is_complete(sample.trace)
                or sample.reading.batch < done
            ):
                self._follower.dismiss(sample.reading)
                continue
            else:
                self._attempt_again(sample)
            count += 1
            if time.monotonic() - began > 2 * LONGEST_STEP if self.has_ranges() else count == _MOST_AT_ONCE:
                break
        return count > 0

    def check_fruit(self, at_end: bool = False) -> None:
        """Without this it would decode a whole local dataset."""
        count = len(self._fruitless)
        slow = count >= 8 and time.monotonic() - self._fruitless_since > _FRUITLESS_SECONDS
        if count and (count >= _FRUITLESS_SAMPLES or slow or (at_end and not self._reporter.has_reported)):
            if self.has_ranges():  # Then all that it reads has been fetched whole.
                self._reporter.page_in_ranges(math.inf, math.inf)
                raise Ended
            raise no_files(self._fruitless)

    def _delay(self) -> float:
        latency = self._reporter.outlook.latency
        return latency + max(latency / 2, LONGEST_STEP * self.has_ranges())

    def _queue(self, sample: _Sample) -> None:
        if not sample.due:
            sample.due = time.monotonic() + self._delay()
            self._unfinished.append(sample)

    def _consider_probe(self, sample: _Sample) -> None:
        is_of_use = sample.trace.kind or sample.reading.requested
        if is_of_use and self._plan.probes and not sample.due and time.monotonic() > self._next_probe:
            self._next_probe, sample.awaits_probe = math.inf, True
            self._queue(sample)

    def _park(self, until: float, is_last: bool) -> None:
        """A sample cannot go on until those on top of it have.

        If each then missed again, they would wait in turn. So at a second miss, all are attempted anew.
        """
        sample = self._under_way[-1]
        sample.parks += not sample.due
        sample.may_miss_again = not is_last
        if sample.parks > 1:
            for each in self._under_way:
                if each.may_miss_again:
                    self._queue(each)
        self._work_until(until)

    def _attempt(self, sample: _Sample, arrived: list[bytes]) -> bool:
        """Returns whether it found further files."""
        sample.attempts += 1
        self._most_attempts = max(self._most_attempts, min(sample.attempts - 1, _LONGEST_WAY))
        sample.may_miss_again = False
        self._first_began = self._first_began if self._under_way else time.monotonic()
        self._under_way.append(sample)
        number = sample.attempts
        trace = self._tracer.trace(sample.index, arrived, sample.reading)
        self._under_way.pop()
        if number == sample.attempts:  # One that was parked ends after the later ones.
            sample.trace = trace
            if trace.complete:
                self._parks.append(sample.parks)
        return self._report_files(sample, trace)

    def _report_files(self, sample: _Sample, trace: Trace) -> bool:
        new = [path for path in trace.files if path not in sample.reported]
        sample.reported.update(new)
        self._reporter.add(new, sample.reading.batch)
        return bool(new)

    def _attempt_again(self, sample: _Sample) -> None:
        found = self._attempt(sample, [*sample.reported])
        trace = sample.trace
        if trace.complete:
            self._consider_probe(sample)
        elif trace.has_missed:
            if sample.attempts < _ATTEMPTS_BEFORE_PROBE * (1 + len(sample.reported)) or not self._may_probe():
                self._queue(sample)
            else:
                self._probe(sample)
        elif trace.kind not in self._tracer.methods and self._plan.probes:
            self._probe(sample)
        elif found:
            self._queue(sample)

    def _may_probe(self) -> bool:
        return self._plan.probes and time.monotonic() > self._next_probe

    def _probe(self, sample: _Sample) -> None:
        tracer, began = self._tracer, time.process_time()
        before = dict(tracer.methods), dict(tracer.caller.whole_up_to)
        self._report_files(sample, tracer.probe(sample.index, sample.reading))
        sample.reading.is_done, self._doubtful_bytes = True, 0
        self._follower.dismiss(sample.reading)
        work = time.process_time() - began
        # What a site does is judged by dozens of samples, and what files a sample has by one.
        usual, self._probe_work = min(work, self._probe_work), work  # One may have had modules to import.
        self._probe_credit -= usual
        rest = 40 * usual * (self._probe_credit < 0) if self.has_ranges() else max(0.25, 100 * work)
        self._next_probe = time.monotonic() + rest
        if (tracer.methods, tracer.caller.whole_up_to) != before:
            self._link.send(("methods", tracer.methods, tracer.caller.whole_up_to))


def no_files(traces: list[Trace]) -> Ended:
    if failure := traces[-1].failure:
        return Ended(f"in the sandbox, the dataset raised {failure} before it opened a file of the mount")
    if any(trace.opened_others for trace in traces):
        return Ended("the dataset's files are on no feedfs mount", "elsewhere")
    return Ended("the dataset opens no file for a sample; it holds them in memory")
