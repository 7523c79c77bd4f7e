"""Answers every open in a copy, whether Python or a C library makes it."""

from __future__ import annotations

import ctypes
import errno
import os
import stat
from collections.abc import Callable

from . import seccomp, traps

_AT_FDCWD = -100
_HARMLESS_DEVICES = {os.makedev(1, minor) for minor in (3, 5, 8, 9)}  # null, zero, random and urandom


def is_harmless(file: os.stat_result) -> bool:
    """Whether it can be read without taking anything from others, as a pipe, a terminal or a GPU cannot."""
    if stat.S_ISCHR(file.st_mode):
        return file.st_rdev in _HARMLESS_DEVICES
    return stat.S_ISREG(file.st_mode) or stat.S_ISDIR(file.st_mode)


class Opens:
    """Files open for reading alone, and what is written goes to /dev/null.

    `redirect` is asked about each regular file, with its status. It returns the path to open in its place, or
    raises OSError.
    """

    def __init__(self, null: int) -> None:
        self.redirect: Callable[[bytes, os.stat_result], bytes] | None = None
        self._null = null
        traps.answer("open", lambda path, flags, *_: self._open(_AT_FDCWD, path, flags))
        traps.answer("openat", lambda folder, path, flags, *_: self._open(folder, path, flags))

    def _open(self, folder: int, address: int, flags: int) -> int:
        path, flags = ctypes.string_at(address), flags & 0x7FFFFFFF
        if (folder := ctypes.c_int(folder).value) != _AT_FDCWD and not path.startswith(b"/"):
            path = os.path.join(os.readlink(b"/proc/self/fd/%d" % folder), path)
        anew = flags & (os.O_WRONLY | os.O_TRUNC) or flags & os.O_TMPFILE == os.O_TMPFILE
        if anew or (flags & os.O_CREAT and not os.path.exists(path)):
            return os.dup(self._null)
        file = os.stat(path)
        if not is_harmless(file):
            raise OSError(errno.EACCES, "")
        if self.redirect and stat.S_ISREG(file.st_mode) and not flags & os.O_DIRECTORY:
            path = self.redirect(path, file)
        return open_untrapped(path, flags & ~(seccomp.WRITING | os.O_EXCL))


def open_untrapped(path: bytes, flags: int = os.O_RDONLY) -> int:
    name = ctypes.create_string_buffer(path)
    return traps.call("openat", _AT_FDCWD, ctypes.addressof(name), flags, 0, seccomp.APPROVED)
