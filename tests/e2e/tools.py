"""What the tests install from conda-forge."""

import os
import shutil
import subprocess
from functools import cache

from helpers import ROOT, unavailable

# Taken before the tests clear the environment, since micromamba needs the user's proxy and settings.
USERS_ENVIRONMENT = dict(os.environ)


def install_from_conda_forge(name, *packages):
    """Returns the folder of its programs."""
    prefix = ROOT / "build" / "tools" / name
    if not (prefix / "installed").exists():
        if not shutil.which("micromamba"):
            unavailable(f"this test needs micromamba on PATH, to install {packages[-1]}")
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"]
        subprocess.run([*command, *packages], check=True, env=USERS_ENVIRONMENT, timeout=280)
        (prefix / "installed").touch()
    return prefix / "bin"


@cache
def python_with_current_torch():
    packages = ["python=3.11", "pandas", "pyarrow", "scikit-learn", "timm", "torchvision", "pytorch-cpu>=2.6"]
    return install_from_conda_forge("torch", *packages) / "python"
