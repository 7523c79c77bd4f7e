"""Makes the wheel, the tarball, the .debs and their checksums, from one build. scripts/package runs it."""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from toolchain import ROOT, BuildError, Toolchain, choose, run
from tree import files_of, is_arrows, is_for_pyarrow

SUMMARIES = {
    "feedfs": "remote datasets as local directories, fast enough to train from",
    "feedfs-arrow": "reads Parquet and Arrow files for feedfs, with its own copy of Apache Arrow",
    "feedfs-torch": "runs 'feedfs embed' and 'feedfs train' on the torch of the python3 on PATH",
}


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def make_tarball(tree: Path, files: list[str], name: str, dist: Path) -> None:
    with tarfile.open(dist / f"{name}.tar.gz", "w:gz", compresslevel=6) as tarball:
        for path in files:
            tarball.add(tree / path, f"{name}/{path}", filter=owned_by_root)


def package_of(path: str) -> str:
    return "feedfs-arrow" if is_arrows(path) else "feedfs-torch" if path == "bin/feedfs-torch" else "feedfs"


def libraries_needed(toolchain: Toolchain, work: Path) -> str:
    if toolchain.conda:
        return "libc6 (>= 2.28)"
    (work / "debian").mkdir()
    (work / "debian/control").touch()
    said = run("env", "-C", work, "dpkg-shlibdeps", "-O", toolchain.build / "tree/bin/feedfs")
    return said.strip().partition("=")[2]


def make_debs(toolchain: Toolchain, files: list[str], version: str, dist: Path, work: Path) -> None:
    for path in files:
        place = work / package_of(path) / "usr" / path.replace("zsh/site-functions", "zsh/vendor-completions")
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(toolchain.build / "tree" / path, place)
    site = work / "feedfs/usr/lib/python3/dist-packages"
    shutil.copytree(ROOT / "python/feedfs", site / "feedfs", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("feedfs.pth", "_feedfs_startup.py"):
        shutil.copy(ROOT / "python" / name, site)
    depends = {
        "feedfs": f"fuse3 | fuse, ca-certificates, {libraries_needed(toolchain, work)}",
        "feedfs-arrow": f"feedfs (= {version})",
        "feedfs-torch": f"feedfs (= {version}), python3",
    }
    architecture = run("dpkg", "--print-architecture").strip()
    for name, summary in SUMMARIES.items():
        (work / name / "DEBIAN").mkdir()
        (work / name / "DEBIAN/control").write_text(
            f"Package: {name}\nVersion: {version}\nArchitecture: {architecture}\nSection: utils\n"
            f"Maintainer: The feedfs project\nDepends: {depends[name]}\nDescription: {summary}\n"
        )
        run("chmod", "-R", "u=rwX,go=rX", work / name)
        run("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", work / name, dist)


def main() -> None:
    toolchain = choose()
    dist, tree = toolchain.build.parent / "dist", toolchain.build / "tree"
    shutil.rmtree(dist, ignore_errors=True)
    env = os.environ | {"FEEDFS_BUILD_DIR": str(dist.parent)}
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", dist, ROOT, env=env, shown=True)
    version = run(tree / "bin/feedfs", "--version").split()[1]
    files = [path for path in files_of(tree) if not is_for_pyarrow(path)]
    make_tarball(tree, files, f"feedfs-{version}-linux-{platform.machine()}", dist)
    if shutil.which("dpkg-deb"):
        with tempfile.TemporaryDirectory() as work:
            make_debs(toolchain, files, version, dist, Path(work))
    else:
        print("feedfs: there are no .debs, since this machine has no dpkg-deb", file=sys.stderr)
    made = sorted(dist.iterdir())
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in made]
    (dist / "SHA256SUMS").write_text("".join(sums))
    print(*made, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(f"feedfs: error: {error}")
