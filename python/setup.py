"""Adds feedfs.pth to the wheel, which pyproject.toml has no way to say."""

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithStartup(build_py):
    def run(self) -> None:
        super().run()
        self.copy_file("feedfs.pth", self.build_lib)


setup(cmdclass={"build_py": BuildWithStartup})
