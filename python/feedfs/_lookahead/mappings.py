"""Sees which pages of a mount's mapped files a sample touches, also if they were mapped before the fork.

Each mapping is replaced with memory that faults when it is touched. A fault is mended as the follower
decides: with the page's bytes, or with a stretch of zeros, of which the kernel later tells what was touched.
"""

from __future__ import annotations

import bisect
import ctypes
import mmap
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from . import traps
from .follower import Attempt, Follower, Give
from .open_files import PAGE, File
from .seccomp import MAPPING_AREA
from .sites import Run

_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000
_BLANK = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
_FAULTS_WHEN_HOT, _MOST_COUNTED = 3, 1 << 15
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
    """A fault cannot fail, so `park` is called for a miss, with when its bytes are due. `stop` ends the attempt."""

    def __init__(self, follower: Follower, park: Callable[[float], None], stop: Callable[[], object]) -> None:
        self._follower, self._park, self._stop = follower, park, stop
        self._addresses: list[int] = []
        self._mappings: dict[int, _Mapping] = {}
        self._made: dict[tuple[File, int, int, int], int] = {}  # Addresses, since none is unmapped.
        self._next_address = MAPPING_AREA.start
        self._opened: list[tuple[int, int]] = []  # Addresses and lengths.
        self._faults: dict[int, int] = {}  # By page: the samples that found it there already.
        self._zeros: list[tuple[Attempt, Run, int, int, int]] = []  # With address, offset and length.
        traps.answer("mmap", self._map)
        self._take_over()

    def close_all(self) -> None:
        """Asks for what was touched of the zeros, and has all but the hottest pages fault again."""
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
        if len(self._faults) > _MOST_COUNTED:
            self._opened += [(page, PAGE) for page, count in self._faults.items() if count >= _FAULTS_WHEN_HOT]
            self._faults = {}
        while self._opened:
            traps.call("mmap", *self._opened.pop(), 0, _BLANK | _MAP_FIXED, -1)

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

    def _map(self, _hint: int, length: int, access: int, _flags: int, descriptor: int, offset: int) -> int | None:
        file = self._follower.files.of_descriptor(ctypes.c_int(descriptor).value)
        if not file or access & mmap.PROT_EXEC or length <= 0 or offset % PAGE:
            return None
        length += -length % PAGE
        key = file, offset, length, access
        if key not in self._made:
            address = traps.call("mmap", self._next_address, length, 0, _BLANK, -1)
            if address != self._next_address or address + length not in MAPPING_AREA:
                traps.call("munmap", address, length)
                return None
            self._next_address += length
            self._made[key] = self._add(_Mapping(address, length, file, offset, not access & mmap.PROT_WRITE)).address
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
            flags, descriptor = mmap.MAP_PRIVATE | _MAP_FIXED, self._follower.files.descriptor(file)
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
        file, runs = mapping.file, len(attempt.reading.runs)
        give, run = self._follower.decide(attempt, file, begin, begin + PAGE, is_mapped=True)
        is_new = len(attempt.reading.runs) > runs
        if give in (Give.ZEROS, Give.JUNK):
            length = min(room, run.zeros_end - begin)
            # Memory that can be written counts against the copy's limit.
            self._open(address, length, mmap.PROT_READ if mapping.is_read_only else _READ_WRITE)
            if give is Give.ZEROS:
                self._zeros.append((attempt, run, address, begin, length))
        else:
            if give is Give.NOTHING:
                self._park(file.arrival(begin, begin + PAGE))
            # A long run is opened in growing steps.
            length = min(room, max(PAGE, (begin - run.begin) // 8 // PAGE * PAGE))
            if length > PAGE and file.arrival(begin, begin + length) > time.monotonic():
                length = PAGE
            run.end = max(run.end, begin + length)
            self._load(mapping, address, begin, length)
            if is_new and give is Give.BYTES and length == PAGE and not attempt.is_probe:
                self._faults[address] = self._faults.get(address, 0) + 1
                if self._faults[address] >= _FAULTS_WHEN_HOT:
                    self._opened.pop()
        if attempt.must_stop or attempt.reading.is_done:
            self._stop()
        elif give is Give.ZEROS:
            # They may reach over an index, so they must be gone before the next call into C.
            traps.interrupt()

    def _open(self, address: int, length: int, access: int = _READ_WRITE) -> None:
        self._opened.append((address, length))
        traps.call("mprotect", address, length, access)

    def _load(self, mapping: _Mapping, address: int, begin: int, length: int) -> None:
        self._open(address, length)
        self._follower.files.read_into(address, mapping.file, begin, begin + length)
