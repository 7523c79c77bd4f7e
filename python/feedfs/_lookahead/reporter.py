"""Sends a copy's findings to the mounts, and judges by their answers whether those are of use."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import math
import os
import time
from collections import deque
from collections.abc import Iterable

from .._mounts import Channel, Hint, Outlook, Progress, Range, StrPath
from .open_files import File, OpenFiles
from .process import Ended, Link

_FILES_JUDGED, _RANGES_JUDGED = 256, 1024
_MOST_IN_VAIN = 0.25
_LONGEST_RANGE = 4 << 20
_LARGEST_PAGED_IN = 1 << 20
_LEFT_TO_JUDGE = 16  # One file in so many is not paged in, since that looks to the mount like a read.
_CALM_FOR = 2  # In seconds, without a read that waited.
_ROUND_TRIPS = 3

_Unread = tuple[int, int, int, File, int]  # A range's batch, number, beginning, file and end.


class Reporter:
    """With `lone`, there is one reader, which nothing overlaps with. Its files are put in the page cache.

    Ranges always are. The kernel would otherwise read around them, which costs a download of its own.
    """

    def __init__(self, lone: bool, link: Link) -> None:
        self.outlook = Outlook(latency=0.03)
        self.has_reported = False
        self.files = OpenFiles()
        self.unsent: list[Hint] = []
        self._last_batch = 0  # Of those.
        self._arriving: list[tuple[float, _Unread]] = []  # With when they were asked for.
        self._ranges: list[_Unread] = []  # A heap of the others that are to be paged in.
        self._numbers = itertools.count()
        self._cached_ranges = 0  # In a row.
        self._lone = lone
        self._channel = Channel(warn=lambda problem: link.send(("warning", problem)))
        self._link = link
        self._open: deque[tuple[int, list[StrPath]]] = deque()  # Reports whose batches are not done.
        self._paged_until = 0  # The batch.
        self._page_in_from = math.inf
        self._files_done = self._unread_when_judged = self._files_paged = 0

    def add(self, hints: Iterable[Hint], batch: int) -> None:
        self.unsent += hints
        self._last_batch = max(self._last_batch, batch)

    def add_range(self, file: File, begin: int, end: int, batch: int) -> None:
        for at in range(begin, end, _LONGEST_RANGE):
            self.add([Range(file.path, at, min(end - at, _LONGEST_RANGE))], batch)
        self._arriving.append((time.monotonic(), (batch, next(self._numbers), begin, file, end)))

    def page_in_ranges(self, being_read: float, read_soon: float) -> None:
        """Of the batches before these. Until one is being read, its downloads are given time to arrive."""
        arrived = time.monotonic() - _ROUND_TRIPS * self.outlook.latency
        waiting = list[tuple[float, _Unread]]()
        for asked, part in self._arriving:
            if asked < arrived or part[0] < being_read:
                heapq.heappush(self._ranges, part)
            else:
                waiting.append((asked, part))
        self._arriving = waiting
        while self._ranges and self._ranges[0][0] < read_soon:
            _, _, begin, file, end = heapq.heappop(self._ranges)
            self.files.page_in(file, begin, end)

    def is_all_cached(self) -> bool:
        return self._cached_ranges >= _RANGES_JUDGED

    def next_page_in(self) -> float:
        return (
            self._arriving[0][0] + _ROUND_TRIPS * self.outlook.latency + 0.01 if self._arriving else math.inf
        )

    def report(self, done: int, due: int) -> None:
        hints, batch, self.unsent, self._last_batch = self.unsent, self._last_batch, [], 0
        files = [hint for hint in hints if not isinstance(hint, Range)]
        trees = len(self._channel.trees)
        outlook = self._channel.report(hints, Progress(os.getppid(), batch, done, due, self._lone))
        if len(self._channel.trees) > trees:
            self._link.send(("trees", self._channel.trees))
        if outlook is None:
            return
        if outlook.waits != self.outlook.waits and self._page_in_from < math.inf:
            self._page_in_from = time.monotonic() + _CALM_FOR
        # Following costs the dataset's own work, which is in vain while all of it is cached.
        is_missing = (
            outlook.waits != self.outlook.waits
            if self.is_all_cached()
            else outlook.downloads != self.outlook.downloads
        )
        self._cached_ranges = 0 if is_missing else self._cached_ranges + len(hints) - len(files)
        self.outlook, self.has_reported = outlook, True
        if files:
            self._open.append((batch, files))
        while self._open and self._open[0][0] < done:
            self._files_done += len(self._open.popleft()[1])
        if self._files_done >= _FILES_JUDGED:
            self._judge()

    def page_in(self, first: int, end: int) -> None:
        """For these batches, which are about to be read. It spares the reader a round trip to the daemon."""
        first, self._paged_until = max(first, self._paged_until), end
        if not self._lone or first >= end or time.monotonic() < self._page_in_from:
            return
        for batch, files in self._open:
            if batch >= end:
                break
            if batch >= first:
                chosen = [path for n, path in enumerate(files, self._files_paged) if n % _LEFT_TO_JUDGE]
                self._files_paged += len(files)
                for path in chosen:
                    _page_in(path)
                files[:] = files[len(chosen) :]  # From here on, only their number matters.

    def _judge(self) -> None:
        unread = self.outlook.unread - self._unread_when_judged
        if unread > _MOST_IN_VAIN * self._files_done:
            raise Ended(
                f"{unread} of {self._files_done} files that it foresaw were not read, "
                "as when a dataset chooses its files at random; let the sampler choose them",
                "lasting",
            )
        self._files_done, self._unread_when_judged = 0, self.outlook.unread
        self._page_in_from = 0 if self._page_in_from == math.inf else self._page_in_from


def _page_in(path: StrPath) -> None:
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if os.fstat(descriptor).st_size <= _LARGEST_PAGED_IN:
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
        finally:
            os.close(descriptor)
    os.sched_yield()
