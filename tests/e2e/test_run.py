"""Mounts that last as long as a job: `feedfs run` and Python's `feedfs.mount`."""

import contextlib
import os
import pty
import shlex
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import ROOT, eventually, is_mounted, is_running

FILES = {"a/1.txt": b"one", "b/2.txt": b"two"}


@pytest.fixture
def point(feedfs, s3):
    s3.put(FILES)
    return feedfs.new_point()


def start(feedfs, point, script, **options):
    """Returns once the job has printed its process id."""
    command = feedfs.command("run", "s3://data", point, "--", "sh", "-c", script)
    run = subprocess.Popen(command, env=feedfs.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    return run, int(run.stdout.readline())


def test_the_job_has_its_streams_words_descriptors_and_status(feedfs, point):
    script = 'cat "$0/a/1.txt" - "/dev/fd/$1"; umask; echo "$2" "$3"; grep SigIgn /proc/self/status; exit 7'
    readable, writable = os.pipe()
    os.write(writable, b"piped ")
    os.close(writable)
    job = ["sh", "-c", script, point, str(readable), "--help", "http://a/b?secret=1"]
    options = {"input": " typed ", "pass_fds": [readable], "umask": 0o027}
    result = feedfs.run("run", "s3://data", point, "--", *job, code=7, **options)
    os.close(readable)
    ignored = subprocess.check_output(["grep", "SigIgn", "/proc/self/status"], text=True)
    assert result.stdout == f"one typed piped 0027\n--help http://a/b?secret=1\n{ignored}"
    assert result.stderr.startswith("Mounted s3://data")
    assert not is_mounted(point)
    assert feedfs.run("run", "s3://data", point, "--offline", "--", "cat", point / "a/1.txt").stdout == "one"


def test_a_mount_point_that_is_missing_lasts_as_long(feedfs, point):
    missing = point / "also/missing"
    assert feedfs.run("run", "s3://data", missing, "--", "ls", missing).stdout == "a\nb\n"
    assert "bucket" in feedfs.fail("run", "s3://typo", missing, "--", "echo", "ran")
    assert not missing.exists()


def test_what_cannot_be_run(feedfs, point):
    assert "-- COMMAND" in feedfs.fail("run", "s3://data", point, code=2)
    assert "cannot run no-such" in feedfs.run("run", "s3://data", point, "--", "no-such", code=127).stderr
    feedfs.run("run", "s3://data", point, "--", point / "a/1.txt", code=126)
    assert not is_mounted(point)


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1"])
def test_a_signal_reaches_the_job_while_the_mount_still_serves(feedfs, point, name):
    script = f"trap 'cat {point}/b/2.txt; exit 3' {name}; echo $$; while sleep 0.05; do :; done"
    number = signal.Signals["SIG" + name]
    # A shell cannot trap a signal that it was started ignoring.
    run, _ = start(feedfs, point, script, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    run.send_signal(number)
    assert (run.communicate(timeout=60)[0], run.returncode) == (b"two", 3)
    assert not is_mounted(point)


def test_ctrl_c_reaches_the_job_once_and_never_the_daemon(feedfs, point):
    script = f"""import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", flush=True)
senders = [signal.sigwaitinfo([signal.SIGINT]).si_pid, signal.sigtimedwait([signal.SIGINT], 0.3)]
print(senders, open("{point}/a/1.txt").read())"""
    command = feedfs.command("run", "s3://data", point, "--", sys.executable, "-c", script)
    ours, theirs = pty.openpty()
    options = {"stdin": theirs, "stdout": subprocess.PIPE, "env": feedfs.env}
    with subprocess.Popen(["setsid", "--ctty", *command], **options) as run:
        assert run.stdout.readline() == b"ready\n"
        os.write(ours, b"\3")
        assert run.stdout.read() == b"[0, None] one\n"
    os.close(ours)
    os.close(theirs)


def test_a_signal_for_every_process_reaches_the_job_once_and_leaves_it_the_mount(feedfs, point):
    script = f"""import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print(os.getpid(), flush=True)
senders = [signal.sigwaitinfo([signal.SIGTERM]).si_pid, signal.sigtimedwait([signal.SIGTERM], 0.3)]
print(senders, open("{point}/a/1.txt").read())"""
    run, _ = start(
        feedfs, point, "exec " + shlex.join([sys.executable, "-c", script]), start_new_session=True
    )
    os.kill(feedfs.status(point)["pid"], signal.SIGTERM)
    os.killpg(run.pid, signal.SIGTERM)
    assert run.communicate(timeout=60)[0].decode() == f"[{os.getpid()}, None] one\n"
    assert (run.returncode, is_mounted(point)) == (0, False)


@pytest.mark.parametrize(("victim", "status"), [("run", -9), ("job", 137), ("daemon", 143)])
def test_nothing_is_left_after_a_kill(feedfs, point, victim, status):
    run, job = start(feedfs, point, "echo $$; read -r line; true", stdin=subprocess.PIPE)
    status_now = feedfs.status(point)
    pids = {"run": run.pid, "job": job, "daemon": status_now["supervisor_pid"], "server": status_now["pid"]}
    os.kill(pids[victim], signal.SIGKILL)
    assert run.wait(60) == status
    assert (b"the mount ended before the job did" in run.stderr.read()) == (victim == "daemon")
    eventually(lambda: not any(map(is_running, pids.values())) and not is_mounted(point))


def test_a_stale_mount_makes_way(feedfs, point):
    feedfs.run("mount", "s3://data", point)
    feedfs.make_stale(point)
    assert feedfs.run("run", "s3://data", point, "--", "cat", point / "a/1.txt").stdout == "one"
    assert not is_mounted(point)


def test_errors_that_the_job_swallowed_are_told(feedfs, point):
    feedfs.ls("s3://data")
    result = feedfs.run("run", "s3://data", point, "--offline", "--", "sh", "-c", f"! cat {point}/a/1.txt")
    assert "1 read failed during the job; the latest: EIO on a/1.txt" in result.stderr


def python(feedfs, script):
    env = feedfs.env | {"PYTHONPATH": str(ROOT / "python"), "FEEDFS_COMMAND": str(feedfs.program)}
    command = [sys.executable, "-B", "-W", "error", "-c", "import feedfs, os, signal, time\n" + script]
    result = subprocess.run(
        command, env=env, stdout=subprocess.PIPE, text=True, timeout=120, start_new_session=True
    )
    return result.stdout.splitlines()


def test_pythons_mount_outlasts_an_interrupt_and_a_worker(feedfs, point):
    script = """
where = ["ext = 'txt'", "stem = '1'"]
with feedfs.mount(["x=s3://data"], where=where, file_mode=0o640, offline=False) as path:
    print(path, flush=True)
    if os.fork() == 0:
        raise SystemExit
    os.wait()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        os.killpg(0, signal.SIGINT)
        time.sleep(60)
    except KeyboardInterrupt:
        print([(file.read_text(), oct(file.stat().st_mode)) for file in path.rglob("*.txt")])
print(path.exists())"""
    path, *rest = python(feedfs, script)
    assert rest == ["[('one', '0o100640')]", "False"]
    assert not is_mounted(path)


def test_pythons_mount_raises_the_cause(feedfs, point):
    script = """
for source, options in [("s3://typo", {}), ("s3://data", {"cache_sise": "1G"})]:
    try:
        with feedfs.mount(source, **options):
            print("entered")
    except feedfs.MountError as error:
        print(error)"""
    wrong_bucket, wrong_flag = python(feedfs, script)
    assert "s3://typo" in wrong_bucket
    assert "--cache-sise" in wrong_flag


def test_pythons_mount_ends_with_its_process(feedfs, point):
    script = f"""
with feedfs.mount("s3://data", "{point}") as path:
    print(*os.listdir(path), flush=True)
    os._exit(1)"""
    assert python(feedfs, script) == ["a b"]
    eventually(lambda: not is_mounted(point))


def test_of_jobs_that_race_for_a_mount_point_one_wins(feedfs, s3):
    jobs = 4
    s3.put({f"{i}/f": b"%d" % i for i in range(jobs)})
    point = feedfs.new_point()
    for _ in range(25):
        together = threading.Barrier(jobs)

        def end_together(request, reply, together=together):
            if request.query.get("prefix", "").endswith("/") and "start-after" not in request.query:
                with contextlib.suppress(threading.BrokenBarrierError):
                    together.wait(2)
                together.abort()
            return reply

        s3.tamper = end_together
        with ThreadPoolExecutor(jobs) as pool:
            results = list(
                pool.map(
                    lambda i: feedfs.attempt("run", f"s3://data/{i}", point, "--", "cat", point / "f"),
                    range(jobs),
                )
            )
        for i, result in enumerate(results):
            assert result.stdout == str(i) if result.returncode == 0 else str(point) in result.stderr
        assert any(result.returncode == 0 for result in results)
        assert not is_mounted(point)
