"""Users other than root."""

import json
import os
import shutil
import socket
import stat
import subprocess
import sys

from helpers import ROOT, eventually, is_mounted, is_running
from packing import tar_of
from users import ALICE, BOB


def test_only_the_user_who_mounted_reports_scores(machine):
    point = machine.home / str(ALICE) / "data"
    shutil.copytree(ROOT / "python/feedfs", machine.home / "site/feedfs")
    (machine.home / "fuse.conf").write_text("user_allow_other\n")
    machine.run(ALICE, "feedfs", "mount", "s3://data", point, "--allow-other")
    job = f"import feedfs; feedfs.Scores([0], paths=['{point}/a/file']).report([0], [2.5])"
    command = ["env", f"PYTHONPATH={machine.home}/site", "python3", "-BWerror", "-c", job]
    assert "only the user who mounted" in machine.run(BOB, *command, ok=False)
    assert machine.run(ALICE, "feedfs", "scores", "list") == ""
    machine.run(ALICE, *command)
    assert machine.run(ALICE, "feedfs", "scores", "show", "loss", point) == "path,loss\na/file,2.5\n"


def test_a_user_mounts_and_another_reaches_nothing(machine):
    home = machine.home / str(ALICE)
    point = home / "data"
    machine.run(ALICE, "feedfs", "doctor", "s3://data")
    machine.run(ALICE, "feedfs", "view", "create", "mine", "s3://data")
    machine.run(ALICE, "feedfs", "mount", "s3://data", point)
    assert machine.run(ALICE, "cat", point / "a/file") == "bytes"
    assert json.loads(machine.run(ALICE, "feedfs", "status", point, "--json"))["files"] == 1

    for path in (point, home / ".cache/feedfs", home / ".local/share/feedfs"):
        assert "Permission denied" in machine.run(BOB, "ls", path, ok=False)
    assert "--cache-dir" in machine.run(
        BOB, "feedfs", "ls", "s3://data", "--cache-dir", home / ".cache/feedfs", ok=False
    )
    assert f"mounted by user {ALICE}" in machine.run(BOB, "feedfs", "status", point, ok=False)
    machine.run(BOB, "feedfs", "unmount", point, ok=False)
    device = machine.run(ALICE, "findmnt", "-rno", "MAJ:MIN", point).strip()
    ask = f"""import socket
s = socket.socket(socket.AF_UNIX); s.connect("\\0feedfs/{ALICE}/{device}")
try: s.send(b"status\\n"); print(s.recv(1).decode())
except ConnectionError: print()"""
    assert [machine.run(user, sys.executable, "-c", ask) for user in (ALICE, BOB)] == ["{\n", "\n"]

    machine.run(ALICE, "feedfs", "unmount", point)
    assert (
        machine.run(ALICE, "feedfs", "run", "s3://data", point, "--offline", "--", "cat", point / "a/file")
        == "bytes"
    )
    assert machine.run(ALICE, "ls", point) == ""


def test_others_are_let_in_as_the_modes_say(machine):
    point = machine.home / f"{ALICE}/data"
    mount = ["feedfs", "mount", "s3://data", point, "--allow-other"]
    assert "user_allow_other" in machine.run(ALICE, *mount, ok=False)
    assert "user_allow_other" in machine.run(ALICE, "feedfs", "doctor")
    (machine.home / "fuse.conf").write_text("user_allow_other\n")
    assert "user_allow_other" not in machine.run(ALICE, "feedfs", "doctor")
    for flags, shown, readable in [
        ([], f"644 {ALICE} {ALICE}", True),
        (["--umask", "027"], f"640 {ALICE} {ALICE}", False),
        (["-o", f"gid={BOB},file_mode=0440,dir_mode=550"], f"440 {ALICE} {BOB}", True),
        (["--uid", f"u{BOB}", "--file-mode", "400"], f"400 {BOB} {ALICE}", True),
    ]:
        machine.run(ALICE, *mount, *flags)
        assert machine.run(0, "stat", "-c", "%a %u %g", point / "a/file") == shown + "\n"
        machine.run(BOB, "cat", point / "a/file", ok=readable)
        machine.run(BOB, "feedfs", "status", point, ok=False)
        machine.run(ALICE, "feedfs", "unmount", point)


def test_a_line_in_fstab(machine, s3):
    point = machine.home / f"{ALICE}/data"
    options = f"endpoint-url={s3.url},no_sign_request,cache-dir={machine.home}/cache,cache-size=1G"
    (machine.home / "fstab").write_text(
        f"s3://data {point} fuse.feedfs defaults,_netdev,nofail,x-systemd.mount-timeout=0,relatime,noexec,"
        f"allow_other,uid={BOB},{options} 0 0\n"
    )
    machine.run(0, "mount", "--fstab", machine.home / "fstab", point)
    assert machine.run(BOB, "cat", point / "a/file") == "bytes"
    status = json.loads(machine.run(0, "feedfs", "status", point, "--json"))
    assert status["cache"]["limit_bytes"] == 1 << 30
    assert {"ro", "nosuid", "noexec"} <= set(machine.run(0, "findmnt", "-no", "OPTIONS", point).split(","))
    machine.run(0, "umount", point)
    eventually(lambda: not is_running(status["pid"]))


def test_a_container_that_may_not_mount_is_told_why(machine):
    confined = [
        "setpriv",
        "--bounding-set=-sys_admin",
        "feedfs",
        "mount",
        "s3://data",
        machine.home / str(BOB),
    ]
    assert "--cap-add SYS_ADMIN" in machine.run(0, *confined, ok=False)


def test_wrong_owners_modes_and_options_are_named(feedfs):
    point = feedfs.new_point()
    assert "no user 'nemo'" in feedfs.fail("mount", "s3://data", point, "--uid", "nemo", code=2)
    assert "octal" in feedfs.fail("mount", "s3://data", point, "-o", "dir_mode=789", code=2)
    assert "cache-sise" in feedfs.fail("s3://data", point, "-o", "rw,cache-sise=1G")


def test_secrets_in_options_leave_the_argument_list(feedfs, s3):
    s3.put({"file": b"1"})
    point = feedfs.mount("-o", "header=X-Key: hunter2,umask=077")
    with open(f"/proc/{feedfs.status(point)['pid']}/cmdline") as words:
        assert "hunter2" not in words.read()
    assert stat.S_IMODE(point.stat().st_mode) == 0o700


def test_systemd_is_told_when_the_mount_serves_and_stops_it_with_a_signal(feedfs, s3):
    s3.put({"file": b"1"})
    point = feedfs.new_point()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(feedfs.home / "notify"))
        manager.settimeout(60)
        env = feedfs.env | {"NOTIFY_SOCKET": manager.getsockname()}
        with subprocess.Popen(
            ["timeout", "120", *feedfs.command("mount", "-f", "s3://data", point)], env=env
        ) as daemon:
            assert manager.recv(100) == b"READY=1"
            assert (point / "file").read_bytes() == b"1"
            os.kill(feedfs.status(point)["pid"], 15)
    assert (daemon.returncode, is_mounted(point)) == (0, False)


def test_a_user_writes_scratch_files_whatever_their_mode_and_never_the_datasets(machine):
    home = machine.home / str(ALICE)
    machine.run(ALICE, "feedfs", "mount", "s3://data", home / "data", "--scratch", home / "scratch")
    script = "umask 777; exec 3>new; echo one >&3; chmod 400 new; echo two >&3; cat new"
    assert machine.run(ALICE, "sh", "-ec", f"cd {home}/data/a; {script}") == "one\ntwo\n"
    assert (home / "scratch/a/new").stat().st_mode & 0o777 == 0o400
    # LMDB does without its lock file on EROFS, and fails on EACCES.
    assert "Read-only" in machine.run(ALICE, "sh", "-c", f": 3<>{home}/data/a/file", ok=False)


def test_few_threads_are_enough_or_are_refused(machine):
    source = machine.home / "tars"
    source.mkdir()
    for i in range(40):
        (source / f"{i}.tar").write_bytes(tar_of({"f": b"%d" % i}))
    home = machine.home / str(ALICE)
    outcomes = set()
    for threads in (*range(2, 25), 32, 48):
        limited = f"timeout 60 prlimit --nproc={threads} feedfs"
        flags = f"{source} --expand --cache-dir {home}/cache{threads}"
        script = f"{limited} ls {flags} 2>&1; echo status $?"
        *lines, status = machine.run(ALICE, "sh", "-c", script).splitlines()
        assert (
            len(lines) == 40
            if status == "status 0"
            else (status, "ulimit -u" in lines[-1]) == ("status 1", True)
        )

        script = f"""{limited} mount {flags}-m {home}/data 2>&1 || {{ echo status $?; exit; }}
            timeout 60 cat {home}/data/*/f | wc -c; feedfs unmount {home}/data >/dev/null 2>&1"""
        said = machine.run(ALICE, "sh", "-c", script)
        assert said.endswith("70\n") or (said.endswith("status 1\n") and "ulimit -u" in said), (threads, said)
        outcomes.add(said.endswith("70\n"))
    assert outcomes == {False, True}
