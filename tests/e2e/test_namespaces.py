"""A daemon that serves what a helper has mounted, and readers in other pid namespaces."""

import ctypes
import errno
import os
import shutil
import subprocess
import sys
import threading

import pytest
from helpers import check_files, errno_of, eventually, is_running, make_files, unavailable

NOBODY = 65534
OWN_PIDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.fixture(autouse=True)
def as_root():
    if os.geteuid() != 0:
        unavailable("this takes root")


def mount_as_helper(point):
    """Writable, as a careless one might. Returns the device."""
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions"
    assert ctypes.CDLL(None).mount(b"feedfs", bytes(point), b"fuse.feedfs", 0, options.encode()) == 0
    return device


def test_a_user_without_privileges_serves_a_descriptor(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    point = feedfs.new_point()
    feedfs.program = shutil.copy(feedfs.program, feedfs.home)
    os.chown(feedfs.home, NOBODY, NOBODY)
    become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs"]
    feedfs.prefix = [*become, "--bounding-set=-all"]
    device = mount_as_helper(point)
    try:
        feedfs.run("mount", "s3://data", f"/dev/fd/{device}", pass_fds=[device])
        assert feedfs.kill(point)["restarts"] == 1
        files |= s3.put({"new": b"1"})
        feedfs.run("refresh", point)
        check_files(point, files)
        assert feedfs.ls(point) == sorted(files)
        for change in (lambda: open(point / "new", "r+b"), (point / "other").touch, (point / "new").unlink):  # noqa: SIM115
            assert errno_of(change) == errno.EROFS
        status = feedfs.status(point)
    finally:
        os.close(device)
        feedfs.prefix = []
    feedfs.unmount(point)
    eventually(lambda: not is_running(status["pid"]) and not is_running(status["supervisor_pid"]))


def test_libfuses_own_helper_mounts_for_it(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    point = feedfs.new_point()
    command = ["mount.fuse3", "s3://data", point, "-t", "fuse.feedfs", "-o", "ro,drop_privileges"]
    mounted = feedfs.execute(command, env={"PATH": f"{feedfs.program.parent}:{os.environ['PATH']}"})
    assert mounted.returncode == 0, mounted.stderr
    check_files(point, files)
    assert feedfs.status(point)["mount_point"].startswith("/dev/fd/")


def test_a_wrong_descriptor_is_refused(feedfs, s3):
    assert "descriptor 99 is not open on /dev/fuse" in feedfs.fail("mount", "s3://data", "/dev/fd/99")
    with open("/dev/fuse", "r+b", buffering=0) as device:
        number = device.fileno()
        assert "is not mounted" in feedfs.fail("mount", "s3://data", f"/dev/fd/{number}", pass_fds=[number])
    assert s3.requests == []


# It takes a signal every 20 ms, and does not try again after EINTR.
READER = """
import ctypes, mmap, os, signal, sys
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
file, page = os.open(sys.argv[1], os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 4096)
if sys.argv[1].endswith("mapped"):
    page = mmap.mmap(file, 0, prot=mmap.PROT_READ)
    page.madvise(mmap.MADV_RANDOM)
else:
    assert ctypes.CDLL(None).read(file, (ctypes.c_char * 4096).from_buffer(page), 4096) == 1
os.write(1, page[:1])
signal.setitimer(signal.ITIMER_REAL, 0)
"""


@pytest.mark.parametrize("mounter", ["the daemon", "a helper"])
def test_readers_that_the_daemon_cannot_see_are_not_interrupted(feedfs, s3, mounter):
    s3.put({"direct": b"1", "mapped": b"1"})
    point, release = feedfs.new_point(), threading.Event()
    s3.tamper = lambda request, reply: (not request.key or release.wait()) and reply
    devices = [mount_as_helper(point)] if mounter == "a helper" else []
    place = f"/dev/fd/{devices[0]}" if devices else point
    # In the mount namespace of the test, whose /proc is then not the daemon's own.
    prefix = OWN_PIDS if devices else OWN_PIDS[:-1]
    command = [*prefix, *feedfs.command("mount", "-f", "s3://data", place)]
    with subprocess.Popen(command, env=feedfs.env, pass_fds=devices, stdout=subprocess.PIPE) as daemon:
        try:
            daemon.stdout.readline()
            readers = [
                subprocess.Popen([sys.executable, "-c", READER, point / name], stdout=subprocess.PIPE)
                for name in ("direct", "mapped")
            ]

            def has_waited():
                ended = any(reader.poll() is not None for reader in readers)
                status = feedfs.status(point)
                return ended or (status["reads"]["open"] == 2 and status["pace"]["longest_wait_seconds"] > 1)

            eventually(has_waited)
            release.set()
            assert [reader.communicate(timeout=60)[0] for reader in readers] == [b"1", b"1"]
        finally:
            release.set()
            for device in devices:
                os.close(device)
            daemon.kill()
