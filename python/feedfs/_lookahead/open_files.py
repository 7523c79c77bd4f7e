"""The files of mounts that a copy reads in parts, and which of their pages it has asked for."""

from __future__ import annotations

import contextlib
import math
import mmap
import os
from dataclasses import dataclass, field

from .._mounts import feedfs_devices
from . import seccomp, traps
from .opens import open_untrapped

PAGE = mmap.PAGESIZE
_MOST_FILES, _MOST_DESCRIPTORS = 1 << 16, 64
# What was asked for before so much is asked for again, since the page cache may have dropped it.
_MOST_PAGES = (256 << 20) // PAGE
_LONGEST_ADVICE = 128 << 10  # The kernel may ignore the rest.


@dataclass(eq=False)
class File:
    path: bytes
    size: int
    arrivals: dict[int, float] = field(default_factory=dict)  # By page: when it can be expected.
    whole_at: float = math.inf  # Likewise.
    misses: int = 0

    def arrival(self, begin: int, end: int) -> float:
        """Infinite unless all of it has been asked for."""
        pages = range(begin // PAGE, (end - 1) // PAGE + 1)
        return min(self.whole_at, max([self.arrivals.get(page, math.inf) for page in pages]))


class OpenFiles:
    """It reads through descriptors of its own, for which the kernel reads nothing ahead."""

    def __init__(self) -> None:
        self.devices = feedfs_devices()
        self._files: dict[tuple[int, int], File] = {}
        self._descriptors: dict[File, int] = {}  # The one used longest ago first.
        self._pages = 0

    def of_descriptor(self, descriptor: int) -> File | None:
        status = os.fstat(descriptor)
        if status.st_dev not in self.devices:
            return None
        known = self._files.get((status.st_dev, status.st_ino))
        return known or self.of_path(os.readlink(b"/proc/self/fd/%d" % descriptor), status)

    def of_path(self, path: bytes, status: os.stat_result) -> File:
        if len(self._files) == _MOST_FILES:
            self._files.clear()
        return self._files.setdefault((status.st_dev, status.st_ino), File(path, status.st_size))

    def expect(self, file: File, begin: int, end: int, when: float) -> tuple[int, int] | None:
        """Returns what is new of it, in whole pages."""
        pages = range(begin // PAGE, (min(end, file.size) - 1) // PAGE + 1)
        if file.whole_at < math.inf or not (new := [page for page in pages if page not in file.arrivals]):
            return None
        if self._pages > _MOST_PAGES:
            self._pages = 0
            for other in self._files.values():
                other.arrivals.clear()
        self._pages += len(new)
        file.arrivals.update(dict.fromkeys(new, when))
        return new[0] * PAGE, (new[-1] + 1) * PAGE

    def read_into(self, address: int, file: File, begin: int, end: int) -> int:
        return traps.call("pread64", self.descriptor(file), address, end - begin, begin, 0, seccomp.APPROVED)

    def page_in(self, file: File, begin: int, end: int) -> None:
        with contextlib.suppress(OSError):
            descriptor = self.descriptor(file)
            for at in range(begin, end, _LONGEST_ADVICE):
                os.posix_fadvise(descriptor, at, min(end - at, _LONGEST_ADVICE), os.POSIX_FADV_WILLNEED)

    def descriptor(self, file: File) -> int:
        if (descriptor := self._descriptors.pop(file, None)) is None:
            if len(self._descriptors) == _MOST_DESCRIPTORS:
                os.close(self._descriptors.pop(next(iter(self._descriptors))))
            descriptor = open_untrapped(file.path)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)
        self._descriptors[file] = descriptor
        return descriptor
