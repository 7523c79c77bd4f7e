"""What the samples that ran to their end have shown of each place in the code that reads from a large file.

A run is a stretch of a file that is read in one go, and its site is where in the code it began.
"""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import NamedTuple

from .open_files import File

_SAMPLES_NEEDED, _SAMPLES_KEPT = 4, 32
_DECODING = 0.0004  # In seconds. Less is only the finding of the way.
_TRIALS_NEEDED, _SAMPLES_BETWEEN_TRIALS = 2, 8


@dataclass(eq=False)
class Run:
    site: Site
    file: File
    begin: int
    end: int
    first_end: int  # That of its first access.
    zeros_end: int = 0  # Of those that are mapped for it now.
    accesses: int = 0
    earliest: int = 0  # The number of its first access in the latest attempt, among those of its sample.
    latest: int = 0
    call: int = 0  # If it is mapped: the number of the call into C that began it.
    time: float = 0  # In a probe: the CPU time at its latest access.
    attempt: object = None  # The latest that came to it.
    is_cold: bool = False  # Its sample was the first to need some of it.
    has_led_on: bool = False  # To a miss in another file.

    def holds(self, file: File, offset: int) -> bool:
        return file is self.file and self.begin <= offset < self.end


class _Seen(NamedTuple):
    """In one sample."""

    lengths: list[int]
    farthest: int  # Beyond the first access.
    long_runs: int  # Those of several accesses.
    most_accesses: int
    is_last: bool  # Nothing that had to be downloaded came after it.
    is_in_last_call: bool  # Or none after the call into C that it began in.


class Site:
    """With `only_copies`, its code is known to take the bytes as they are, so zeros cannot break it."""

    def __init__(self, is_mapped: bool, only_copies: bool) -> None:
        self.is_mapped = is_mapped
        self.is_random = False  # What it reads cannot be foreseen, so samples end there.
        self.is_known = False
        self.is_last = False
        self.is_in_last_call = False
        # If there is such a number: from that run on, the sample has nothing more to show.
        self.final_run = 0
        # It has most of the bytes, and they are decoded before the rest is read.
        self.precedes_decoding = False
        self.most_runs = 0
        self.longest = 0
        self.reach = 0  # How far a run may go on after its first access.
        self.only_copies = only_copies
        self._bears_zeros = False
        self._zeros_credit = 3.0
        self._trials_passed = 0  # In a row.
        self._trials = self._until_trial = 0
        self._decodings: deque[bool] = deque(maxlen=8)
        self._seen: deque[_Seen] = deque(maxlen=_SAMPLES_KEPT)

    @property
    def takes_zeros(self) -> bool:
        """Whether the dataset finds its way without these bytes."""
        leads_nowhere = self.is_last or self._trials_passed >= _TRIALS_NEEDED
        return self._bears_zeros and leads_nowhere and self._zeros_credit > 0

    @property
    def wants_trial(self) -> bool:
        """A library may keep what it reads, so only a mapped sample can be compared with itself."""
        return self.is_mapped and self._bears_zeros and not self.is_last and self._until_trial <= 0

    def note_trial(self, has_passed: bool) -> None:
        self._trials_passed = self._trials_passed + 1 if has_passed else 0
        self._trials += 1
        self._until_trial = (
            0 if 0 < self._trials_passed < _TRIALS_NEEDED else _SAMPLES_BETWEEN_TRIALS * self._trials
        )

    def note_work(self, seconds: float, share_of_bytes: float) -> None:
        """Between its last access and the last that had to be downloaded."""
        self._decodings.append(seconds > _DECODING and share_of_bytes > 0.5)
        self.precedes_decoding = not self.is_last and 2 * sum(self._decodings) > len(self._decodings) > 1

    def judge_zeros(self, have_served: bool) -> None:
        self._zeros_credit = min(16, self._zeros_credit + (0.25 if have_served else -1))

    def note(self, seen: _Seen) -> None:
        self._seen.append(seen)
        self._until_trial -= 1
        lengths = [length for each in self._seen for length in each.lengths]
        counts = {len(each.lengths) for each in self._seen}
        runs_on = sum(each.long_runs for each in self._seen) >= max(2, len(lengths) / 16)
        self.most_runs, self.longest = max(counts), max(lengths)
        self.reach = max(each.farthest for each in self._seen) * 5 // 4 if runs_on else 0
        self.is_known = len(self._seen) >= _SAMPLES_NEEDED
        self.is_last = self.is_known and all(each.is_last for each in self._seen)
        self.is_in_last_call = self.is_known and all(each.is_in_last_call for each in self._seen)
        self.final_run = self.most_runs if self.is_last and len(counts) == 1 else 0
        if self.is_mapped:
            self._bears_zeros = self.is_known and self.only_copies
        else:
            # A decoder reads on until it is content, which zeros would not make it.
            self._bears_zeros = all(each.most_accesses <= 2 for each in self._seen)


def covers(runs: list[Run], truth: list[Run]) -> bool:
    """Whether `runs` came to all of `truth` that had to be downloaded."""
    return all(any(run.holds(each.file, each.begin) for run in runs) for each in truth if each.is_cold)


def worth_a_trial(truth: list[Run]) -> set[Site]:
    """A trial shows nothing unless there is something further to find."""
    last_cold = max((run.latest for run in truth if run.is_cold), default=0)
    return {run.site for run in truth if run.site.wants_trial and run.latest < last_cold}


def learn_from(runs: list[Run], latest_open: int) -> None:
    """Of a sample that had its real bytes. `latest_open` numbers that of a whole file, as if an access."""
    if not any(run.is_cold for run in runs):
        return
    by_site = defaultdict(list)
    for run in _joined(runs):
        by_site[run.site].append(run)
    for site, own in by_site.items():
        others = [latest_open, *(run.latest for run in runs if run.is_cold and run.site is not site)]
        accesses = [run.accesses for run in own]
        is_last = max(run.earliest for run in own) > max(others)
        _judge_decoding(site, own, [run for run in runs if run.is_cold])
        first = min(own, key=lambda run: run.earliest)
        later = (run for run in runs if run.is_cold and run.latest > first.earliest)
        is_in_last_call = (
            site.is_mapped and latest_open < first.earliest and all(run.call == first.call for run in later)
        )
        lengths = [run.end - run.begin for run in own]
        farthest = max(run.end - run.first_end for run in own)
        site.note(
            _Seen(
                lengths,
                farthest,
                sum(count > 1 for count in accesses),
                max(accesses),
                is_last,
                is_in_last_call,
            )
        )


def _judge_decoding(site: Site, own: list[Run], cold: list[Run]) -> None:
    work = max(run.time for run in cold) - max(run.time for run in own)
    if work > 0:
        share = sum(run.end - run.begin for run in cold if run.site is site) / sum(
            run.end - run.begin for run in cold
        )
        site.note_work(work, share)


def _joined(runs: list[Run]) -> list[Run]:
    """memcpy may touch the end of a stretch before its middle."""
    joined: list[Run] = []
    for run in sorted(runs, key=lambda each: (id(each.site), id(each.file), each.begin)):
        last = joined[-1] if joined else None
        if (
            last
            and (last.site, last.file) == (run.site, run.file)
            and run.site.is_mapped
            and run.begin <= last.end
        ):
            end, latest = max(last.end, run.end), max(last.latest, run.latest)
            joined[-1] = replace(
                last,
                end=end,
                accesses=last.accesses + run.accesses,
                latest=latest,
                time=max(last.time, run.time),
            )
        else:
            joined.append(run)
    return joined
