"""Builds feedfs, and installs it as the one tree from which the wheel, the tarball and the .debs are made."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

from bundle import PRIVATE, bundle
from toolchain import ROOT, Toolchain


def make_tree(toolchain: Toolchain) -> Path:
    arrow, *others = re.findall(r"pyarrow~=([\d.]+)", (ROOT / "pyproject.toml").read_text())
    build, tree = toolchain.build, toolchain.build / "tree"
    settings = {
        "CMAKE_INSTALL_LIBDIR": "lib",
        "FEEDFS_ARROW": arrow,
        "FEEDFS_OTHER_ARROWS": ";".join(others),
        "FEEDFS_PYTHON": toolchain.conda / "bin/python" if toolchain.conda else sys.executable,
    }
    if toolchain.conda:
        # manylinux_2_28 allows only the C++ library of GCC 7.
        settings["CMAKE_EXE_LINKER_FLAGS"] = "-static-libstdc++ -Wl,--exclude-libs,libstdc++.a"
    flags = [f"-D{name}={value}" for name, value in settings.items()]
    toolchain.run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", "--log-level=WARNING", *flags, shown=True)
    targets = ["feedfs", "feedfs-torch", "feedfs-arrow", *(f"feedfs-arrow-{version}" for version in others)]
    cores = str(len(os.sched_getaffinity(0)))
    toolchain.run("cmake", "--build", build, "--parallel", cores, "--target", *targets, shown=True)
    shutil.rmtree(tree, ignore_errors=True)
    toolchain.run("cmake", "--install", build, "--prefix", tree, "--strip")
    programs = [tree / "bin/feedfs", tree / "bin/feedfs-arrow"]
    programs += [for_pyarrow(toolchain, build / "bin" / name, tree) for name in targets[2:]]
    if toolchain.conda:
        bundle(toolchain, toolchain.conda, tree, programs)
    return tree


def for_pyarrow(toolchain: Toolchain, program: Path, tree: Path) -> Path:
    """A copy that names no library of Arrow's, since feedfs/_arrow.py loads those of the user's pyarrow."""
    needed = re.findall(
        r"lib(?:arrow|parquet)\.so\.\d+", toolchain.run("patchelf", "--print-needed", program)
    )
    copy = Path(shutil.copy(program, tree / PRIVATE / f"feedfs-arrow-{needed[0].rpartition('.')[2]}"))
    toolchain.run("patchelf", "--remove-rpath", copy)
    for name in needed:
        toolchain.run("patchelf", "--remove-needed", name, copy)
    return copy


def is_arrows(path: str) -> bool:
    """Whether a file of the tree is Apache Arrow's, or the program that is linked to that."""
    return bool(re.search(r"bin/feedfs-arrow$|/lib(arrow|parquet)\.so|/licenses/arrow/", path))


def is_for_pyarrow(path: str) -> bool:
    return path.startswith(f"{PRIVATE}/feedfs-arrow-")


def files_of(tree: Path) -> list[str]:
    return sorted(str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file())
