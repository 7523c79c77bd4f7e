"""What the tests install, below the build folder."""

import fcntl
import importlib
import os
import shutil
import subprocess
import sys
from functools import cache

import zoo_cases
from helpers import BUILD, ROOT, unavailable

# Taken before the tests clear the environment, since installers need the user's proxy and settings.
USERS_ENVIRONMENT = dict(os.environ)


def install(name, installer, command_for, env=None):
    """Runs `installer` with the arguments that `command_for` gives for a folder, unless that was done."""
    prefix = ROOT / "build" / "tools" / name
    prefix.parent.mkdir(parents=True, exist_ok=True)
    # One at a time, also for the installers' own caches.
    with open(prefix.parent / f"{os.path.basename(installer)}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        arguments, record = command_for(prefix), prefix / "installed"
        if record.exists() and record.read_text() == repr(arguments):
            return prefix
        if not shutil.which(installer):
            unavailable(f"this test needs {installer} on PATH, to install {name}")
        shutil.rmtree(prefix, ignore_errors=True)
        subprocess.run([installer, *arguments], check=True, env=USERS_ENVIRONMENT | (env or {}), timeout=290)
        record.write_text(repr(arguments))
    return prefix


def install_from_conda_forge(name, *packages):
    """Returns the folder of its programs."""
    options = ["-qy", "--override-channels", "-c", "conda-forge"]
    return install(name, "micromamba", lambda prefix: ["create", "-p", prefix, *options, *packages]) / "bin"


def install_from_npm(package):
    """Returns the folder of its programs."""
    options = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
    return (
        install(package, "npm", lambda prefix: ["install", "--prefix", prefix, *options, package])
        / "node_modules/.bin"
    )


def install_with_go(module):
    """Returns its program."""
    name = module.rpartition("/")[2]
    env = {"GOBIN": str(ROOT / "build" / "tools" / name), "CGO_ENABLED": "0"}
    # Without optimisation it builds much sooner.
    arguments = ["install", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", module]
    return install(name, "go", lambda _: arguments, env) / name.partition("@")[0]


@cache
def module_from_pypi(name, version):
    """Installs it for this Python, and imports it."""
    options = ["-m", "pip", "install", "-q", "--no-compile", "--only-binary", ":all:", "--target"]
    folder = install(name, sys.executable, lambda prefix: [*options, prefix, f"{name}=={version}"])
    sys.path.append(str(folder))
    return importlib.import_module(name)


def vendors_client(feedfs, script, *arguments, env=None):
    """Runs a script with the stores' own Python clients and the command's settings, for its output."""
    options = ["-m", "pip", "install", "-q", "--only-binary", ":all:", "--target"]
    packages = ["boto3==1.45.11", "google-auth==2.63.7", "azure-identity==1.27.1", "huggingface_hub==2.9.0"]
    folder = install("vendors", sys.executable, lambda prefix: [*options, prefix, *packages])
    own = {"PYTHONPATH": str(folder), "HF_HUB_DISABLE_TELEMETRY": "1"}
    result = feedfs.execute([sys.executable, "-S", "-c", script, *arguments], own | (env or {}))
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@cache
def python_with_current_torch():
    packages = [
        "python=3.11",
        "pandas",
        "pyarrow",
        "scikit-learn",
        "huggingface_hub",
        "timm",
        "torchvision",
        "pytorch-cpu>=2.6",
    ]
    return install_from_conda_forge("torch", *packages) / "python"


@cache
def python_with_frameworks():
    return install_from_conda_forge("frameworks", *zoo_cases.PACKAGES) / "python"


def source_files():
    listed = subprocess.check_output(["git", "-C", ROOT, "ls-files", "-zco", "--exclude-standard"], text=True)
    return [ROOT / path for path in listed.split("\0") if (ROOT / path).is_file()]


def make_release():
    """Returns its folder. It is made again only if it is out of date."""
    sums = BUILD / "dist/SHA256SUMS"
    with open(BUILD / "release.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        changed = max(file.stat().st_mtime for file in source_files() if ROOT / "tests" not in file.parents)
        if not sums.exists() or sums.stat().st_mtime < changed:
            subprocess.run([ROOT / "scripts/package"], check=True, env=USERS_ENVIRONMENT)
    return sums.parent
