"""Sees which pages of a mount's mapped files a sample touches, also if they were mapped before the fork.

Each mapping is replaced with memory that faults when it is touched. A fault is mended as the follower
decides: with the page's bytes, or with a stretch of zeros, of which the kernel later tells what was touched.
"""

from __future__ import annotations

import bisect
import ctypes
import math
import mmap
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from . import traps
from .attempts import Attempt
from .follower import Follower, Give
from .open_files import PAGE, File
from .seccomp import MAP_FIXED, MAPPING_AREA
from .sites import Run

_MAP_NORESERVE = 0x4000
_BLANK = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
_MOST_KEPT = 8192
_FOR_SAMPLER = 128 << 10
_TOUCHED = re.compile(rb"[^\0]+")


@dataclass(eq=False)
class _Mapping:
    address: int
    length: int
    file: File
    offset: int
    is_read_only: bool


class Mappings:
    """A fault cannot fail, so `park` is called for a miss, with when its bytes are due and whether it is
    the last. `stop` ends the attempt."""

    def __init__(
        self, follower: Follower, park: Callable[[float, bool], None], stop: Callable[[], object]
    ) -> None:
        self._follower, self._park, self._stop = follower, park, stop
        self._addresses: list[int] = []
        self._mappings: dict[int, _Mapping] = {}
        self._made: dict[tuple[File, int, int, int], int] = {}  # Addresses, since none is unmapped.
        self._next_address = MAPPING_AREA.start
        self._opened: list[tuple[int, int]] = []  # Addresses and lengths.
        self._kept: dict[tuple[File, int], int] = {}  # Addresses of pages that stay open, the oldest first.
        self._zeros: list[tuple[Attempt, Run, int, int, int]] = []  # With address, offset and length.
        traps.answer("mmap", self._map)
        self._take_over()

    def close_zeros(self) -> None:
        """Asks for what was touched of them."""
        while self._zeros:
            attempt, run, address, offset, length = self._zeros.pop()
            present = ctypes.create_string_buffer(length // PAGE)
            traps.call("mincore", address, length, ctypes.addressof(present))
            run.zeros_end = 0
            for pages in _TOUCHED.finditer(present.raw):
                begin, end = offset + pages.start() * PAGE, offset + pages.end() * PAGE
                self._follower.request(attempt, run, begin, end)
                if begin == offset and end > run.end:
                    run.end, run.accesses = end, run.accesses + 1
            _close(address, length)

    def close_all(self) -> None:
        """But for single pages with their real bytes, which most likely are an index."""
        self.close_zeros()
        while len(self._kept) > _MOST_KEPT:
            _close(self._kept.pop(next(iter(self._kept))), PAGE)
        while self._opened:
            _close(*self._opened.pop())

    def close_pages_of(self, runs: list[Run]) -> None:
        """So that their sample shows them again."""
        for run in runs:
            for offset in range(run.begin, min(run.end, run.begin + 2 * PAGE), PAGE):
                if address := self._kept.pop((run.file, offset), None):
                    _close(address, PAGE)

    def _take_over(self) -> None:
        devices = {b"%02x:%02x" % (os.major(each), os.minor(each)) for each in self._follower.files.devices}
        with open("/proc/self/maps", "rb") as table:
            rows = [row for line in table if (row := line.rstrip(b"\n").split(maxsplit=5))[3] in devices]
        programs = {row[5] for row in rows if b"x" in row[1]}
        for addresses, access, offset, _, _, name in rows:
            path = name.replace(b"\\012", b"\n")
            if name not in programs and os.path.isfile(path):
                begin, end = (int(address, 16) for address in addresses.split(b"-"))
                file = self._follower.files.of_path(path, os.stat(path))
                self._add(_Mapping(begin, end - begin, file, int(offset, 16), b"w" not in access))
                self._opened.append((begin, end - begin))
        self.close_all()

    def _add(self, mapping: _Mapping) -> _Mapping:
        if not self._mappings:
            traps.catch_faults(self._mend)
        bisect.insort(self._addresses, mapping.address)
        self._mappings[mapping.address] = mapping
        return mapping

    def _map(
        self, _hint: int, length: int, access: int, _flags: int, descriptor: int, offset: int
    ) -> int | None:
        file = self._follower.files.of_descriptor(ctypes.c_int(descriptor).value)
        if not file or access & mmap.PROT_EXEC or length <= 0 or offset % PAGE:
            return None
        attempt = self._follower.attempt
        if attempt and file in attempt.whole and not attempt.is_probe:
            return None
        length += -length % PAGE
        key = file, offset, length, access
        if key not in self._made:
            address = traps.call("mmap", self._next_address, length, 0, _BLANK, -1)
            if address != self._next_address or address + length not in MAPPING_AREA:
                traps.call("munmap", address, length)
                return None
            self._next_address += length
            self._made[key] = self._add(
                _Mapping(address, length, file, offset, not access & mmap.PROT_WRITE)
            ).address
        return self._made[key]

    def _mend(self, address: int) -> bool:
        mapping = self._mappings[self._addresses[bisect.bisect(self._addresses, address) - 1]]
        address -= address % PAGE
        file, begin = mapping.file, mapping.offset + address - mapping.address
        room = min(mapping.offset + mapping.length, file.size + -file.size % PAGE) - begin
        if address < mapping.address or room <= 0:
            return False
        attempt = self._follower.attempt
        if file.whole_at <= time.monotonic():
            # Nothing more is to be learnt of it, so it is left open.
            flags, descriptor = mmap.MAP_PRIVATE | MAP_FIXED, self._follower.files.descriptor(file)
            length = begin + room - mapping.offset
            self.close_all()
            traps.call("mmap", mapping.address, length, _READ_WRITE, flags, descriptor, mapping.offset)
        elif not attempt:
            self._load(mapping, address, begin, min(room, _FOR_SAMPLER))
        elif file in attempt.whole:
            length = min(room, max(PAGE, attempt.whole[file] // 2 // PAGE * PAGE))
            attempt.whole[file] += length
            self._load(mapping, address, begin, length)
        else:
            self._follow(attempt, mapping, address, begin, room)
        return True

    def _follow(self, attempt: Attempt, mapping: _Mapping, address: int, begin: int, room: int) -> None:
        file, is_watched = mapping.file, attempt.is_probe or self._follower.is_learning()
        give, run = self._follower.decide(attempt, file, begin, begin + PAGE, is_mapped=True)
        if give in (Give.ZEROS, Give.JUNK):
            length = min(room, run.zeros_end - begin)
            # Memory that can be written counts against the copy's limit.
            traps.call("mprotect", address, length, mmap.PROT_READ if mapping.is_read_only else _READ_WRITE)
            if give is Give.ZEROS:
                self._zeros.append((attempt, run, address, begin, length))
            else:
                self._opened.append((address, length))
        else:
            if give is Give.NOTHING:
                due = file.arrival(begin, begin + PAGE)  # It may just have been forgotten.
                self._park(due if due < math.inf else 0, run.site.is_last)
            # A long run is opened in growing steps.
            length = min(room, max(PAGE, (begin - run.begin) // 8 // PAGE * PAGE))
            if length > PAGE and file.arrival(begin, begin + length) > time.monotonic():
                length = PAGE
            run.end = max(run.end, begin + length)
            self._load(mapping, address, begin, length)
            if (
                run.end - run.begin == PAGE
                and not is_watched
                and self._kept.get((file, begin), address) == address
            ):
                self._kept[file, begin] = self._opened.pop()[0]
        if attempt.must_stop or attempt.reading.is_done:
            self._stop()
        elif give is Give.ZEROS or attempt.is_in_last_call or is_watched:
            # Zeros may reach over an index, so they must be gone before the next call into C.
            traps.interrupt()

    def _load(self, mapping: _Mapping, address: int, begin: int, length: int) -> None:
        self._opened.append((address, length))
        traps.call("mprotect", address, length, _READ_WRITE)
        self._follower.files.read_into(address, mapping.file, begin, begin + length)


def _close(address: int, length: int) -> None:
    traps.call("mmap", address, length, 0, _BLANK | MAP_FIXED, -1)
