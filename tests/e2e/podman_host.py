"""A machine with podman and the image of packaging/Containerfile. That is a set of namespaces of the test's,
with podman's settings and storage in memory, so nothing of it outlasts the test."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from helpers import ROOT, unavailable
from tools import USERS_ENVIRONMENT

SETTINGS = {
    # crun 1.8 does not support machines that have cgroups of both versions, and runc does.
    # podman's own ulimits may be more than the test is allowed to set.
    "containers.conf": """
        [containers]
        default_ulimits = []
        log_driver = "k8s-file"
        netns = "none"
        [network]
        network_config_dir = "/etc/containers/networks"
        [engine]
        runtime = "runc"
        cgroup_manager = "cgroupfs"
        events_logger = "file"
        pull_policy = "never"
    """,
    "storage.conf": """
        [storage]
        driver = "overlay"
        graphroot = "/var/lib/containers/storage"
        runroot = "/run/containers/storage"
    """,
    # A name with no registry is looked up nowhere.
    "registries.conf": """
        [[registry]]
        location = "localhost"
        blocked = true
    """,
    "policy.json": '{"default": [{"type": "insecureAcceptAnything"}]}',
}
# Puts the containers' cgroups below the test's own, so that its limits hold for them.
NESTED_CGROUPS = """
    findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r point type options; do
        umount "$point"; mount -t "$type" -o "$options" "$type" "$point"
    done
"""
# Its end, as the first process of the namespace, is that of all the others.
LIFE = """
    mount --make-rshared /
    for folder in /etc/containers /run /dev/shm /var/lib /var/tmp; do mount -t tmpfs none $folder; done
    cp "$0"/* /etc/containers; echo ready; read -r line || :
    for _ in {1..20}; do
        find /sys/fs/cgroup -depth -type d -path '*/libpod_parent*' -delete && break; sleep 0.1
    done
"""
# What conftest.py sets, so that no container reaches a real store or a metadata service.
ISOLATION = ["AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK", "AWS_ENDPOINT_URL", "FEEDFS_HEDGE_AFTER"]


class Host:
    def __init__(self, holder):
        names = {"mount": "mnt", "cgroup": "cgroup", "pid": "pid_for_children"}
        self.enter = ["nsenter", *(f"--{kind}=/proc/{holder.pid}/ns/{name}" for kind, name in names.items())]

    def attempt(self, *command, **options):
        return subprocess.run([*self.enter, *command], capture_output=True, text=True, timeout=240, **options)

    def run(self, *command, **options):
        result = self.attempt(*command, **options)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr
        return result.stdout

    def podman(self, *arguments, **options):
        return self.run("podman", *arguments, **options)

    def build(self, name, *arguments):
        """Steps run in a chroot, which has the machine's network and needs no cgroup."""
        proxies = {key: value for key, value in USERS_ENVIRONMENT.items() if key.lower().endswith("_proxy")}
        flags = ["--pull=never", "--isolation=chroot", "--network=host"]
        self.podman("build", *flags, "-t", name, *arguments, env=os.environ | proxies)

    def build_feedfs(self, dist):
        """The base is made of Debian's packages, and not pulled."""
        base = "/var/tmp/base.tar"
        self.run(
            "mmdebstrap", "--variant=apt", "bookworm", base, env=USERS_ENVIRONMENT | {"TMPDIR": "/var/tmp"}
        )
        self.podman(
            "import", *(f"--change=ENV {name}={os.environ[name]}" for name in ISOLATION), base, "debian:12"
        )
        self.build("feedfs", "-f", ROOT / "packaging/Containerfile", dist)

    def mounts(self):
        return self.attempt("findmnt", "-rn", "-t", "fuse.feedfs", "-o", "TARGET").stdout.split()

    def clean_up(self):
        self.podman("pod", "rm", "--all", "--force", "--time=0")
        self.podman("rm", "--all", "--force", "--time=0")
        for point in self.mounts():
            self.attempt("fusermount3", "-uz", point)


@contextmanager
def start_host(settings):
    if os.geteuid() != 0:
        unavailable("these containers take root")
    for program in ("podman", "runc", "catatonit", "mmdebstrap"):
        if not shutil.which(program):
            unavailable(f"this test needs {program} on PATH")
    for name, text in SETTINGS.items():
        (settings / name).write_text(text)
    unshare, script = ["unshare", "--mount", "--pid", "--mount-proc", "--kill-child"], LIFE
    # In version 2, a group that has processes cannot have limited groups below it.
    if not Path("/sys/fs/cgroup/cgroup.controllers").exists():
        unshare, script = [*unshare, "--cgroup"], NESTED_CGROUPS + script
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*unshare, "bash", "-ec", script, settings], **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield Host(holder)
