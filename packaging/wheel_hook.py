"""Puts the command into the wheel, as pip builds it."""

from __future__ import annotations

import platform
import re
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

from toolchain import ROOT, BuildError, choose
from tree import files_of, is_arrows, make_tree

GLIBC_MINOR = 28  # That of environment.yml's sysroot.


class CommandHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            self.toolchain = choose()
            tree = make_tree(self.toolchain)
        except BuildError as error:
            sys.exit(f"feedfs: error: {error}")
        system = f"manylinux_2_{GLIBC_MINOR}" if self.toolchain.conda else "linux"
        build_data |= {"pure_python": False, "tag": f"py3-none-{system}_{platform.machine()}"}
        build_data["force_include_editable"][str(ROOT / "python/feedfs.pth")] = "feedfs.pth"
        # As data they keep their places beside each other, and the command starts with no Python.
        for path in files_of(tree):
            if not is_arrows(path) and not path.startswith(("bin/feedfs-torch", "lib/systemd/")):
                build_data["shared_data"][str(tree / path)] = path

    def finalize(self, version: str, build_data: dict[str, Any], wheel: str) -> None:
        if not self.toolchain.conda:
            return
        report = " ".join(self.toolchain.run("auditwheel", "show", wheel).split())
        found = re.search(r'is consistent with the following platform tag: "manylinux_2_(\d+)', report)
        if not found or int(found[1]) > GLIBC_MINOR:
            sys.exit(f"feedfs: error: the wheel needs more than glibc 2.{GLIBC_MINOR}. {report}")
