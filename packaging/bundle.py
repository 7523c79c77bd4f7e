"""Gives an installed tree its own copy of the libraries that it has from a conda environment."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path

from toolchain import BuildError, Toolchain

PRIVATE = "libexec/feedfs"
LICENSES = "share/doc/feedfs/licenses"
# Their code is in the programs, and in no library.
COMPILED_IN = {"cli11", "libstdcxx", "nlohmann_json", "rapidjson", "spdlog"}
INDEX = """feedfs carries these packages of conda-forge. Each folder has a package's licences,
and the recipe that names its source. The libraries are in libexec/feedfs, and may be replaced.

"""


def bundle(toolchain: Toolchain, conda: Path, tree: Path, programs: list[Path]) -> None:
    libraries: dict[str, Path] = {}
    for program in programs:
        for name, path in re.findall(
            r"(\S+) => (/.*) \(0x", toolchain.run("env", f"LD_LIBRARY_PATH={conda}/lib", "ldd", program)
        ):
            if conda in Path(path).resolve().parents:
                libraries[name] = Path(path).resolve()
    copies = [Path(shutil.copy(library, tree / PRIVATE / name)) for name, library in libraries.items()]
    for binary in copies + programs:
        binary.chmod(0o755)
        toolchain.run("strip", "--strip-unneeded", binary)
        # The older kind of path comes before the LD_LIBRARY_PATH that GPU images set.
        path = f"$ORIGIN/{os.path.relpath(tree / PRIVATE, binary.parent)}"
        toolchain.run("patchelf", "--force-rpath", "--set-rpath", path, binary)
        binary.write_bytes(without_prefix(binary.read_bytes(), conda))
    # For a machine that has no certificates of its own.
    authorities = Path(shutil.copyfile(conda / "ssl/cacert.pem", tree / PRIVATE / "cacert.pem"))
    copy_licenses(conda, {*libraries.values(), conda / "ssl" / authorities.name}, tree / LICENSES)


def without_prefix(binary: bytes, conda: Path) -> bytes:
    """Libraries look below it for settings and plug-ins, which on another machine anyone might put there."""
    return binary.replace(bytes(conda), b"/usr".rjust(len(bytes(conda)), b"/"))


def copy_licenses(conda: Path, files: set[Path], folder: Path) -> None:
    index = INDEX
    for record in sorted(conda.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name = package["name"]
        if name not in COMPILED_IN and files.isdisjoint(conda / each for each in package["files"]):
            continue
        info = Path(package["extracted_package_dir"], "info")
        texts = [
            *info.glob("licenses"),
            *(conda / each for each in package["files"] if each.startswith("share/licenses/")),
        ]
        if not texts and package["license"] != "blessing":  # SQLite is in the public domain.
            raise BuildError(f"{info} has no licence; if conda's cache was cleaned, remove {conda.parent}")
        (folder / name).mkdir(parents=True, exist_ok=True)
        for text in texts:
            if text.is_dir():
                shutil.copytree(text, folder / name, dirs_exist_ok=True)
            else:
                shutil.copy(text, folder / name)
        for recipe in info.glob("recipe/*"):
            if recipe.name in ("meta.yaml", "recipe.yaml"):
                shutil.copy(recipe, folder / name)
        index += f"{name} {package['version']} {package['build']}: {package['license']}\n"
    (folder / "README").write_text(index)
