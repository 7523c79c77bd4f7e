"""A helper program's end of what base/wire.h describes."""

from __future__ import annotations

import socket
import struct

DONE, FAILED, UNUSABLE = b"D", b"F", b"U"
_SIZE = struct.Struct("=Q")


class Wire:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=0)

    def answer(self, verdict: bytes, body: bytes | bytearray | str) -> None:
        data = body.encode(errors="surrogateescape") if isinstance(body, str) else body
        self._socket.sendall(_SIZE.pack(1 + len(data)) + verdict + data)

    def receive(self) -> bytearray | None:
        """None once feedfs has gone."""
        head = self._take(_SIZE.size)
        return head and self._take(_SIZE.unpack(head)[0])

    def _take(self, size: int) -> bytearray | None:
        rest = memoryview(data := bytearray(size))
        while rest:
            count = self._socket.recv_into(rest, 0, socket.MSG_WAITALL)
            if not count:
                return None
            rest = rest[count:]
        return data
