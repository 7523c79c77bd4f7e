"""Answers a copy's reads from the files of a mount, as the follower decides."""

from __future__ import annotations

import ctypes
import errno
import os
import time
from collections.abc import Callable

from . import traps
from .follower import Follower, Give

_MOST_BUFFERS = 1024


class Reads:
    """`refuse` stops the attempt, and returns the error that the read is to fail with."""

    def __init__(self, follower: Follower, refuse: Callable[[], OSError]) -> None:
        self._follower, self._refuse = follower, refuse
        traps.answer("read", lambda file, address, size, *_: self._read(file, [(address, size)], None))
        traps.answer("pread64", lambda file, address, size, at, *_: self._read(file, [(address, size)], at))
        traps.answer("readv", lambda file, vector, count, *_: self._read(file, _buffers(vector, count), None))
        traps.answer(
            "preadv", lambda file, vector, count, at, *_: self._read(file, _buffers(vector, count), at)
        )

    def _read(self, descriptor: int, buffers: list[tuple[int, int]], at: int | None) -> int | None:
        follower, descriptor = self._follower, ctypes.c_int(descriptor).value
        if not (attempt := follower.attempt) or not (file := follower.files.of_descriptor(descriptor)):
            return None
        begin = os.lseek(descriptor, 0, os.SEEK_CUR) if at is None else at
        end = min(file.size, begin + sum(size for _, size in buffers))
        if not 0 <= begin < end:
            return None
        if attempt.must_stop and follower.in_main_thread():
            raise self._refuse()
        if file in attempt.whole:
            attempt.whole[file] += end - begin
            return None
        give = Give.BYTES
        if file.whole_at > time.monotonic():
            give = follower.decide(attempt, file, begin, end, is_mapped=False)[0]
        if give is Give.NOTHING:
            attempt.must_stop = True
            raise self._refuse()
        position = begin
        for address, room in buffers:
            size = min(room, end - position)
            if give is Give.ZEROS:
                ctypes.memset(address, 0, size)
            elif follower.files.read_into(address, file, position, position + size) < size:
                raise OSError(errno.EIO, "")
            position += size
        if at is None:
            os.lseek(descriptor, end, os.SEEK_SET)
        return end - begin


def _buffers(vector: int, count: int) -> list[tuple[int, int]]:
    words = (ctypes.c_long * (2 * min(count & 0xFFFFFFFF, _MOST_BUFFERS))).from_address(vector)
    return [*zip(words[::2], words[1::2])]
