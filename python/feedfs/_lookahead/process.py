"""Forks a sandboxed copy of this process, and carries messages between the two."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import contextvars
import gc
import marshal
import os
import select
import signal
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, compress, repeat, starmap
from operator import methodcaller
from typing import Any, NoReturn

from . import seccomp
from .sandbox import MOST_GROWTH, TIMEOUT, WATCHDOG, Sandbox

LONGEST_REST = 600  # In seconds. After that a copy ends, and another is made when one is needed.
_MOST_UNSENT = 4 << 20
_QUIET = ("ignore", None, Warning, None, 0)

_unreaped: list[int] = []
_copies: weakref.WeakSet[Copy] = weakref.WeakSet()


class Ended(Exception):
    """A copy has ended, or is to. With a problem, it did not finish its work; `kind` tells what may help."""

    def __init__(self, problem: str = "", kind: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.kind = kind


def is_own(error: BaseException) -> bool:
    """Otherwise it may come from one of the script's signal handlers, and must reach the script."""
    step = error.__traceback__
    while step and step.tb_next:
        step = step.tb_next
    return step is None or step.tb_frame.f_globals.get("__package__") == __package__


def grown() -> Ended:
    return Ended(f"the dataset took more than {MOST_GROWTH >> 30} GiB of further memory in the copy")


class Link:
    """One end of a pair of pipes, for what marshal can hold. Sending never blocks."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._received, self._unsent = bytearray(), bytearray()
        os.set_blocking(outgoing, False)

    def send(self, message: Any) -> None:
        data = marshal.dumps(message)
        self._unsent += len(data).to_bytes(4, "big") + data
        self._write()

    def backlog(self) -> int:
        return len(self._unsent)

    def receive(self, seconds: float) -> list[Any]:
        """Waits for the first that long at most. Raises EOFError once the other end has gone."""
        deadline, messages = time.monotonic() + seconds, list[Any]()
        while True:
            poll = select.poll()
            poll.register(self._incoming, select.POLLIN)
            if self._unsent:
                poll.register(self._outgoing, select.POLLOUT)
            ready = dict(poll.poll(1000 * max(0, deadline - time.monotonic())))
            self._write()
            if self._incoming in ready:
                if not (data := os.read(self._incoming, 1 << 16)):
                    raise EOFError
                self._received += data
                while len(self._received) >= (end := 4 + int.from_bytes(self._received[:4], "big")):
                    messages.append(marshal.loads(self._received[4:end]))
                    del self._received[:end]
            if messages or not ready:
                return messages

    def flush(self) -> None:
        os.set_blocking(self._outgoing, True)
        while self._unsent:
            self._write()

    def _write(self) -> None:
        with contextlib.suppress(BlockingIOError):
            del self._unsent[: os.write(self._outgoing, self._unsent) if self._unsent else 0]


class Copy:
    """The trainer's handle. `work` runs in the copy, and may raise Ended. Messages are (name, *values)."""

    def __init__(self, work: Callable[[Sandbox, Link], None]) -> None:
        _check_machine()
        _reap()
        self._owner = os.getpid()
        self._pid = 0
        self._descriptors: list[int] = []
        self._last_words: tuple[str, ...] = ()  # An exception would keep the script's frames alive.
        try:
            self._descriptors += os.pipe()
            self._descriptors += os.pipe()
            # The trainer keeps the reading end too, so that it never gets a SIGPIPE.
            down_out, down_in, up_out, up_in = self._descriptors
            self._link = Link(up_out, down_in)
            self._pid = _fork(work, down_out, up_in)
            os.close(self._descriptors.pop())
            _copies.add(self)
        except (OSError, RuntimeError) as error:
            self.end()
            if not is_own(error):
                raise
            raise Ended(f"the trainer could not be forked: {error}") from None

    def __del__(self) -> None:
        if getattr(self, "_descriptors", None) and not sys.is_finalizing():
            self.end()

    def is_ours(self) -> bool:
        """Workers are forked with their trainer's handles."""
        return self._owner == os.getpid()

    def send(self, message: Any) -> None:
        if not self._descriptors:
            raise Ended
        if self._link.backlog() > _MOST_UNSENT:
            raise Ended("the copy stopped listening")
        self._link.send(message)

    def receive(self, seconds: float = 0) -> list[Any]:
        """Raises Ended, once all that the copy said has been taken."""
        if self._last_words or not self._descriptors:
            raise Ended(*self._last_words)
        try:
            messages = self._link.receive(seconds)
        except EOFError:
            raise _explain(self.end()) from None
        if messages and messages[-1][0] == "ended":
            self._last_words = messages.pop()[1:]
            return messages or self.receive()
        return messages

    def end(self) -> int | None:
        """Returns the status for wait(), if that can be had at once."""
        if not self.is_ours():
            return None
        pid, self._pid = self._pid, 0
        while self._descriptors:
            os.close(self._descriptors.pop())
        # A script that ignores SIGCHLD, or waits for any child, has reaped it; the number may be another's.
        with contextlib.suppress(ChildProcessError):
            for _ in range(100 if pid else 0):
                reaped, status = os.waitpid(pid, os.WNOHANG)
                if reaped:
                    return status
                os.kill(pid, signal.SIGKILL)
                time.sleep(0.001)
            _unreaped.extend([pid] if pid else [])
        return None


@atexit.register
def _end_all() -> None:
    """The kernel would kill them too, but only once the trainer has gone."""
    for copy in [*_copies]:
        copy.end()


def _reap() -> None:
    for pid in [*_unreaped]:
        with contextlib.suppress(ChildProcessError):
            if not os.waitpid(pid, os.WNOHANG)[0]:
                continue
        _unreaped.remove(pid)


def _explain(status: int | None) -> Ended:
    if status is None or not os.WIFSIGNALED(status):
        return Ended("the dataset or its sampler made the copy exit", "crashed")
    if os.WTERMSIG(status) == WATCHDOG:
        return Ended(
            f"the copy hung for {TIMEOUT} s or more, as on a lock or a queue that another thread serves",
            "crashed",
        )
    return Ended(f"the copy crashed ({signal.strsignal(os.WTERMSIG(status))})", "crashed")


def _check_machine() -> None:
    if not seccomp.IS_SUPPORTED:
        raise Ended(f"there is no sandbox for {seccomp.MACHINE}", "lasting")
    version = tuple(
        int("0" + "".join(filter(str.isdigit, part[:2]))) for part in os.uname().release.split(".")[:2]
    )
    if version < (5, 12):
        with open("/proc/self/maps", "rb") as maps:
            if b"/dev/infiniband/" in maps.read():
                raise Ended("before Linux 5.12, a fork can disturb a process that uses RDMA", "lasting")


def _other_threads_objects() -> list[object]:
    """Python drops these in a forked child, and would run their finalizers before it can be sealed."""
    if len(sys._current_frames()) == 1:
        return []
    # While the list of all objects exists, another thread would fail to finish a tuple. So it is made,
    # searched and emptied within one call into C, which lets no other thread run.
    everything, holders = list[object](), list[object]()
    is_holder = map(issubclass, map(type, everything), repeat((_thread._local, contextvars.Context)))
    steps = (
        partial(everything.extend, chain.from_iterable(starmap(gc.get_objects, [()]))),
        partial(holders.extend, compress(everything, is_holder)),
        everything.clear,
    )
    list(map(methodcaller("__call__"), steps))
    tables = gc.get_referents(*holders)
    return [holders, tables, gc.get_referents(*tables)]


def _fork(work: Callable[[Sandbox, Link], None], incoming: int, outgoing: int) -> int:
    trainer, thread, sealed = os.getpid(), _thread.get_ident(), list[Sandbox]()

    def seal() -> None:
        if sealed or _thread.get_ident() != thread:
            return
        try:
            sealed.append(Sandbox(trainer, (incoming, outgoing)))
        except BaseException as error:
            _leave(Link(incoming, outgoing), Ended(f"the copy could not be sandboxed: {error}", "lasting"))

    first_in_child = getattr(sys.modules.get("_feedfs_startup"), "first_in_child", [])
    kept, collecting = list[object](), gc.isenabled()
    signals, filters = signal.pthread_sigmask(signal.SIG_BLOCK, ()), warnings.filters
    assert isinstance(filters, list)
    first_in_child.append(seal)
    filters.insert(0, _QUIET)  # Python and some libraries warn of a fork beside threads.
    try:
        gc.disable()
        kept += _other_threads_objects()
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        if (pid := os.fork()) == 0:
            seal()
            _work_and_leave(work, sealed[0], Link(incoming, outgoing))
    finally:
        if os.getpid() != trainer:
            os._exit(1)
        del kept
        filters.remove(_QUIET)
        first_in_child.remove(seal)
        if collecting:
            gc.enable()
        signal.pthread_sigmask(signal.SIG_SETMASK, signals)
    return pid


def _work_and_leave(work: Callable[[Sandbox, Link], None], sandbox: Sandbox, link: Link) -> NoReturn:
    gc.enable()
    with leaving_on_error(link):
        work(sandbox, link)
    _leave(link, Ended())


@contextlib.contextmanager
def leaving_on_error(link: Link) -> Iterator[None]:
    """In a copy. It serves in a trap too, which no exception can get out of."""
    try:
        yield
    except Ended as ended:
        _leave(link, ended)
    except MemoryError:
        _leave(link, grown())
    except BaseException as error:
        _leave(link, Ended(f"the copy failed with {error!r}"))


def _leave(link: Link, outcome: Ended) -> NoReturn:
    try:
        link.send(("ended", outcome.problem, outcome.kind))
        link.flush()
    finally:
        os._exit(0)
