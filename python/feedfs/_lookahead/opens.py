"""Answers every open in a copy, whether Python or a C library makes it.

The kernel turns the call into a signal to the same thread. That comes at a point where the caller expects to
block, so unlike other signals' handlers this one may run Python.
"""

from __future__ import annotations

import ctypes
import errno
import os
import signal
import stat
import struct
import sys
from collections.abc import Callable
from types import FrameType

from . import seccomp
from .seccomp import libc

INTERRUPT = signal.SIGUSR2
_AT_FDCWD = -100
_SA_SIGINFO, _SA_NODEFER = 4, 0x40000000
# Counted in words of a ucontext_t: the call's number, its first three arguments, and its result.
_NUMBER, *_ARGUMENTS, _RESULT = (31, 23, 24, 25, 23) if seccomp.MACHINE == "aarch64" else (18, 13, 14, 17, 18)
_HARMLESS_DEVICES = {os.makedev(1, minor) for minor in (3, 5, 8, 9)}  # null, zero, random and urandom


def is_harmless(file: os.stat_result) -> bool:
    """Whether it can be read without taking anything from others, as a pipe, a terminal or a GPU cannot."""
    if stat.S_ISCHR(file.st_mode):
        return file.st_rdev in _HARMLESS_DEVICES
    return stat.S_ISREG(file.st_mode) or stat.S_ISDIR(file.st_mode)


class Opens:
    """Files open for reading alone, and what is written goes to /dev/null.

    `redirect` is asked about each regular file, with its device. It returns the path to open in its place, or
    raises OSError.
    """

    def __init__(self, null: int) -> None:
        self.redirect: Callable[[bytes, int], bytes] | None = None
        self._null = null
        self._handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_long))(
            self._on_signal
        )
        address = ctypes.cast(self._handler, ctypes.c_void_p).value
        # INTERRUPT is held back meanwhile, so that its exception is raised in the caller and not in here.
        action = struct.pack("PQ120xiP", address, 1 << INTERRUPT - 1, _SA_SIGINFO | _SA_NODEFER, 0)
        seccomp.checked(libc.sigaction(signal.SIGSYS, action, None), "sigaction")

    @staticmethod
    def is_answering(frame: FrameType | None) -> bool:
        while frame and frame.f_code is not Opens._on_signal.__code__:
            frame = frame.f_back
        return frame is not None

    @staticmethod
    def caller() -> FrameType | None:
        """For `redirect`: the frame that is opening the file."""
        return sys._getframe(3).f_back

    def _on_signal(self, _number: int, _info: int, registers: ctypes._Pointer[ctypes.c_long]) -> None:
        arguments = [registers[place] for place in _ARGUMENTS]
        folder, path, flags = arguments if registers[_NUMBER] == _OPENAT else (_AT_FDCWD, *arguments[:2])
        registers[_RESULT] = -errno.EIO
        try:
            name = ctypes.string_at(path)
            if (folder := ctypes.c_int(folder).value) != _AT_FDCWD and not name.startswith(b"/"):
                name = os.path.join(os.readlink(b"/proc/self/fd/%d" % folder), name)
            registers[_RESULT] = self._open(name, flags & 0x7FFFFFFF)
        except OSError as error:
            registers[_RESULT] = -(error.errno or errno.EIO)

    def _open(self, path: bytes, flags: int) -> int:
        anew = flags & (os.O_WRONLY | os.O_TRUNC) or flags & os.O_TMPFILE == os.O_TMPFILE
        if anew or (flags & os.O_CREAT and not os.path.exists(path)):
            return os.dup(self._null)
        file = os.stat(path)
        if not is_harmless(file):
            raise OSError(errno.EACCES, "")
        if self.redirect and stat.S_ISREG(file.st_mode) and not flags & os.O_DIRECTORY:
            path = self.redirect(path, file.st_dev)
        flags &= ~(seccomp.WRITING | os.O_EXCL)
        return seccomp.checked(
            libc.syscall(_OPENAT, ctypes.c_long(_AT_FDCWD), path, flags, 0, seccomp.APPROVED), "open"
        )


_OPENAT = seccomp.NUMBERS.get("openat")
