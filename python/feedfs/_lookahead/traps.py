"""Runs Python in the place of a trapped system call or a page fault, whichever library it comes from.

The kernel turns either into a signal to the same thread. That comes at a point where the code may block
anyway, so unlike other signals' handlers these may run Python.
"""

from __future__ import annotations

import ctypes
import errno
import os
import signal
import struct
import sys
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from . import seccomp
from .seccomp import libc

INTERRUPT = signal.SIGUSR2
_SA_SIGINFO, _SA_NODEFER = 4, 0x40000000
# Counted in words of a ucontext_t.
_NUMBER, _RESULT, _STACK, _CODE = (31, 23, 54, 55) if seccomp.MACHINE == "aarch64" else (18, 18, 20, 21)
_ARGUMENTS = range(23, 29) if seccomp.MACHINE == "aarch64" else (13, 14, 17, 7, 5, 6)
_ADDRESS = 2  # Of a siginfo_t.

_Words = ctypes.POINTER(ctypes.c_long)
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, _Words, _Words)
_syscall = ctypes.CFUNCTYPE(*8 * [ctypes.c_long], use_errno=True)(("syscall", libc))
_context = (ctypes.c_long * 1024)()
_handlers = []  # They must stay alive.
_answers: dict[int, Callable[..., int | None]] = {}
_names = {number: name for name, number in seccomp.NUMBERS.items()}


def call(name: str, *arguments: int) -> int:
    """Makes a system call, or raises OSError."""
    return seccomp.checked(_syscall(seccomp.NUMBERS[name], *(*arguments, 0, 0, 0, 0, 0)[:6]), name)


def answer(name: str, function: Callable[..., int | None]) -> None:
    """`function` gets the six arguments. It raises OSError, or returns the result. None lets the call be."""
    if name in seccomp.NUMBERS:
        _answers[seccomp.NUMBERS[name]] = function


def catch_calls() -> None:
    _install(signal.SIGSYS, _on_call)


def catch_faults(mend: Callable[[int], bool]) -> None:
    """`mend` gets the address. If it returns False or raises, the process crashes as it would have."""

    def on_fault(info: Any, _registers: Any) -> None:
        mended = False
        try:
            mended = mend(info[_ADDRESS])
        finally:
            if not mended:
                libc.signal(signal.SIGSEGV, None)

    _install(signal.SIGSEGV, on_fault)


def call_dataset(fetch: Callable[[Any], object], index: Any) -> object:
    """What lies below this frame is the copy's own."""
    return fetch(index)


def is_answering(frame: FrameType | None) -> bool:
    while frame and frame.f_code is not _on_signal.__code__:
        if frame.f_code is call_dataset.__code__:
            return False
        frame = frame.f_back
    return frame is not None


def place() -> int:
    """In a trap: a number for the lines of Python that led to it."""
    return _place_of(_trap().f_back)


def place_and_stack() -> tuple[int, int]:
    """With the stack pointer, which tells apart the ways that C code has taken since those lines."""
    trap = _trap()
    return _place_of(trap.f_back), trap.f_locals["registers"][_STACK]


def library() -> bytes:
    """In a trap: the name of the file whose code was running."""
    found = (ctypes.c_char_p * 4)()
    libc.dladdr(ctypes.c_void_p(_trap().f_locals["registers"][_CODE]), found)
    return os.path.basename(found[0] or b"")


def stack_pointer() -> int:
    libc.getcontext(_context)
    return int(_context[_STACK])


def interrupt() -> None:
    """Python runs its handler once the trap has been left."""
    signal.pthread_kill(threading.get_ident(), INTERRUPT)


def _install(number: int, function: Callable[[Any, Any], None]) -> None:
    _handlers.append(_Handler(partial(_on_signal, function)))
    address = ctypes.cast(_handlers[-1], ctypes.c_void_p).value
    # INTERRUPT is held back meanwhile, so that its exception is raised in the caller and not in here.
    action = struct.pack("PQ120xiP", address, 1 << INTERRUPT - 1, _SA_SIGINFO | _SA_NODEFER, 0)
    seccomp.checked(libc.sigaction(number, action, None), "sigaction")


def _on_signal(function: Callable[[Any, Any], None], _number: int, info: Any, registers: Any) -> None:
    function(info, registers)


def _on_call(_info: Any, registers: Any) -> None:
    number, arguments = registers[_NUMBER], [registers[each] for each in _ARGUMENTS]
    registers[_RESULT] = -errno.EIO
    try:
        result = _answers[number](*arguments) if number in _answers else None
        registers[_RESULT] = _let_through(_names[number], arguments) if result is None else result
    except OSError as error:
        registers[_RESULT] = -(error.errno or errno.EIO)


def _let_through(name: str, arguments: list[int]) -> int:
    if name == "mmap":
        arguments[4] = arguments[4] & 0xFFFFFFFF | seccomp.APPROVED << 32
    else:
        arguments[5] = seccomp.APPROVED
    return call(name, *arguments)


def _trap() -> FrameType:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code is not _on_signal.__code__:
        frame = frame.f_back
    return frame


def _place_of(frame: FrameType | None) -> int:
    calls = []
    while frame and (code := frame.f_code) is not call_dataset.__code__:
        calls.append((code.co_name, frame.f_lineno))
        frame = frame.f_back
    return hash(tuple(calls))
