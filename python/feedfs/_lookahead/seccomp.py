"""The allow-list of system calls that a copy runs under."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
from collections.abc import Collection

from .._mounts import LOOKAHEAD_COMMAND

libc = ctypes.CDLL(None, use_errno=True)

# In a place that the kernel ignores, it marks a call that the copy's own code makes, and is not trapped.
APPROVED = 0x5EED0FE7
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Where mappings.py puts files. They are never unmapped.
MAPPING_AREA = range(0x1000 << 32, 0x5000 << 32)
READS = ("read", "pread64", "readv", "preadv")

# Each name has its number on x86-64, and on aarch64 if it exists there.
# These reach only the copy's own memory and descriptors, which lead to no process and can change no file.
_ALLOWED = """
    lseek:8:62 fadvise64:221:223 write:1:64
    writev:20:66 pwrite64:18:68 close:3:57 dup:32:23 dup2:33 dup3:292:24 stat:4 lstat:6 fstat:5:80
    newfstatat:262:79 statx:332:291 statfs:137:43 fstatfs:138:44 access:21 faccessat:269:48 faccessat2:439:439
    readlink:89 readlinkat:267:78 getdents64:217:61 getcwd:79:17 mremap:25:216
    mprotect:10:226 brk:12:214 mincore:27:232 futex:202:98 set_robust_list:273:99 rseq:334:293
    sched_yield:24:124 sched_getaffinity:204:123 getcpu:309:168 poll:7 ppoll:271:73 select:23 pselect6:270:72
    nanosleep:35:101 clock_nanosleep:230:115 restart_syscall:219:128 clock_gettime:228:113
    clock_getres:229:114 gettimeofday:96:169 time:201 times:100:153 timer_settime:223:110 getpid:39:172
    getppid:110:173 gettid:186:178 getuid:102:174 geteuid:107:175 getgid:104:176 getegid:108:177
    getrusage:98:165 getrandom:318:278 uname:63:160 sysinfo:99:179 rt_sigaction:13:134 rt_sigprocmask:14:135
    rt_sigreturn:15:139 sigaltstack:131:132 exit:60:93 exit_group:231:94
    epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232 epoll_pwait:281:22 eventfd2:290:19 pipe2:293:59
    recvfrom:45:207 getsockname:51:204
"""
# They do nothing but seem to succeed, so that a dataset with side effects goes on to open its file.
_IGNORED = """
    unlink:87 unlinkat:263:35 rmdir:84 mkdir:83 mkdirat:258:34 rename:82 renameat:264:38 renameat2:316:276
    link:86 linkat:265:37 symlink:88 symlinkat:266:36 chmod:90 fchmod:91:52 fchmodat:268:53 utimensat:280:88
    truncate:76:45 ftruncate:77:46 fsync:74:82 fdatasync:75:83 msync:26:227 flock:73:32 umask:95:166
    kill:62:129 alarm:37 setitimer:38:103 sched_setaffinity:203:122 setpriority:141:140
"""
_CHECKED = """
    open:2 openat:257:56 ioctl:16:29 fcntl:72:25 madvise:28:233 clone:56:220 tgkill:234:131 prlimit64:302:261
    read:0:63 readv:19:65 pread64:17:67 preadv:295:69 mmap:9:222 munmap:11:215 socketpair:53:199 sendto:44:206
"""
_FOR_SETUP = "timer_create:222:107 memfd_create:319:279"

_ARCHITECTURES = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_KILL, _TRAP, _ERRNO, _ALLOW = 0x80000000, 0x30000, 0x50000, 0x7FFF0000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2
_CLONE_THREAD, _FIOCLEX, _FIONBIO = 0x10000, 0x5451, 0x5421
MAP_FIXED, _MAP_ANONYMOUS, _MAP_DENYWRITE = 0x10, 0x20, 0x800
_STREAM = 1 | os.O_CLOEXEC  # An event loop wakes itself through such a pair, which can reach no other socket.
_DESCRIPTOR_COMMANDS = (0, 1, 2, 3, 4, 1030)  # Of fcntl. The others lock, or send signals.
_HARMLESS_ADVICE = (0, 1, 2, 3, 4, 8)

MACHINE = os.uname().machine if ctypes.sizeof(ctypes.c_void_p) == 8 else "a 32-bit Python"
IS_SUPPORTED = MACHINE in _ARCHITECTURES


def _numbers(table: str) -> dict[str, int]:
    column = _ARCHITECTURES[MACHINE][0] if IS_SUPPORTED else 3
    rows = (entry.split(":") for entry in table.split())
    return {row[0]: int(row[column]) for row in rows if column < len(row)}


NUMBERS = _numbers(f"{_CHECKED} {_FOR_SETUP} {_ALLOWED}")


def checked(result: int, name: str) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(*arguments: int) -> None:
    checked(libc.prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0, 0)[:5])), "prctl")


def _step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _load_argument(place: int, upper_half: bool = False) -> bytes:
    return _step(_LOAD, 16 + 8 * place + 4 * upper_half)


def _when(value: int, *steps: bytes) -> bytes:
    """The steps must end by returning."""
    body = b"".join(steps)
    return _step(_IF_EQUAL, value, 0, len(body) // 8) + body


def _program(own: Collection[int]) -> bytes:
    allow, trap, ignore = (_step(_RETURN, action) for action in (_ALLOW, _TRAP, _ERRNO))
    deny = _step(_RETURN, _ERRNO | errno.EPERM)

    def only_with(name: str, place: int, values: tuple[int, ...], otherwise: bytes) -> bytes:
        return _when(
            NUMBERS[name], _load_argument(place), *(_when(each, allow) for each in values), otherwise
        )

    read_only = _load_argument(2) + _step(_IF_ANY_BIT, WRITING, 0, 1) + trap + allow
    read = [
        _load_argument(5),
        _when(APPROVED, allow),
        _load_argument(0),
        *(_when(each, allow) for each in own),
    ]
    # The dynamic linker maps with one of the last two.
    not_of_data = _step(_IF_ANY_BIT, _MAP_ANONYMOUS | MAP_FIXED | _MAP_DENYWRITE, 0, 1)
    mapping = [_load_argument(3), not_of_data, allow, _load_argument(4, True), _when(APPROVED, allow)]
    in_area = [
        _step(_IF_AT_LEAST, MAPPING_AREA.start >> 32, 0, 2),
        _step(_IF_AT_LEAST, MAPPING_AREA.stop >> 32, 1, 0),
    ]
    calls = [
        _step(_LOAD, 0),
        *(_when(number, allow) for number in _numbers(_ALLOWED).values()),
        *(_when(number, ignore) for number in _numbers(_IGNORED).values()),
        _when(NUMBERS["openat"], _load_argument(4), _when(APPROVED, read_only), trap),
        _when(NUMBERS["open"], trap) if "open" in NUMBERS else b"",
        *(_when(NUMBERS[name], *read, trap) for name in READS),
        _when(NUMBERS["mmap"], *mapping, trap),
        _when(NUMBERS["munmap"], _load_argument(0, True), *in_area, ignore, allow),
        only_with("socketpair", 1, (_STREAM, _STREAM | os.O_NONBLOCK), deny),
        only_with("sendto", 5, (0,), deny),
        only_with("ioctl", 1, (LOOKAHEAD_COMMAND, _FIOCLEX, _FIONBIO), _step(_RETURN, _ERRNO | errno.ENOTTY)),
        only_with("fcntl", 1, _DESCRIPTOR_COMMANDS, ignore),
        only_with("madvise", 2, _HARMLESS_ADVICE, ignore),
        only_with("tgkill", 0, (os.getpid(),), ignore),
        _when(
            NUMBERS["prlimit64"],
            _load_argument(2),
            _when(0, allow),
            _load_argument(4),
            _when(APPROVED, allow),
            deny,
        ),
        _when(NUMBERS["clone"], _load_argument(0), _step(_IF_ANY_BIT, _CLONE_THREAD, 0, 1), allow, deny),
        # With this one, the C library falls back from newer calls, such as clone3, to older.
        _step(_RETURN, _ERRNO | errno.ENOSYS),
    ]
    own_architecture = _step(_IF_EQUAL, _ARCHITECTURES[MACHINE][1], 1, 0)
    return b"".join([_step(_LOAD, 4), own_architecture, _step(_RETURN, _KILL), *calls])


def enforce(own: Collection[int]) -> None:
    """For good, in a process that has one thread.

    Every open then raises SIGSYS, as does every mapping of a file, and every read but from `own` descriptors.
    """
    program = ctypes.create_string_buffer(_program(own))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program) // 8, ctypes.addressof(program)))
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
    prctl(_PR_SET_SECCOMP, _MODE_FILTER, ctypes.addressof(header))
