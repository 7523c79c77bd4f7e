"""What the attempts at one sample have read of large files."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from .open_files import PAGE, File
from .sites import Run, Site

RUNS_SEARCHED = 64
_WIDEST_SKIP = 64 << 10  # Within a run, as a video's reader passes over the sound.


@dataclass(eq=False)
class Reading:
    """What the attempts at one sample have found."""

    batch: int = 0
    runs: list[Run] = field(default_factory=list)
    requested: list[tuple[File, int, int]] = field(default_factory=list)
    accesses: int = 0
    takes_zeros: bool = True
    is_done: bool = False


@dataclass
class Attempt:
    reading: Reading
    is_probe: bool = False  # Then it takes no short cut, and waits for what it misses.
    trial: Site | None = None  # Of a probe: it gets zeros, to see whether that changes what is read.
    truth: list[Run] = field(default_factory=list)  # What is read without the zeros.
    stack: int = 0
    whole: dict[File, int] = field(default_factory=dict)  # The bytes read, of files that are fetched whole.
    first_open: int = 0  # Of those, numbered like an access.
    latest_open: int = 0
    calls: int = 0  # Into C, of those that have faulted.
    has_missed: bool = False
    is_in_last_call: bool = False
    must_stop: bool = False
    met_chance: bool = False
    zeroed: set[Site] = field(default_factory=set)
    zeros_misled: bool = False
    stopped_at: Site | None = None  # In a fault. The call into C that it was in still runs to its end.

    def note_return_from_c(self) -> None:
        self.calls += 1
        if self.is_in_last_call and not self.must_stop:
            self.finish()

    def finish(self) -> None:
        """All of the sample's ranges are known."""
        self.reading.is_done = self.must_stop = True

    def note_open(self) -> None:
        self.reading.accesses += 1
        self.latest_open = self.reading.accesses
        self.first_open = self.first_open or self.latest_open

    def note_access(self, site: Site, file: File, begin: int, end: int) -> Run:
        """Returns the run that it continues or begins."""
        reading = self.reading
        if not (run := self._find_run(site, file, begin)):
            reading.runs.append(run := Run(site, file, begin, begin, end))
        if run.attempt is not self:
            run.attempt, run.call = self, self.calls if site.is_mapped else -1
            run.earliest = reading.accesses + 1
        run.time = time.process_time() if self.is_probe else 0
        run.accesses += begin < run.begin or end > run.end
        run.begin, run.end = min(run.begin, begin), max(run.end, end)
        run.latest = reading.accesses = reading.accesses + 1
        return run

    def _find_run(self, site: Site, file: File, begin: int) -> Run | None:
        for run in self.reading.runs[: -RUNS_SEARCHED - 1 : -1]:
            if run.file is not file:
                continue
            if run.begin == begin and run.attempt is not self and not run.site.is_known:
                run.site = site  # Python takes other ways through C once it has warmed up.
            if site.is_mapped:
                if run.site is site and run.begin - PAGE <= begin <= max(run.end, run.zeros_end):
                    return run
            elif run.begin <= begin <= run.end + _WIDEST_SKIP * (run.site is site and run.accesses > 2):
                return run
        return None
