"""Runs commands as a user, in a folder that is all the files there are. What they write is the test's own."""

import os
import subprocess
import sys

from helpers import unavailable
from podman_host import ISOLATION
from tools import USERS_ENVIRONMENT, install

USER = 1000
# A chroot would not do, since the kernel allows it no user namespace.
ENTER = """
import ctypes, os, subprocess, sys
base, folder, user, *command = sys.argv[1:]
os.chdir(folder)
subprocess.run(["/bin/sh", "-ec", os.environ.pop("SET_UP"), base], check=True)
os.chdir("merged")
libc = ctypes.CDLL(None)
assert libc.pivot_root(b".", b".") == 0 == libc.umount2(b".", 2)
os.chdir("/home")
os.setgroups([]), os.setgid(int(user)), os.setuid(int(user))
os.execvp(command[0], command)
"""
SET_UP = """PATH=/usr/sbin:/usr/bin
    mount -t overlay -o "lowerdir=$0,upperdir=files,workdir=work" none merged; cd merged
    mount -t proc none proc; mount -t tmpfs none dev; mkdir -m 1777 dev/shm; ln -s /proc/self/fd dev/fd
    mknod -m 666 dev/null c 1 3; mknod -m 666 dev/urandom c 1 9; mknod -m 666 dev/fuse c 10 229
"""


def debian_with_torch(release):
    if os.geteuid() != 0:
        unavailable("making a root filesystem takes root")
    options = ["--quiet", "--variant=essential", "--include=python3-torch,python3-venv", release]
    return install(f"debian-{release}", "mmdebstrap", lambda prefix: [*options, prefix])


class RootFilesystem:
    def __init__(self, base, folder):
        if os.geteuid() != 0:
            unavailable("entering a root filesystem takes root")
        self.base, self.folder, self.files = base, folder, folder / "files"
        for name in ("work", "merged", "files/proc", "files/dev", "files/tmp", "files/home"):
            (folder / name).mkdir(parents=True)
        (self.files / "tmp").chmod(0o1777)
        os.chown(self.files / "home", USER, USER)
        self.env = {name: os.environ[name] for name in ISOLATION} | {"HOME": "/home", "PATH": "/usr/bin:/bin"}

    def put(self, path, data):
        (self.files / path).parent.mkdir(parents=True, exist_ok=True)
        (self.files / path).write_bytes(data)

    def use_installers(self):
        """Lets pip and conda reach what they reach on this machine."""
        for path in ("/etc/hosts", "/etc/resolv.conf", "/etc/ssl/certs/ca-certificates.crt"):
            with open(path, "rb") as file:
                self.put(path[1:], file.read())
        self.env["SSL_CERT_FILE"] = self.env["PIP_CERT"] = "/etc/ssl/certs/ca-certificates.crt"
        self.env |= {
            name: value
            for name, value in USERS_ENVIRONMENT.items()
            if name.lower().endswith(("_proxy", "_index_url"))
        }

    def run(self, *command, ok=True, timeout=200):
        unshare = ["/usr/bin/unshare", "--mount", "--pid", "--kill-child", sys.executable, "-c", ENTER]
        words = [*unshare, self.base, self.folder, str(USER), *command]
        result = subprocess.run(
            words, env=self.env | {"SET_UP": SET_UP}, capture_output=True, text=True, timeout=timeout
        )
        assert (result.returncode == 0) == ok, result.stdout[-3000:] + result.stderr
        return result.stdout if ok else result.stderr
