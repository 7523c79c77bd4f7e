"""Mounting as a user, on machines that have fusermount3, FUSE 2's fusermount, only namespaces, or nothing."""

import json
import shutil
import sys

import jobs
import pytest
from helpers import ROOT
from tools import install_from_conda_forge
from users import ALICE

UNSHARE = "272"  # The system call, on x86-64.


@pytest.fixture
def point(machine):
    return machine.home / f"{ALICE}/data"


@pytest.fixture
def bare(machine):
    """Its fusermount3 is there, but is as conda installs it."""
    plain = shutil.copyfile(shutil.which("fusermount3"), machine.home / "bin/fusermount3")
    plain.chmod(0o755)
    machine.run(0, "mount", "--bind", plain, "/usr/bin/fusermount3")
    return machine


def doctors_word(machine, *prefix):
    output = machine.start(ALICE, *prefix, "feedfs", "doctor").communicate()[0]
    return " ".join(output.split()).partition(" docker ")[0]


def test_one_that_is_not_setuid_is_passed_over(machine, point):
    shutil.copyfile("/usr/bin/false", machine.home / "bin/fusermount3").chmod(0o755)
    assert "mounts with /usr/bin/fusermount3" in doctors_word(machine)
    assert machine.run(ALICE, "feedfs", "run", "s3://data", point, "--", "cat", point / "a/file") == "bytes"


@pytest.mark.parametrize("version, name", [("2.9.9", "fusermount"), ("3.10.4", "fusermount3")])
def test_older_fusermounts(bare, point, version, name):
    installed = install_from_conda_forge(f"fuse-{version}", f"libfuse={version}").parent
    # /run is the test's own, and allows setuid programs.
    bare.run(0, "install", "-m4755", next(installed.glob(f"*bin/{name}")), "/run")
    path = ["env", f"PATH={bare.home}/bin:/run:/usr/bin"]
    assert f"mounts with /run/{name}" in doctors_word(bare, *path)
    source = bare.home / "a, b\\c"
    source.mkdir()
    (source / "file").write_text("bytes")
    bare.run(ALICE, *path, "feedfs", "mount", source, point, "-o", "noexec,max_read=65536")
    shown = json.loads(bare.run(ALICE, "findmnt", "--json", point))["filesystems"][0]
    assert (shown["source"], shown["fstype"]) == (str(source), "fuse.feedfs")
    assert {"ro", "noexec", "max_read=65536", "default_permissions"} <= set(shown["options"].split(","))
    bare.run(ALICE, *path, "feedfs", "restart", point)
    assert bare.run(ALICE, "cat", point / "file") == "bytes"
    bare.run(ALICE, *path, "feedfs", "unmount", point)
    assert bare.run(ALICE, "ls", point) == ""


def test_a_job_has_a_namespace_and_no_more_rights(bare, point):
    assert "namespace of its own" in doctors_word(bare) and "package fuse3" in doctors_word(bare)
    script = """id -u; id -g; grep CapEff /proc/self/status | cut -f2; cat "$0/a/file"; echo
        kill -9 $(feedfs status "$0" --json | grep -oP '"pid": *\\K[0-9]+')
        feedfs restart "$0" >&2; feedfs refresh "$0" >&2; ls "$0"; exit 7"""
    job = bare.start(ALICE, "feedfs", "run", "s3://data", point, "--", "sh", "-ec", script, point)
    output, errors = job.communicate()
    assert (job.returncode, output.split()) == (7, [str(ALICE), str(ALICE), "0" * 16, "bytes", "a"]), errors
    assert "only the job sees" in errors and "error" not in errors


def test_a_job_that_may_run_no_setuid_program_has_one_too(machine, point):
    assert "no_new_privs" in doctors_word(machine, "setpriv", "--nnp")
    job = ["feedfs", "run", "s3://data", point, "--", "cat", point / "a/file"]
    assert machine.run(ALICE, "setpriv", "--nnp", *job) == "bytes"


def test_two_jobs_use_one_mount_point_and_status_finds_them(bare, point):
    point = point / "new"
    script = 'echo ready; read -r line; cat "$0"/*file "$0"/a/file 2>/dev/null; true'
    running = []
    for source in ("s3://data", "s3://data/a"):
        running.append(bare.start(ALICE, "feedfs", "run", source, point, "--", "sh", "-c", script, point))
        assert running[-1].stdout.readline() == "ready\n"
        assert json.loads(bare.run(ALICE, "feedfs", "status", point, "--json"))["files"] == 1
    reports = json.loads(bare.run(ALICE, "feedfs", "status", "--json"))
    assert sorted(each["source"].rstrip("/") for each in reports) == ["s3://data", "s3://data/a"]
    assert bare.run(ALICE, "ls", point) == ""
    assert [(job.communicate("\n")[0], job.returncode) for job in running] == [("bytes", 0)] * 2


def test_what_would_be_hidden_from_its_caller_is_refused_and_the_remedy_works(bare, point, s3):
    shutil.copytree(ROOT / "python/feedfs", bare.home / "site/feedfs")
    script = "import feedfs\nwith feedfs.mount('s3://data') as path: print((path / 'a/file').read_text())"
    python = ["env", f"PYTHONPATH={bare.home}/site", "python3", "-Bc", script]
    for command in (python, ["feedfs", "mount", "s3://data", point]):
        assert "'unshare -rm'" in bare.run(ALICE, *command, ok=False)
    assert s3.requests == []
    assert bare.run(ALICE, "unshare", "-rm", *python) == "bytes\n"


def test_with_no_way_the_administrator_is_asked_for_either(bare, point):
    confined = [sys.executable, "-c", jobs.CONFINED, UNSHARE]
    said = bare.run(
        ALICE, *confined, bare.home / "bin/feedfs", "run", "s3://data", point, "--", "true", ok=False
    )
    assert "ask the administrator" in said and "unprivileged_userns_clone" in said
    assert "unprivileged_userns_clone" in doctors_word(bare, *confined, "/usr/bin/env")
