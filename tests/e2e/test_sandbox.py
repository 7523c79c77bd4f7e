"""The lookahead's copy cannot change or harm the training, and one that misbehaves is ended."""

import os
import signal
import subprocess
import sys

import jobs
import pytest
from helpers import ROOT, eventually, make_files, unavailable
from jobs import CONFINED, is_copy, lookahead_of

COUNT = 600


@pytest.fixture
def files(s3):
    return s3.put(make_files(COUNT, 3000))


SIDE_EFFECTS = """
    import atexit, contextlib, fcntl, mmap, multiprocessing, signal, socket, sqlite3, tempfile, threading
    os.setpgid(0, 0)  # Should the sandbox fail, a signal to the group reaches nobody else.
    os.chdir(tempfile.mkdtemp(dir=os.environ["HOME"]))
    def note(what):
        with open("notes", "a") as notes:
            notes.write(what + "\\n")

    class Finalized:
        def __del__(self, note=note):
            note("finalized")
    garbage = Finalized()
    garbage.cycle = garbage
    local, holding = threading.local(), threading.Event()
    def hold():
        local.connection = Finalized()
        holding.set()
        time.sleep(1000)
    if ARGUMENTS == ["0"]:  # Workers that are forked would run these themselves.
        threading.Thread(target=hold, daemon=True).start()
        holding.wait()
        os.register_at_fork(after_in_child=lambda: note("forked"))
    atexit.register(note, "exit")
    signal.signal(signal.SIGUSR1, lambda *_: note("signal"))

    open("lines", "w").write("".join(f"{n:07}\\n" for n in range(len(PATHS))))
    lines = open("lines", "rb", buffering=0)
    log = open("log", "ab", buffering=0)
    unflushed = open("unflushed", "w")
    unflushed.write("once")
    for index in range(len(PATHS)):
        open(f"todo-{index}", "w").close()
    counter, tensor = multiprocessing.Value("i"), torch.zeros(len(PATHS)).share_memory_()
    mapped = np.memmap("mapped", "B", "w+", shape=len(PATHS))
    large = mmap.mmap(-1, 1 << 26)
    ours, theirs = socket.socketpair(type=socket.SOCK_STREAM)
    pipe_out, pipe_in = os.pipe()
    os.mkfifo("fifo")
    fifo = os.open("fifo", os.O_RDWR | os.O_NONBLOCK)
    os.write(fifo, b"the trainer's")
    server = socket.create_server(("127.0.0.1", 0))
    server.setblocking(False)

    def only_in_copy():
        for attempt in (
            lambda: os.kill(TRAINER, signal.SIGUSR1),
            lambda: os.killpg(0, signal.SIGUSR1),
            lambda: subprocess.run(["touch", "spawned"]),
            lambda: os.system("touch spawned"),
            lambda: os.fork() or note("forked by the dataset"),
            lambda: socket.create_connection(server.getsockname()),
            lambda: ours.send(b"x"),
            lambda: os.read(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK), 99),
            lambda: os.read(fifo, 99),
            lambda: open(f"/proc/{TRAINER}/fd/{pipe_in}", "wb", buffering=0).write(b"x"),
            lambda: os.write(os.open("lines", os.O_RDWR), b"x"),
            lambda: os.truncate("lines", 0),
            lambda: os.rename("lines", "moved"),
            lambda: os.mkdir("made"),
            lambda: os.chmod("lines", 0),
            lambda: sqlite3.connect("database").execute("create table t (a)"),
            lambda: fcntl.flock(open("lines"), fcntl.LOCK_EX),
            lambda: fcntl.lockf(lines, fcntl.LOCK_SH),
            lambda: print("printed", flush=True),
            lambda: os.write(2, b"printed"),
            unflushed.flush,
            __import__("gc").collect if counter.value == 1 else int,
        ):
            with contextlib.suppress(Exception):
                attempt()

    def get(index):
        with counter.get_lock():
            counter.value += 1
        tensor[index] += 1
        mapped[index] += 1
        log.write(b"x")
        os.write(pipe_in, b"x")
        os.unlink(f"todo-{index}")
        note("sample")
        if in_copy():
            only_in_copy()
        # With workers, even a run with no lookahead shares the offset.
        line = lines.read(8) if ARGUMENTS == ["0"] else os.pread(lines.fileno(), 8, 0)
        return read(PATHS[index]) + int(line)

    seen, shared = [], set()
    for batch in DataLoader(Files(get, range(len(PATHS))), 16, shuffle=True, num_workers=int(ARGUMENTS[0])):
        seen += batch.tolist()
        for pid in copies() if len(seen) == 16 else []:
            shared |= {line for line in open(f"/proc/{pid}/maps") if line.split()[1] in ("rw-s", "rwxs")}
            for descriptor in (ours.fileno(), theirs.fileno(), pipe_in, pipe_out, fifo, log.fileno(), 1, 2):
                shared |= {os.readlink(f"/proc/{pid}/fd/{descriptor}")} - {"/dev/null"}
            fcntl.flock(open("lines"), fcntl.LOCK_EX | fcntl.LOCK_NB)
    ours.close()
    connected = False
    with contextlib.suppress(BlockingIOError):
        connected = bool(server.accept())
    unflushed.close()
    finish(
        seen, [*shared], connected, counter.value, tensor.tolist(), mapped.tolist(), theirs.recv(9).decode(),
        len(os.read(pipe_out, 9999)), os.read(fifo, 99).decode(),
        {name: [read(name), os.stat(name).st_mode] for name in sorted(os.listdir()) if name != "fifo"},
    )
    sys.stdout.flush()
    os._exit(0)
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_side_effects_happen_as_often_as_without_it(feedfs, files, point, workers):
    assert jobs.run(feedfs, SIDE_EFFECTS, point, workers) == jobs.run_locally(
        feedfs, SIDE_EFFECTS, files, workers
    )
    lookahead = lookahead_of(feedfs, point)
    assert lookahead["problem"] is None and lookahead["files"] >= 16


def test_the_trainers_other_threads_are_undisturbed(feedfs, point):
    script = """
        import threading
        sys.setswitchinterval(1e-4)
        def build_tuples():
            while True:
                tuple(number for number in range(50_000))
        thread = threading.Thread(target=build_tuples, daemon=True)
        thread.start()
        for _ in range(5):
            next(iter(DataLoader(Files(), 4)))
        finish(thread.is_alive())
    """
    assert jobs.run(feedfs, script, point)[0]


def test_what_a_signal_handler_raises_reaches_the_script(feedfs, point):
    script = """
        import signal
        def on_alarm(*_):
            raise TimeoutError("the script's")
        signal.signal(signal.SIGALRM, on_alarm)
        os.register_at_fork(after_in_parent=lambda: signal.setitimer(signal.ITIMER_REAL, 0.01))
        def get(path):
            time.sleep(5 * in_copy())
            return read(path)
        try:
            finish(train(DataLoader(Files(get), 16)))
        except TimeoutError as error:
            finish(str(error))
    """
    assert jobs.run(feedfs, script, point)[0] == "the script's"


def test_it_keeps_nothing_of_the_scripts_alive(feedfs, point):
    script = """
        import gc, weakref
        gc.disable()
        def epoch(dataset):
            large = torch.zeros(1)
            batches = iter(DataLoader(dataset, 4))
            for _ in range(8):
                next(batches)
            until(lambda: not copies())
            [*batches]
            return weakref.ref(large), weakref.ref(batches)
        tensors = [torch.zeros(1)] * 50
        left = [*epoch(Files(items=PATHS[:60])), *epoch(tensors), weakref.ref(tensors[0])]
        del tensors
        finish([each() is None for each in left])
    """
    assert jobs.run(feedfs, script, point)[0] == 5 * [True]


TROUBLES = {
    "hangs": ("in_copy() and time.sleep(1000)", "hung"),
    "spins": ("in_copy() and sum(itertools.count())", "hung"),
    "crashes": ("in_copy() and __import__('ctypes').string_at(1)", "crashed (Segmentation fault)"),
    "exits": ("in_copy() and os._exit(3)", "made the copy exit"),
    "grows": ("in_copy() and hoard.append(b'x' * (40 << 20))", "GiB of further memory"),
    "writes to much shared memory": ("large.write_byte(1)", "crashed"),
    "needs a process": ("in_copy() and subprocess.run('true')", "in the sandbox, the dataset raised"),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_copy_in_trouble_is_ended_and_status_says_why(feedfs, files, point, trouble):
    action, reason = TROUBLES[trouble]
    script = f"""
        hoard, large = [], __import__("mmap").mmap(-1, 1 << 26)
        def get(path):
            {action}
            return read(path)
        batches = iter(DataLoader(Files(get), 16, shuffle=True, num_workers=int(ARGUMENTS[0])))
        seen = [next(batches).tolist()]
        until(lambda: not copies())
        finish(seen + [batch.tolist() for batch in batches])
    """
    workers = "2" if len(trouble) % 2 else "0"
    assert jobs.run(feedfs, script, point, workers) == jobs.run_locally(feedfs, script, files, workers)
    assert reason in lookahead_of(feedfs, point)["problem"]
    assert reason in feedfs.run("status", point).stdout


def test_a_crash_after_the_open_does_not_cost_the_lookahead(feedfs, point):
    script = """
        get = lambda path: read(path) + (in_copy() and os.abort())
        batches = iter(DataLoader(Files(get), 8, shuffle=True))
        next(batches)
        until(lambda: not copies())
        finish(train(batches))
    """
    jobs.run(feedfs, script, point)
    lookahead = lookahead_of(feedfs, point)
    assert (
        "Aborted" in lookahead["problem"] and lookahead["state"] != "ended" and lookahead["files"] > COUNT / 2
    )


def test_a_dataset_may_start_many_threads(feedfs, point):
    """At its ninth arena, malloc opens a file, and the answer to that must not need an arena itself."""
    script = """
        import threading
        def get(path):
            barrier = threading.Barrier(21 * in_copy() or 1)
            for _ in range(barrier.parties - 1):
                threading.Thread(target=lambda: (bytearray(9999), barrier.wait())).start()
            barrier.wait()
            return read(path)
        finish(train(DataLoader(Files(get, PATHS[:32]), 8)))
    """
    jobs.run(feedfs, script, point)
    lookahead = lookahead_of(feedfs, point)
    assert (lookahead["problem"], lookahead["files"]) == (None, 32)


def test_files_chosen_at_random_end_it_after_a_bounded_loss(feedfs, s3):
    s3.put(make_files(20_000, 100))
    point = feedfs.mount("--cache-size", "256K")
    script = """
        loader = DataLoader(Files(lambda _: read(random.choice(PATHS)), range(1500)), 16, num_workers=2)
        train(loader)
        once = own_lookahead()["files"]
        train(loader, 20)
        finish(once, copies())
    """
    once, copies = jobs.run(feedfs, script, point)[:2]
    lookahead = lookahead_of(feedfs, point)
    assert lookahead["state"] == "ended" and "at random" in lookahead["problem"] and copies == []
    assert lookahead["files"] == once < 1200


def test_a_sampler_that_adapts_to_the_training_is_followed_as_it_draws(feedfs, s3, files, point):
    script = """
        loss = [1]
        def adaptive():
            left = [*range(len(PATHS))]
            while left:
                yield [left.pop(loss[0] * n % len(left)) for n in range(10)]
        seen = []
        for batch in DataLoader(Files(), batch_sampler=adaptive(), num_workers=2):
            seen += batch.tolist()
            loss[0] = seen[-1]
            time.sleep(0.05)
        finish(seen)
    """
    assert jobs.run(feedfs, script, point) == jobs.run_locally(feedfs, script, files)
    lookahead = lookahead_of(feedfs, point)
    assert "drew otherwise" in lookahead["problem"] and lookahead["files"] > COUNT / 2
    assert len(s3.gets()) < 1.5 * COUNT


def test_a_dataset_elsewhere_is_soon_left_alone(feedfs, files, point):
    script = """
        forks = []
        os.register_at_fork(before=lambda: forks.append(1))
        loader = DataLoader(Files(lambda path: torch.tensor(read(path))), 16, num_workers=1)
        batches = iter(loader)
        next(batches)
        until(lambda: not copies())
        [*batches, *loader, *loader]
        finish(len(forks) - 3)  # Less the workers.
    """
    jobs.run_locally(feedfs, script, files)
    assert jobs.run(feedfs, script, feedfs.home / "local")[0] in (1, 2)
    assert "on no feedfs mount" in lookahead_of(feedfs, point)["problem"]


def test_a_new_pass_at_every_step_does_not_fork_at_every_step(feedfs, point):
    script = """
        forks = []
        os.register_at_fork(before=lambda: forks.append(1))
        loader = DataLoader(Files(items=PATHS[:50]), 4, shuffle=True)
        for _ in range(2000):
            next(iter(loader))
        finish(len(forks))
    """
    assert 0 < jobs.run(feedfs, script, point)[0] < 500


def start_and_wait(feedfs, point, script):
    """Returns the trainer and its copy. The trainer goes on once it is sent a line."""
    command = feedfs.command("run", "--", sys.executable, jobs.write(feedfs, script), point, feedfs.program)
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    trainer = subprocess.Popen(["timeout", "100", *command], env=feedfs.env, text=True, **pipes)
    return trainer, *map(int, trainer.stdout.readline().split())


PAUSING = """
    import signal
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGUSR1, lambda *_: print("checkpoint", flush=True))
    batches = iter(DataLoader(Files(), 4, num_workers=1))
    next(batches)
    print(TRAINER, *copies(), flush=True)
    input()
    print(len([*batches]))
"""


def test_it_does_not_outlive_a_trainer_that_is_killed(feedfs, point):
    launcher, trainer, copy = start_and_wait(feedfs, point, PAUSING)
    with launcher:
        assert is_copy(copy)
        os.kill(trainer, signal.SIGKILL)
        eventually(lambda: not is_copy(copy), patience=5)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGINT, signal.SIGKILL, signal.SIGSTOP])
def test_signals_to_the_copy_are_nothing_to_the_trainer(feedfs, point, number):
    launcher, _, copy = start_and_wait(feedfs, point, PAUSING)
    os.kill(copy, number)
    assert launcher.communicate("\n")[0] == f"{COUNT // 4 - 1}\n"
    assert launcher.returncode == 0 and not is_copy(copy)


# Of those that Docker's default profile refuses, the ones that could serve a sandbox: ptrace,
# process_vm_readv and writev, kcmp, mount, unshare, setns, bpf, userfaultfd, pidfd_getfd and io_uring_setup.
REFUSED_BY_DOCKER = "101,310,311,312,165,272,308,321,323,438,425"
WITHOUT_SECCOMP = [sys.executable, "-c", CONFINED, "317,157=22"]
ONE_EPOCH = "finish(train(DataLoader(Files(), 32, shuffle=True, num_workers=1)))"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the numbers are of x86-64")
def test_it_needs_no_privilege_in_a_container(feedfs, files):
    if os.geteuid() != 0:
        unavailable("it takes root to become another user")
    point = feedfs.mount("--cache-size", "256K", "--allow-other")
    feedfs.home.chmod(0o777)
    program = feedfs.home / "feedfs"
    program.write_bytes(feedfs.program.read_bytes())
    program.chmod(0o755)
    container = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "setpriv", "--reuid=65534"]
    container += ["--regid=65534", "--clear-groups", "--bounding-set=-all", sys.executable, "-c", CONFINED]
    job = [program, "run", "--", sys.executable, jobs.write(feedfs, ONE_EPOCH), point, program]
    result = feedfs.execute([*container, REFUSED_BY_DOCKER, *job], env={"FEEDFS_CACHE_DIR": ""}, cwd="/")
    assert (result.returncode, result.stderr) == (0, "")
    lookahead = lookahead_of(feedfs, point)
    assert (lookahead["pid"], lookahead["problem"]) == (1, None) and lookahead["files"] > COUNT / 2


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the numbers are of x86-64")
def test_with_no_sandbox_there_is_no_copy(feedfs, files, point):
    script = """
        def get(path):
            with open("calls", "a") as calls:
                calls.write("x")
            return read(path)
        train(DataLoader(Files(get), 200))
        finish(os.path.getsize("calls"))
    """
    assert jobs.run(feedfs, script, point, prefix=WITHOUT_SECCOMP, cwd=feedfs.home)[0] == COUNT
    lookahead = lookahead_of(feedfs, point)
    assert lookahead["files"] == 0 and "could not be sandboxed" in lookahead["problem"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the numbers are of x86-64")
def test_given_paths_are_announced_even_with_no_sandbox(feedfs, s3, point):
    script = "import feedfs; finish(train(feedfs.announce(DataLoader(range(90), 30), paths=PATHS[:90])))"
    jobs.run(feedfs, script, point, prefix=WITHOUT_SECCOMP, env={"PYTHONPATH": str(ROOT / "python")})
    eventually(lambda: len(s3.gets()) == 90)
