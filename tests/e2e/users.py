"""A machine with several users, as distributions set it up. That is a mount namespace of the test's."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from helpers import unavailable

ALICE, BOB = 61001, 61002


class Machine:
    def __init__(self, feedfs, holder):
        self.feedfs, self.holder, self.home = feedfs, holder, feedfs.home

    def start(self, user, *command):
        enter = ["nsenter", f"--mount=/proc/{self.holder.pid}/ns/mnt"]
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        env = self.feedfs.env | {
            "HOME": str(self.home / str(user)),
            "PATH": f"{self.home}/bin:/usr/sbin:/usr/bin",
        }
        del env["FEEDFS_CACHE_DIR"]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(["timeout", "120", *enter, *become, *command], env=env, text=True, **pipes)

    def run(self, user, *command, ok=True):
        process = self.start(user, *command)
        output, errors = process.communicate(timeout=130)
        assert (process.returncode == 0) == ok, errors
        return output if ok else errors


@contextmanager
def start_machine(feedfs, s3):
    if os.geteuid() != 0:
        unavailable("acting as other users takes root")
    s3.put({"a/file": b"bytes"})
    home = feedfs.home
    for folder in ("bin", "dev", f"{ALICE}/data", str(BOB)):
        (home / folder).mkdir(parents=True)
    for folder, user in {f"{ALICE}/data": ALICE, ALICE: ALICE, BOB: BOB}.items():
        os.chown(home / str(folder), user, user)
    home.chmod(0o755)
    shutil.copy(feedfs.program, home / "bin")
    if (carried := feedfs.program.parents[1] / "libexec").exists():
        shutil.copytree(carried, home / "libexec")
    (home / "fuse.conf").write_text("#user_allow_other\n")
    users = "".join(f"u{user}:x:{user}:{user}::{home}/{user}:/bin/sh\n" for user in (0, ALICE, BOB))
    (home / "passwd").write_text(users)
    device = os.stat("/dev/fuse").st_rdev
    script = f"""mount -t tmpfs none dev; mknod -m 666 dev/fuse c {os.major(device)} {os.minor(device)}
        mount --bind dev/fuse /dev/fuse
        mount --bind fuse.conf /etc/fuse.conf; mount --bind passwd /etc/passwd
        mount --bind bin /usr/local/bin; mount -t tmpfs none /run; echo ready; read -r line
        umount --lazy {ALICE}/data 2>/dev/null"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--mount", "sh", "-ec", script], cwd=home, **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield Machine(feedfs, holder)
