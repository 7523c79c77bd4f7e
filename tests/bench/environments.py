"""Throwaway environments for other people's libraries, and a way to run those with no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import WORK, without_proxies
from peers import OFFLINE


class NotInstalledError(Exception):
    pass


def python_with(name: str, packages: list[str], alone: str = "") -> Path:
    """One that has this interpreter's packages, such as its torch, and these. A failure is remembered too.

    The package `alone` comes without those that it requires.
    """
    folder = WORK / "environments" / name
    outcome = folder / "outcome"
    if not outcome.exists():
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", folder], check=True)
        print(f"installing {' '.join(packages)}", file=sys.stderr)
        pip = subprocess.run([folder / "bin/pip", "install", "-q", *packages], capture_output=True, text=True)
        if alone:
            subprocess.run([folder / "bin/pip", "install", "-q", "--no-deps", alone], check=True)
        errors = [line.strip() for line in pip.stderr.splitlines() if "error" in line.lower()]
        outcome.write_text("" if pip.returncode == 0 else "; ".join(errors[:3]) or "pip failed")
    if outcome.read_text():
        raise NotInstalledError(outcome.read_text())
    return folder / "bin/python"


def leave_the_network() -> None:
    """Runs this program again with loopback alone, since libraries report their use or look for a cloud."""
    if os.environ.get(OFFLINE):
        return
    environment = {
        name: value
        for name, value in without_proxies().items()
        if not name.startswith(("AWS_", "GOOGLE_", "AZURE_", "HF_"))
    }
    (WORK / "home").mkdir(parents=True, exist_ok=True)
    environment |= dict.fromkeys([OFFLINE, "AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"], "true")
    as_root = [] if os.geteuid() == 0 else ["--map-root-user", "--mount"]
    start = ["sh", "-c", 'ip link set lo up && exec "$@"', "-", sys.executable, *sys.argv]
    os.execvpe(
        "unshare",
        ["unshare", "--net", *as_root, *start],
        environment | {"HOME": str(WORK / "home")},
    )
