"""What is installed works away from the checkout."""

import os
import subprocess
import sys

import pytest
from helpers import BUILD, ROOT

JOB = """
import feedfs
with feedfs.mount("s3://data") as path:
    print((path / "file").read_text(), feedfs.__file__)
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=200, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def on_path(feedfs, prefix):
    return feedfs.env | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}


def test_the_debs_hold_the_programs_and_the_python_package(feedfs, s3, dist, tmp_path):
    s3.put({"file": b"bytes"})
    (deb,) = dist.glob("feedfs_*.deb")
    depends = output("dpkg-deb", "-f", deb, "Depends")
    assert "fuse3" in depends and "libc6" in depends and "torch" not in depends
    output("dpkg-deb", "-x", deb, tmp_path / "root")
    usr = tmp_path / "root/usr"
    for path in [
        "share/man/man1/feedfs.1.gz",
        "share/zsh/vendor-completions/_feedfs",
        "lib/systemd/system/feedfs@.service",
    ]:
        assert (usr / path).stat().st_size > 100
    version = output("dpkg-deb", "-f", deb, "Version")
    assert output(usr / "bin/feedfs", "--version") == "feedfs " + version
    env = on_path(feedfs, usr) | {"PYTHONPATH": str(usr / "lib/python3/dist-packages")}
    assert output(sys.executable, "-c", JOB, env=env, cwd=tmp_path).startswith(f"bytes {usr}")

    for name in ("arrow", "torch"):
        output("dpkg-deb", "-x", *dist.glob(f"feedfs-{name}_*.deb"), tmp_path / "root")
    assert f"{usr}/bin/../libexec/feedfs/libparquet" in output("ldd", usr / "bin/feedfs-arrow")
    rows = output(usr / "bin/feedfs", "ls", ROOT / "tests/fixtures/rows-plain.parquet", "--rows", env=env)
    assert len(rows.split()) == 4
    said = output(usr / "bin/feedfs-torch", "--version", env={"PATH": os.path.dirname(sys.executable)})
    assert said.startswith(f"feedfs-torch {version.strip()}, torch ")


def test_the_python_package_alone_has_the_commands_version(feedfs, s3, prefix, tmp_path):
    s3.put({"file": b"bytes"})
    output("cp", "-r", ROOT / "python", tmp_path)
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    output(*pip, "wheel", "--no-index", "--no-build-isolation", "./python", cwd=tmp_path)
    wheel = tmp_path / f"feedfs-{feedfs.run('--version').stdout.split()[1]}-py3-none-any.whl"
    output(*pip, "install", "--no-index", "--target", tmp_path / "site", wheel)
    env = on_path(feedfs, prefix) | {"PYTHONPATH": str(tmp_path / "site")}
    assert output(sys.executable, "-c", JOB, env=env, cwd=tmp_path).startswith(f"bytes {tmp_path}/site")


def test_the_man_page_has_every_flag(feedfs, prefix):
    source = output("zcat", prefix / "share/man/man1/feedfs.1.gz")
    page = subprocess.run(
        ["groff", "-ww", "-man", "-Tascii", "-P-cbou"], input=source, capture_output=True, text=True
    )
    assert page.stderr == ""
    for command in (["mount"], ["status"], ["view", "export"]):
        assert " ".join(["feedfs", *command]) in page.stdout
        for flag in feedfs.run("__complete", *command, "--").stdout.split():
            assert flag in page.stdout or flag == "--help"
    assert "feedfs run SOURCE... MOUNTPOINT" in page.stdout


SHELLS = {
    "bash": """. "$0/share/bash-completion/completions/feedfs"; COMP_LINE=$1; COMP_POINT=${#1}
        _feedfs feedfs "${1##* }"; printf '%s\\n' "${COMPREPLY[@]}" """,
    "zsh": """words=("${(@s: :)1}"); CURRENT=$#words; compadd() { print -l -- ${(P)2} }
        . "$0/share/zsh/site-functions/_feedfs" """,
    "fish": """source $argv[1]/share/fish/vendor_completions.d/feedfs.fish; complete -C $argv[2]""",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completions(feedfs, s3, prefix, shell):
    s3.put({"file": b"1"})
    feedfs.create("dogs", "s3://data")
    point = feedfs.mount()
    for line, choices in {
        "feedfs v": ["view"],
        "feedfs view re": ["refresh"],
        "feedfs view show --data-dir x d": ["dogs"],
        "feedfs mount s3://data --cache-": ["--cache-dir", "--cache-size"],
        "feedfs mount view://": ["view://dogs"],
        f"feedfs unmount {point.parent}/m": [str(point)],
    }.items():
        assert (
            output(shell, "-c", SHELLS[shell], prefix, line, env=on_path(feedfs, prefix)).split() == choices
        )
