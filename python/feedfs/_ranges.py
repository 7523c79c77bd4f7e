"""Announces the parts of large files that a loop of the user's own is going to read."""

from __future__ import annotations

import functools
import itertools
import mmap
import operator
import os
from collections.abc import Iterable
from typing import Any

from ._mounts import Channel, Range, StrPath, feedfs_devices

_PIECE = 4096
_MOST_OFFSET = 1 << 62
# Shorter rows are cheaper to fault in page by page than with the 128 KiB that are read around a fault.
_SHORT_ROW = 64 << 10


def announce_ranges(path: StrPath, ranges: Iterable[tuple[int, int]]) -> None:
    """Announces that these bytes of a file are going to be read, in about this order.

    Each is an offset and a length. A later call for the same file continues the order.
    """
    _send(_channel_for(path), path, ranges)


def announce_rows(array: Any, rows: Any, length: int = 1) -> None:
    """Announces that `array[row : row + length]` is going to be read for each of `rows`, in about this order.

    `array` is a numpy.memmap, as numpy.load gives with mmap_mode, or a view of one. `rows` is any iterable,
    array or tensor of indices. A later call for the same file continues the order.
    """
    if not (devices := feedfs_devices()):
        return
    whole = array
    while hasattr(getattr(whole, "base", None), "__array_interface__"):
        whole = whole.base
    if not getattr(whole, "filename", None):
        return Channel().warn("the array maps no file; give a numpy.memmap, or call announce_ranges")
    if os.stat(whole.filename).st_dev not in devices:
        return
    channel, (count, *row_shape), (step, *steps) = _channel_for(whole.filename), array.shape, array.strides
    row_size = array.itemsize + sum((size - 1) * each for size, each in zip(row_shape, steps))
    if min(array.strides) < 0 or (count > 1 and row_size > step):
        return channel.warn("the array's rows do not lie one after another in its file; call announce_ranges")
    first = whole.offset + array.ctypes.data - whole.ctypes.data
    if (length - 1) * step + row_size < _SHORT_ROW:
        whole.base.madvise(mmap.MADV_RANDOM)

    def range_of(row: int) -> tuple[int, int]:
        if not -count <= (row := operator.index(row)) < count:
            channel.warn(f"the array has no row {row}, only {count} rows")
            return 0, 0
        row %= count
        return first + row * step, (min(length, count - row) - 1) * step + row_size

    _send(
        channel,
        whole.filename,
        map(range_of, rows.reshape(-1).tolist() if hasattr(rows, "reshape") else rows),
    )


def _send(channel: Channel, path: StrPath, ranges: Iterable[tuple[int, int]]) -> None:
    remaining = iter(ranges)
    while piece := [
        Range(path, int(offset), int(size)) for offset, size in itertools.islice(remaining, _PIECE)
    ]:
        sound = [
            each for each in piece if 0 <= each.offset < _MOST_OFFSET and 0 <= each.length < _MOST_OFFSET
        ]
        if len(sound) < len(piece):
            channel.warn(
                "a range has a negative or huge number; give each as an offset and a length, in bytes"
            )
        channel.send(each for each in sound if each.length)


def _channel_for(path: StrPath) -> Channel:
    return Channel(token=_token_for(os.getpid(), os.path.abspath(os.fsencode(path))))


@functools.lru_cache(4096)
def _token_for(_process: int, _path: bytes) -> int:
    return int.from_bytes(os.urandom(8), "big")
