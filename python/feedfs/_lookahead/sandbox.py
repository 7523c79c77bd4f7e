"""Cuts a freshly forked copy off from the trainer and from the world, and bounds what it may take."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import gc
import mmap
import os
import resource
import signal
import struct
import sys
from collections.abc import Collection, Iterator

from . import seccomp, traps
from .opens import Opens, is_harmless
from .seccomp import MAP_FIXED, checked, libc
from .traps import INTERRUPT

WATCHDOG = signal.SIGVTALRM
TIMEOUT = 10  # In seconds, for work that needs no download.
MOST_GROWTH = 1 << 30
_MOST_MEMORY_COPIED = 16 << 20
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
_PR_SET_PDEATHSIG, _MREMAP_TO_ADDRESS = 1, 3

libc.mmap.restype = libc.mremap.restype = ctypes.c_long


class Sandbox:
    """Making it seals this process. All signals must be blocked until then. `kept` are its own pipes."""

    def __init__(self, trainer: int, kept: Collection[int]) -> None:
        gc.freeze()  # The trainer's garbage is not the copy's to finalize.
        sys.settrace(None)
        sys.setprofile(None)
        seccomp.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != trainer:
            os._exit(0)
        self._timer = _take_over_signals()
        self.be_done_within(TIMEOUT)
        null = os.open(os.devnull, os.O_RDWR)
        _replace_descriptors(null, {null, *kept})
        _unshare_memory()
        self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._own_memory, data = self._measure()
        _limit(resource.RLIMIT_DATA, data + 2 * MOST_GROWTH)
        _limit(resource.RLIMIT_CORE, 1)  # Unlike 0, this also stops a dump into a pipe.
        for name, value in (("oom_score_adj", b"1000"), ("comm", b"feedfs-ahead")):
            with contextlib.suppress(OSError), open(f"/proc/self/{name}", "wb") as setting:
                setting.write(value)
        # The only one that it can write. Not every build of Python has os.memfd_create.
        self.blank_file = checked(libc.syscall(seccomp.NUMBERS["memfd_create"], b"feedfs", 0), "memfd_create")
        _keep_malloc_from_opening()
        self.opens = Opens(null)
        traps.catch_calls()
        seccomp.enforce([*kept, self._statm])

    def be_done_within(self, seconds: int) -> None:
        """Unless this is called again by then, the kernel ends the copy."""
        deadline = struct.pack("4l", 0, 0, seconds, 0)
        checked(
            libc.syscall(seccomp.NUMBERS["timer_settime"], self._timer, 0, deadline, None), "timer_settime"
        )

    @contextlib.contextmanager
    def allocating_at_most(self, more: int) -> Iterator[None]:
        def set_limit(soft: int) -> None:
            limits = (ctypes.c_long * 2)(min(soft, hard), hard)
            traps.call("prlimit64", 0, resource.RLIMIT_DATA, ctypes.addressof(limits), 0, seccomp.APPROVED)

        before, hard = resource.getrlimit(resource.RLIMIT_DATA)
        set_limit(self._measure()[1] + more)
        try:
            yield
        finally:
            set_limit(before)

    def has_grown(self) -> bool:
        return self._measure()[0] > self._own_memory + MOST_GROWTH

    def _measure(self) -> tuple[int, int]:
        """The bytes in memory that no file backs, and those that count against RLIMIT_DATA."""
        _, resident, of_files, _, _, data, _ = map(int, os.pread(self._statm, 256, 0).split())
        return (resident - of_files) * mmap.PAGESIZE, data * mmap.PAGESIZE


def _take_over_signals() -> int:
    """Those that are meant for the trainer stay blocked. Returns the watchdog's timer."""
    signal.set_wakeup_fd(-1)
    for number in (*_FAULTS, WATCHDOG, INTERRUPT):
        signal.signal(number, signal.SIG_IGN if number == INTERRUPT else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, (*_FAULTS, WATCHDOG, INTERRUPT, signal.SIGSYS))
    timer, event, monotonic = ctypes.c_int(), struct.pack("Pii48x", 0, WATCHDOG, 0), 1
    checked(
        libc.syscall(seccomp.NUMBERS["timer_create"], monotonic, event, ctypes.byref(timer)), "timer_create"
    )
    return timer.value


def _replace_descriptors(null: int, kept: Collection[int]) -> None:
    """A readable file is opened anew, so that it has its own offset and locks. All else becomes /dev/null."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor in kept:
            continue
        try:
            readable = not fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_WRONLY
        except OSError:
            continue  # It was the listing's own.
        substitute = null
        with contextlib.suppress(OSError):
            if readable and is_harmless(os.fstat(descriptor)):
                substitute = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
                os.lseek(substitute, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(substitute, descriptor)
        if substitute != null:
            os.close(substitute)


def _unshare_memory() -> None:
    """Small mappings, as of locks and counters, are copied. Large ones become read-only, and devices' go."""
    with open("/proc/self/maps", "rb") as table:
        rows = [line.split(maxsplit=5) for line in table if b"s " in line[:44] or b" /dev/" in line]
    mappings = []
    for addresses, access, *_, name in rows:
        begin, end = (int(address, 16) for address in addresses.split(b"-"))
        mappings.append((end - begin, begin, access, name))
    room = _MOST_MEMORY_COPIED
    for length, begin, access, name in sorted(mappings):
        address, size = ctypes.c_void_p(begin), ctypes.c_size_t(length)
        private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        if name.startswith((b"/dev/", b"anon_inode:")) and not name.startswith((b"/dev/shm/", b"/dev/zero")):
            checked(libc.mmap(address, size, 0, private | MAP_FIXED, -1, ctypes.c_long(0)), "mmap")
        elif access[1:2] + access[3:] != b"ws":
            continue
        elif length <= room:
            room -= length
            both = mmap.PROT_READ | mmap.PROT_WRITE
            copy = ctypes.c_void_p(
                checked(libc.mmap(None, size, both, private, -1, ctypes.c_long(0)), "mmap")
            )
            ctypes.memmove(copy, address, length)
            checked(libc.mremap(copy, size, size, _MREMAP_TO_ADDRESS, address), "mremap")
        else:
            checked(libc.mprotect(address, size, mmap.PROT_READ), "mprotect")


def _keep_malloc_from_opening() -> None:
    """glibc's opens files to count the cores and to shrink a heap, and a trap cannot run Python inside it."""
    trim_threshold, mmap_threshold, arena_max = -1, -3, -8
    if hasattr(libc, "mallopt"):
        for option, value in ((arena_max, 1), (trim_threshold, 1 << 27), (mmap_threshold, 1 << 24)):
            libc.mallopt(option, value)


def _limit(kind: int, most: int) -> None:
    limits = [
        most if each == resource.RLIM_INFINITY else min(each, most) for each in resource.getrlimit(kind)
    ]
    resource.setrlimit(kind, (limits[0], limits[1]))
