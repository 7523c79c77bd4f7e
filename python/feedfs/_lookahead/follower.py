"""Follows a sample's reads within large files, and asks the mount for those ranges.

The dataset never waits for a download. An attempt at a sample ends at its first miss, and the next comes once
those bytes have arrived, so hundreds of samples are under way together. The first samples run to their end
like that. They show which read is a sample's last, and the others are stopped there, before anything is
decoded. Where a sample has several stretches of payload, the dataset is given zeros for them.
"""

from __future__ import annotations

import math
import re
import threading
import time
from collections.abc import Callable
from enum import Enum, auto

from . import traps
from .attempts import RUNS_SEARCHED, Attempt, Reading
from .open_files import PAGE, File, OpenFiles
from .sites import Run, Site, learn_from

_FIRST_GUESS = 4 * PAGE  # Of a mapped run that goes on.
_LONGEST_ZEROS = 1 << 20  # At once. Less than a huge page, which would hide what is touched.
_MOST_SITES = 4096
_WITNESSES = 12
_PAGES_OF_SCAN = 4
_COPYING_LIBRARIES = re.compile(rb"libc[.-]|(lib)?python|_multiarray_umath|libtorch_cpu")
# A file is fetched whole once its misses have cost as much as that.
_COST_OF_MISS, _ALWAYS_WHOLE, _LARGEST_WHOLE, _MOST_WHOLE = 256 << 10, 256 << 10, 64 << 20, 256 << 20


class Give(Enum):
    """What an access gets."""

    BYTES = auto()
    ZEROS = auto()
    JUNK = auto()  # Zeros that nobody will look at.
    NOTHING = auto()


class Follower:
    """`request` is told each range, with its batch. `flush` sends those to the mount."""

    def __init__(
        self,
        files: OpenFiles,
        request: Callable[[File, int, int, int], None],
        flush: Callable[[], None],
        delay: Callable[[], float],
    ) -> None:
        self.files = files
        self.attempt: Attempt | None = None
        self.late_before = 0  # In these batches, a small read is not worth the decoding that comes before it.
        self.is_active = False  # Whether it has asked for anything.
        self._request, self._flush, self._delay = request, flush, delay
        self._thread = threading.get_ident()
        self._sites: dict[tuple[int, int], Site] = {}
        self._room_for_whole = _MOST_WHOLE
        # Those with fewest misses end first, so nothing is concluded until all have.
        self._witnesses: list[Reading] = []
        self._witnesses_wanted = _WITNESSES

    def in_main_thread(self) -> bool:
        return threading.get_ident() == self._thread

    def decide(self, attempt: Attempt, file: File, begin: int, end: int, is_mapped: bool) -> tuple[Give, Run]:
        """In a trap. Zeros for a mapped access are to reach to the run's `zeros_end`."""
        reading, site = attempt.reading, self._site(attempt, is_mapped)
        if self._witnesses_wanted and not (attempt.is_probe or reading.runs):
            self._witnesses_wanted -= 1
            self._witnesses.append(reading)
        if attempt.trial and not any(run.holds(file, begin) for run in attempt.truth):
            attempt.must_stop = attempt.zeros_misled = True
        attempt.met_chance |= site.is_random and not attempt.must_stop
        attempt.must_stop |= reading.is_done or site.is_random
        if site.is_random and not is_mapped:
            return Give.NOTHING, Run(site, file, begin, end, end)
        if attempt.must_stop and site.only_copies and site is not attempt.stopped_at:
            return Give.JUNK, Run(site, file, begin, end, end, begin + _LONGEST_ZEROS)

        run = attempt.note_access(site, file, begin, end)
        # Code that follows pointers stays within a page or two.
        site.only_copies |= is_mapped and run.accesses >= _PAGES_OF_SCAN and self.in_main_thread()
        if site is attempt.trial:
            return self._give_zeros(attempt, run, begin, end), run
        if attempt.is_probe or self._witnesses:
            return self._give_bytes(attempt, run, begin, end), run
        return self._give_least(attempt, run, begin, end), run

    def _give_least(self, attempt: Attempt, run: Run, begin: int, end: int) -> Give:
        """As little as lets the sample show all its ranges."""
        reading, site = attempt.reading, run.site
        attempt.is_in_last_call |= site.is_in_last_call
        count = sum(each.site is site for each in reading.runs)
        is_final = 0 < site.final_run <= count or (
            site.precedes_decoding and reading.batch < self.late_before
        )
        if is_final and not site.is_mapped:
            self.request(attempt, run, begin, max(end, run.first_end + site.reach))
            attempt.finish()
            return Give.NOTHING
        if (site.takes_zeros and reading.takes_zeros) or (is_final and site.only_copies):
            # As when a dataset tries one sample after another, or looks for the end of a line.
            if count > 4 * site.most_runs + 8 or (run.accesses > 2 and not site.is_mapped):
                attempt.zeros_misled = attempt.must_stop = True
            elif is_final:
                attempt.finish()
            attempt.zeroed.add(site)
            return self._give_zeros(attempt, run, begin, end)
        give = self._give_bytes(attempt, run, begin, end)
        if is_final and give is Give.BYTES and not site.reach:
            attempt.finish()
        return give

    def _give_bytes(self, attempt: Attempt, run: Run, begin: int, end: int) -> Give:
        site, length, arrival = run.site, begin - run.begin, run.file.arrival(begin, end)
        if arrival <= time.monotonic() or (attempt.is_probe and arrival < math.inf):
            return Give.BYTES
        attempt.has_missed = True
        if arrival == math.inf:
            self._count_miss(attempt, run)
        if site.only_copies and not attempt.is_probe:
            # What it makes of the zeros is thrown away, and they show how far it reads.
            attempt.must_stop = True
            return self._give_zeros(attempt, run, begin, end)
        guess = max(2 * length, _FIRST_GUESS * (site.is_mapped and length > 0))
        self.request(attempt, run, begin, max(end, begin + guess, run.first_end + site.reach))
        if attempt.is_probe:
            self._flush()
        return Give.BYTES if attempt.is_probe else Give.NOTHING

    def _give_zeros(self, attempt: Attempt, run: Run, begin: int, end: int) -> Give:
        site, length = run.site, begin - run.begin
        if not site.is_mapped:
            self.request(attempt, run, begin, end)
            return Give.NOTHING if attempt.must_stop else Give.ZEROS
        if attempt.must_stop:
            attempt.stopped_at = site
        size = max(2 * site.longest, 4 * length, _FIRST_GUESS)
        run.zeros_end = begin + max(PAGE, min(size, _LONGEST_ZEROS) // PAGE * PAGE)
        return Give.ZEROS

    def request(self, attempt: Attempt, run: Run, begin: int, end: int) -> None:
        if new := self.files.expect(run.file, begin, end, time.monotonic() + self._delay()):
            run.is_cold = self.is_active = True
            attempt.reading.requested.append((run.file, *new))
            self._request(run.file, *new, attempt.reading.batch)

    def conclude(self, attempt: Attempt, ran_to_end: bool, raised: bool) -> bool:
        """Returns whether the sample needs another attempt."""
        reading = attempt.reading
        if attempt.trial:
            return False
        ran_to_end |= attempt.met_chance
        if attempt.zeroed and (raised or attempt.zeros_misled or not attempt.has_missed):
            # Only trials can show that a failure to decode comes after all that is read.
            has_failed = raised and not all(site.is_mapped for site in attempt.zeroed)
            have_served = reading.is_done or not (has_failed or attempt.zeros_misled)
            for site in attempt.zeroed:
                site.judge_zeros(have_served)
            if not have_served:
                reading.takes_zeros = False
                return True
        elif ran_to_end and not reading.is_done and (attempt.is_probe or reading in self._witnesses):
            for run in reading.runs:
                run.is_cold |= any(
                    file is run.file and begin < run.end and run.begin < end
                    for file, begin, end in reading.requested
                )
            learn_from(reading.runs, attempt.latest_open)
        reading.is_done |= ran_to_end
        needs_another = attempt.has_missed and not reading.is_done
        if not needs_another:
            self.dismiss(reading)
        return needs_another

    def is_learning(self) -> bool:
        return bool(self._witnesses)

    def dismiss(self, reading: Reading) -> None:
        """No further attempt at it will come."""
        if reading in self._witnesses:
            self._witnesses.remove(reading)

    def _site(self, attempt: Attempt, is_mapped: bool) -> Site:
        place, stack = traps.place_and_stack()
        # Another thread's stack ends at its own number.
        key = place, (attempt.stack if self.in_main_thread() else threading.get_ident()) - stack
        if not (site := self._sites.get(key)):
            if len(self._sites) == _MOST_SITES:
                self._sites.clear()
            only_copies = is_mapped and self.in_main_thread() and _COPYING_LIBRARIES.match(traps.library())
            site = self._sites[key] = Site(is_mapped, bool(only_copies))
        return site

    def _count_miss(self, attempt: Attempt, missed: Run) -> None:
        """It counts against the other files that had to arrive first, which are probably indexes."""
        files = [missed.file]
        for run in attempt.reading.runs[-RUNS_SEARCHED:]:
            if (
                run.is_cold
                and not run.has_led_on
                and run.file is not missed.file
                and run.site is not missed.site
            ):
                run.has_led_on = True
                run.file.misses += not run.site.takes_zeros
                files.append(run.file)
        for file in files:
            most = min(max(_ALWAYS_WHOLE, _COST_OF_MISS * file.misses), _LARGEST_WHOLE, self._room_for_whole)
            if file.size <= most and file.whole_at == math.inf:
                self._room_for_whole -= file.size
                self.is_active, file.whole_at = True, time.monotonic() + self._delay()
                self._request(file, 0, file.size, attempt.reading.batch)
