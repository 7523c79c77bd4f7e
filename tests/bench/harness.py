"""What the benchmarks and the demo share: a far-away bucket on loopback, mounts of it, and a timed loader."""

import contextlib
import http.client
import json
import os
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peers

HERE = Path(__file__).parent
BIN = Path(os.environ.get("FEEDFS_BUILD_DIR", HERE.parents[1] / "build")).resolve() / "bin"
WORK = Path(tempfile.gettempdir()) / f"feedfs-bench-{os.getuid()}"
SOURCE = "s3://data/train"
DELAY_MS = 30
CONNECTION_MB_PER_S = 90
# What S3 does besides, as origin/main.cpp explains. One reply in 100 takes five times the median.
LIKE_S3 = ("close=100", "prefix=5500", "tail=2.5")

Report = dict[str, Any]


@dataclass(frozen=True)
class Origin:
    address: str
    dataset: Path
    pem: Path | None = None  # Its key and certificate, if it speaks TLS.

    @property
    def url(self) -> str:
        return f"{'https' if self.pem else 'http'}://{self.address}"

    def stats(self) -> Report:
        """The requests and bytes served so far."""
        connection = http.client.HTTPConnection(self.address)
        if self.pem:
            trust = ssl.create_default_context(cafile=self.pem)
            connection = http.client.HTTPSConnection(self.address, context=trust)
        with contextlib.closing(connection):
            connection.request("GET", "/-/stats")
            stats: Report = json.load(connection.getresponse())
        return stats


@contextlib.contextmanager
def serve(
    dataset: Path,
    link_mb_per_s: float = 0,
    delay_ms: int = DELAY_MS,
    pem: Path | None = None,
    options: Sequence[str] = (),
) -> Iterator[Origin]:
    """Serves a folder from `corpora.make` as SOURCE."""
    command = [str(BIN / "origin"), str(dataset.parents[1]), str(delay_ms), str(CONNECTION_MB_PER_S)]
    command += [f"link={link_mb_per_s}", f"pem={pem or ''}", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield Origin(f"127.0.0.1:{int(server.stdout.readline())}", dataset, pem)
        finally:
            server.terminate()


def make_pem(folder: Path) -> Path:
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=origin -keyout key -out certificate"
    )
    subprocess.run(
        [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    (folder / "both.pem").write_bytes((folder / "key").read_bytes() + (folder / "certificate").read_bytes())
    return folder / "both.pem"


@contextlib.contextmanager
def repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Does it at that interval, on a thread of its own, until the block ends."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def without_proxies() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


def feedfs(*arguments: str | Path, program: Path = BIN / "feedfs") -> str:
    """Runs the command, and returns what it printed."""
    return subprocess.run(
        [program, *arguments], check=True, stdout=subprocess.PIPE, text=True, env=without_proxies()
    ).stdout


def measure(arguments: Sequence[str], folder: Path, codes: Sequence[int] = (0,)) -> tuple[float, float]:
    """Returns the command's seconds and its peak of resident memory in MB, which includes mapped catalogs."""
    start = time.monotonic()
    command = [str(BIN / "feedfs"), *arguments]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet, env=without_proxies())
    _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in codes:
        raise subprocess.CalledProcessError(code, command)
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def feedfs_flags(origin: Origin, scratch: Path) -> list[str]:
    places = ["--cache-dir", str(scratch / "cache"), "--data-dir", str(scratch / "data")]
    access = ["--ca-bundle", str(origin.pem)] if origin.pem else ["--no-sign-request"]
    return ["--endpoint-url", origin.url, *access, *places]


@dataclass(frozen=True)
class Mount:
    point: Path
    scratch: Path
    seconds: float  # That mounting took.
    program: Path | None  # Unless it is a peer's.

    def feedfs(self, *arguments: str | Path) -> str:
        """Runs a command on the mount point, with the build that serves it."""
        assert self.program
        return feedfs(*arguments, self.point, program=self.program)


@contextlib.contextmanager
def mount(
    system: str,
    origin: Origin,
    work: Path,
    flags: Sequence[str] = (),
    source: str = SOURCE,
    cache_bytes: int | None = None,
) -> Iterator[Mount]:
    """Mounts it with an empty cache. `system` is feedfs, a peer, or the path of another feedfs."""
    program = BIN / "feedfs" if system == "feedfs" else Path(system) if "/" in system else None
    with tempfile.TemporaryDirectory(dir=work) as folder:
        scratch, point = Path(folder), Path(folder) / "mount"
        point.mkdir()
        peer = peers.Peer(system, origin.url, scratch, point, cache_bytes)
        command = [] if program else peer.command(work)
        start = time.monotonic()
        if program:
            size = [f"--cache-size={cache_bytes}"] if cache_bytes else []
            flags = [*feedfs_flags(origin, scratch), *flags, *size]
            print(feedfs("mount", source, point, *flags, program=program), end="", file=sys.stderr)
        else:
            environment = without_proxies() | peers.ENVIRONMENT | {"FSSPEC_S3_ENDPOINT_URL": origin.url}
            daemon = subprocess.Popen(command, env=environment, stdout=sys.stderr)
            while not point.is_mount():
                if daemon.poll():
                    raise subprocess.CalledProcessError(daemon.returncode, command[0])
                time.sleep(0.01)
        try:
            yield Mount(peer.root, scratch, round(time.monotonic() - start, 2), program)
        finally:
            if not program or subprocess.run([program, "unmount", point]).returncode != 0:
                subprocess.run(["fusermount3", "-uz", point], check=True)
                time.sleep(2)  # Lets the daemon leave its cache before that is removed.


def train(root: Path, flags: Sequence[str], *, lookahead: bool = False) -> Report:
    """Runs loader.py, in a process of its own so that no run inherits another's state."""
    command = [sys.executable, "-W", "ignore", str(HERE / "loader.py"), str(root), *flags]
    if lookahead:
        command = [str(BIN / "feedfs"), "run", "--", *command]
    report: Report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return report


def total_seconds(report: Report) -> float:
    return float(report.get("mount_s", 0) + report["scan_s"] + sum(epoch["s"] for epoch in report["epochs"]))


def load_into_page_cache(dataset: Path) -> None:
    for path in filter(Path.is_file, dataset.rglob("*")):
        with open(path, "rb", buffering=0) as file:
            while file.read(1 << 24):
                pass
