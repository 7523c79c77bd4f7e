"""A mount outlives its serving process: by a kill, a crash, a hang or `feedfs restart`."""

import errno
import fcntl
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import jobs
import pytest
from helpers import (
    MIB,
    ROOT,
    SMALL_CACHE,
    check_files,
    contents,
    errno_of,
    eventually,
    is_mounted,
    is_running,
    make_files,
    unavailable,
)
from web import ranged

ENDINGS = {
    "kill": lambda feedfs, point: feedfs.kill(point),
    "crash": lambda feedfs, point: feedfs.kill(point, signal.SIGSEGV),
    "stop": lambda feedfs, point: feedfs.kill(point, signal.SIGSTOP),
    "restart": lambda feedfs, point: feedfs.run("restart", point),
}


def listings(s3):
    return len(s3.requests) - len(s3.gets())


def keep_killing(feedfs, point, process, times, longest_pause):
    """`process` goes on until its input is closed."""
    generator = random.Random(times)
    for _ in range(times):
        time.sleep(generator.uniform(0, longest_pause))
        assert process.poll() is None
        feedfs.kill(point)


EPOCHS = """
import mmap, select
BIG = open(ROOT + "/big.bin", "rb")
MAPPED = mmap.mmap(BIG.fileno(), 0, prot=mmap.PROT_READ)
LOG = open(ROOT + "/train/log.txt", "w+")
SUMS = np.memmap(ROOT + "/sums.bin", dtype=np.int64, mode="w+", shape=len(PATHS))

def sample(index):
    return torch.tensor([index, read(PATHS[index]), zlib.crc32(MAPPED[index * 9000 : index * 9000 + 100])])

def epoch():
    order = torch.Generator().manual_seed(1)
    loader = DataLoader(Files(sample, range(len(PATHS))), 8, shuffle=True, num_workers=2, generator=order)
    LOG.seek(0)
    for step, batch in enumerate(loader):
        print(batch.tolist(), file=LOG, flush=True)
        SUMS[batch[:, 0]] = batch.sum(1)
        SUMS.flush()
        if ARGUMENTS and step == 0:
            print(flush=True)
        time.sleep(0.04 if ARGUMENTS and not select.select([sys.stdin], [], [], 0)[0] else 0)
    return [open(LOG.name).read(), np.fromfile(ROOT + "/sums.bin", dtype=np.int64).tolist()]

first = epoch()
while ARGUMENTS and not select.select([sys.stdin], [], [], 0)[0]:
    assert epoch() == first
print(json.dumps(first))
"""


@pytest.mark.alone
def test_an_epoch_gives_the_same_samples_through_twenty_kills(feedfs, s3, files):
    files = files | s3.put({"big.bin": random.Random(0).randbytes(11 * MIB)})
    expected = jobs.run_locally(feedfs, EPOCHS, files)
    point = feedfs.mount(*SMALL_CACHE, "--scratch", feedfs.home / "scratch")
    listed = listings(s3)
    command = ["run", "--", sys.executable, jobs.write(feedfs, EPOCHS), point, feedfs.program, "slowly"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(feedfs.command(*command), env=feedfs.env, text=True, **pipes) as job:
        try:
            job.stdout.readline()
            keep_killing(feedfs, point, job, 20, 0.3)
            eventually(lambda: any(each["files"] for each in feedfs.status(point)["lookaheads"]))
        finally:
            output, complaints = job.communicate(timeout=120)
    assert (job.returncode, complaints) == (0, "")
    assert json.loads(output) == expected
    status = feedfs.status(point)
    assert (status["restarts"], status["errors"]["latest"], listings(s3)) == (20, [], listed)


READERS = {
    "plain": "open(path, 'rb').read()",
    "direct": "os.read(os.open(path, os.O_RDONLY | os.O_DIRECT), 4096)",
    "mapped": "mmap.mmap(os.open(path, os.O_RDONLY), 0, prot=mmap.PROT_READ)[:]",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_reads_that_wait_go_on_in_the_same_snapshot(feedfs, s3, ending):
    s3.put({name: name.encode() for name in READERS} | {"other": b"1"})
    point = feedfs.mount()
    before = feedfs.status(point)
    s3.put({"later": b"2"})
    listed, release = listings(s3), threading.Event()
    s3.tamper = lambda request, reply: (request.key == "other" or release.wait()) and reply
    readers = [
        subprocess.Popen(
            [sys.executable, "-c", f"import mmap, os; path = '{point / name}'; os.write(1, {code})"],
            stdout=subprocess.PIPE,
        )
        for name, code in READERS.items()
    ]
    try:
        eventually(lambda: feedfs.status(point)["reads"]["open"] == len(READERS))
        for _ in range(2):
            ENDINGS[ending](feedfs, point)
            eventually(lambda: feedfs.status(point)["reads"]["open"] == len(READERS))
        assert (point / "other").read_bytes() == b"1"
    finally:
        release.set()
    assert [reader.communicate(timeout=60)[0].decode() for reader in readers] == list(READERS)
    after = feedfs.status(point)
    assert after["pid"] != before["pid"] and after["restarts"] == (0 if ending == "restart" else 2)
    for key in ("digest", "mounted_at", "listed_at", "errors", "supervisor_pid"):
        assert after[key] == before[key]
    assert listings(s3) == listed and not (point / "later").exists()


def test_listings_under_way_miss_nothing(feedfs, s3):
    names = [f"{i:04}{'x' * 150}" for i in range(400)]
    s3.put({f"{folder}{name}": b"" for folder in ("", "in/") for name in names})
    feedfs.create("v", "s3://data/in")
    views = next(feedfs.home.rglob("v.view")).parent
    for name in names:
        os.link(views / "v.view", views / f"{name}.view")
    point = feedfs.mount("--scratch", feedfs.home / "scratch")
    (point / "new").mkdir()
    for name in names:
        (point / "new" / name).touch()
    others = {".": ["in", "new"], "in": [], "new": [], ".views": ["v"], ".views/v": []}
    scans = {folder: os.scandir(point / folder) for folder in others}
    seen = {folder: [next(scan)] for folder, scan in scans.items()}
    feedfs.kill(point)
    for folder, scan in scans.items():
        entries = [*seen[folder], *scan]
        assert sorted(entry.name for entry in entries) == names + others[folder], folder
        assert all(entry.inode() == entry.stat().st_ino for entry in entries[::100]), folder


def test_views_keep_their_version(feedfs, s3):
    s3.put({"a/1": b"one", "b/1": b"uno"})
    for name in "ab":
        feedfs.create(name, f"s3://data/{name}")
    point = feedfs.mount()
    with open(point / ".views/b/1", "rb") as removed:
        assert os.listdir(point / ".views/a") == ["1"]
        s3.put({"a/2": b"two"})
        feedfs.run("view", "refresh", "a")
        feedfs.run("view", "rm", "b")
        feedfs.kill(point)
        assert removed.read() == b"uno"
    assert contents(point / ".views/a") == {"1": b"one"}
    assert os.listdir(point / ".views") == ["a"]


# Does the same to two folders, and compares them.
CHANGES = """
import os, random, select, sys
generator, held = random.Random(sys.argv[1]), []
def outcome(action, root):
    try:
        return action(root)
    except OSError as error:
        return error.errno
def tree(root):
    return sorted((top[len(root) :], sorted(folders), sorted((name, open(f"{top}/{name}", "rb").read())
                  for name in names)) for top, folders, names in os.walk(root))
def write(root):
    with open(root + one, "ab") as file:
        file.write(data)
def hold(root):
    held.append(os.open(root + one, os.O_RDWR))
def use(root):
    file = held[2 * (pick % (len(held) // 2)) + roots.index(root)]
    os.pwrite(file, data, pick % 9)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    return os.pread(file, 1 << 20, 0)
actions = [write, write, hold, lambda root: held and use(root), lambda root: os.mkdir(root + one),
           lambda root: os.unlink(root + one), lambda root: os.rmdir(root + one),
           lambda root: os.rename(root + one, root + two), lambda root: os.rename(root + one, root + two)]
roots = sys.argv[2:]
print(flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    one, two = ("/" + "/".join(generator.choices("xyz", k=generator.choice([1, 1, 2]))) for _ in "12")
    one, two = (generator.choice(["", "/a"]) + path for path in (one, two))
    data, pick, action = generator.randbytes(8), generator.randrange(999), generator.choice(actions)
    ours, theirs = (outcome(action, root) for root in roots)
    assert ours == theirs, (actions.index(action), one, two, ours, theirs)
    while len(held) > 12:
        os.close(held.pop(0))
assert tree(roots[0]) == tree(roots[1])
"""


@pytest.mark.parametrize("seed", range(2))
def test_scratch_files_change_as_local_ones_do_through_kills(feedfs, s3, seed):
    s3.put({"a/file": b"1"})
    point, local = feedfs.mount("--scratch", feedfs.home / "scratch"), feedfs.home / "local"
    shutil.copytree(point, local)
    command = [sys.executable, "-c", CHANGES, str(seed), point, local]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as changer:
        changer.stdout.readline()
        keep_killing(feedfs, point, changer, 30, 0.03)
    assert changer.returncode == 0
    assert contents(feedfs.home / "scratch") | {"a/file": b"1"} == contents(local)


# Stops the threads that serve requests, as a deadlock would, until their process ends.
FREEZE = """
import ctypes, os, pathlib, sys
threads = [each for each in pathlib.Path(f"/proc/{sys.argv[1]}/task").iterdir()
           if (each / "comm").read_text() == "feedfs-fuse\\n"]
for thread in threads:
    for request in 0x4206, 0x4207:  # PTRACE_SEIZE and PTRACE_INTERRUPT
        ctypes.CDLL(None).ptrace(request, int(thread.name), None, None)
while True:
    try:
        os.waitpid(-1, 0x40000000)
    except ChildProcessError:
        break
"""


def test_a_stuck_request_is_a_hang_and_a_slow_one_holds_up_no_other(feedfs, s3):
    if os.geteuid() != 0:
        unavailable("stopping another process's threads takes root")
    s3.put({"file": b"1"})
    point = feedfs.mount()
    job = f"import feedfs; feedfs.Scores([0], paths=['{point}/file']).report([0], [float(input())])"
    command, env = [sys.executable, "-BWerror", "-c", job], {"PYTHONPATH": str(ROOT / "python")}
    subprocess.run(command, env=env, input=b"1", check=True, timeout=60)
    with open(next(feedfs.home.rglob("loss.scores"))) as scores:
        fcntl.flock(scores, fcntl.LOCK_EX)
        pid = feedfs.status(point)["pid"]
        reporter = subprocess.Popen(command, env=env, stdin=subprocess.PIPE)
        with reporter.stdin:
            reporter.stdin.write(b"2.5")
        eventually(lambda: f"-> FLOCK  ADVISORY  WRITE {pid} " in Path("/proc/locks").read_text())
        time.sleep(2)  # Longer than a hang.
        assert is_running(pid)
        subprocess.run([sys.executable, "-c", FREEZE, str(pid)], check=True, timeout=60)
        eventually(lambda: not is_running(pid))
        assert subprocess.check_output(["cat", point / "file"], timeout=25) == b"1"
    assert reporter.wait(60) == 0
    assert feedfs.run("scores", "show", "loss", point).stdout == "path,loss\nfile,2.5\n"
    assert "it hung" in Path(feedfs.status(point)["log_file"]).read_text()


def test_two_crashes_cost_the_index_once_and_an_offline_mount_no_read(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    other = feedfs.mount()
    feedfs.run("warm", other)
    point = feedfs.mount("--offline")
    for _ in range(2):
        status = feedfs.kill(point, signal.SIGABRT)
    check_files(point, files)
    feedfs.run("restart", point)
    assert Path(status["log_file"]).read_text().count("index is rebuilt") == 1


def test_settings_that_have_gone_end_no_mount(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    bundle = feedfs.home / "bundle.pem"
    bundle.touch()
    point = feedfs.mount("--ca-bundle", bundle)
    status = feedfs.status(point)
    bundle.unlink()
    assert "cannot read the CA bundle" in feedfs.fail("restart", point)
    os.kill(status["pid"], signal.SIGKILL)
    eventually(lambda: "readers wait until" in Path(status["log_file"]).read_text())
    bundle.touch()
    check_files(point, files)
    assert feedfs.status(point)["restarts"] == 1


def test_a_process_that_keeps_crashing_ends_the_mount(feedfs, s3):
    s3.put({"file": b"1"})
    point = feedfs.mount()
    status = feedfs.status(point)
    for crashes in itertools.count():
        if (asked := feedfs.attempt("status", point, "--json")).returncode != 0:
            break
        pid = json.loads(asked.stdout)["pid"]
        os.kill(pid, signal.SIGABRT)
        eventually(lambda pid=pid: not is_running(pid))
        assert crashes < 20
    eventually(lambda: not is_running(status["supervisor_pid"]))
    assert crashes >= 5 and not is_mounted(point)
    assert f"(Aborted). It keeps dying, so {point} is unmounted" in Path(status["log_file"]).read_text()


def test_restart_takes_the_installed_program_and_a_kill_the_same(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    built, feedfs.program = feedfs.program, feedfs.home / "feedfs"

    def install():
        feedfs.program.unlink(missing_ok=True)
        return os.stat(shutil.copy(built, feedfs.program)).st_ino

    def running():
        return os.stat(f"/proc/{feedfs.status(point)['pid']}/exe").st_ino

    old = install()
    point = feedfs.mount()
    new = install()
    feedfs.kill(point)
    assert running() == old != new
    assert feedfs.run("restart", point).stdout.startswith(f"Restarted {point} with feedfs ")
    assert running() == new
    feedfs.kill(point)
    assert running() == new
    check_files(point, files)
    assert "run: feedfs restart" in feedfs.fail("restart", point / "train")


def test_a_program_that_cannot_take_over_leaves_the_mount_as_it_is(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    point = feedfs.mount("--hedge-after", "9s")
    pid, other = feedfs.status(point)["pid"], feedfs.home / "feedfs"
    other.write_bytes(feedfs.program.read_bytes().replace(b"--hedge-after", b"--hedge-later"))
    other.chmod(0o700)
    refused = feedfs.execute([other, "restart", point])
    assert refused.returncode == 1 and "does not take the flags" in refused.stderr
    assert feedfs.status(point)["pid"] == pid
    check_files(point, files)


def test_a_successor_needs_none_of_the_files_that_the_command_named(feedfs, serve):
    keys = []

    def answer(request):
        keys.append(request.headers.get("x-key"))
        return ranged(request, b"cat", {"ETag": '"c47"'})

    server, point, folder = serve(answer), feedfs.new_point(), feedfs.home / "gone"
    folder.mkdir()
    (folder / "urls").write_text(f"{server.url}/a.jpg\n{server.url}/b.jpg\n")
    script = """cd "$2"; "$0" mount @urls "$1" --header @<(echo 'X-Key: hunter2') --cache-dir ../near \
        --scratch ../new --layout '{label}/{name}' \
        --labels <(printf 'path,label\\na.jpg,cat\\nb.jpg,dog\\n')"""
    feedfs.shell(script, point, folder)
    shutil.rmtree(folder)
    status = feedfs.kill(point)
    keys.clear()
    assert (point / "cat/a.jpg").read_bytes() == b"cat" and set(keys) == {"hunter2"}
    assert (status["cache"]["directory"], status["scratch"]) == (f"{feedfs.home}/near", f"{feedfs.home}/new")
    assert b"hunter2" not in b"".join(
        Path(f"/proc/{status['pid']}/{part}").read_bytes() for part in ("cmdline", "environ")
    )


def test_errors_and_metrics_carry_over(feedfs, s3):
    s3.put({"file": b"1"})
    point = feedfs.mount("--metrics", "0")
    s3.put({"file": b"2"})
    assert errno_of((point / "file").read_bytes) == errno.ESTALE
    before = feedfs.status(point)
    assert feedfs.kill(point)["errors"] == before["errors"]
    with urllib.request.urlopen(before["metrics_url"], timeout=60) as page:
        assert next(line for line in page if line.startswith(b"feedfs_restarts_total")).endswith(b" 1\n")
    assert "after 1 restart" in feedfs.run("status", point).stdout


def test_warm_goes_on_with_the_successor(feedfs, s3):
    s3.put(make_files(20, 1000))
    point = feedfs.mount()
    s3.tamper = s3.stall
    with subprocess.Popen(feedfs.command("warm", point), stdout=subprocess.PIPE) as warm:
        eventually(s3.gets)
        s3.tamper = lambda request, reply: reply
        feedfs.kill(point)
        assert b"is cached: 20 files" in warm.stdout.read()


def test_a_job_under_run_keeps_its_mount(feedfs, s3):
    s3.put({"file": b"1"})
    point = feedfs.new_point()
    job = ["sh", "-c", f"echo; read -r _; cat {point}/file"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": feedfs.env}
    with subprocess.Popen(feedfs.command("run", "s3://data", point, "--", *job), **pipes) as run:
        run.stdout.readline()
        status = feedfs.kill(point)
        # As a scheduler does.
        for key in ("pid", "supervisor_pid"):
            os.kill(status[key], signal.SIGTERM)
        assert run.communicate(b"\n", 60)[0] == b"1"
    assert (run.returncode, is_mounted(point)) == (0, False)
    assert not is_running(status["pid"])


def test_a_mount_outlives_its_supervisor_too(feedfs, s3):
    files = s3.put(make_files(20, 1000))
    point = feedfs.mount()
    os.kill(feedfs.status(point)["supervisor_pid"], signal.SIGKILL)
    eventually(lambda: feedfs.status(point)["supervisor_pid"] is None)
    check_files(point, files)
    assert "has no supervisor" in feedfs.fail("restart", point)
    feedfs.unmount(point)
