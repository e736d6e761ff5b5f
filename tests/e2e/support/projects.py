"""Separate CMake projects, built on the library as it is installed."""

import shutil
import subprocess
from pathlib import Path

from support.deps import BUILD


def install(build: Path, prefix: Path, *flags: str) -> None:
    subprocess.run(["cmake", "--install", build, "--prefix", prefix, *flags], check=True)


def build_outside(project: Path, folder: Path, *dependencies: Path) -> Path:
    """Builds a copy of the project in `folder`, and returns the folder of its installed programs."""
    prefix, source, build = folder / "prefix", folder / "source", folder / "build"
    install(BUILD, prefix, "--component", "development")
    shutil.copytree(project, source, dirs_exist_ok=True)
    search = f"-DCMAKE_PREFIX_PATH={';'.join(map(str, [prefix, *dependencies]))}"
    launcher = f"-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_BASEDIR={folder};ccache"
    subprocess.run(["cmake", "-GNinja", "-S", source, "-B", build, search, launcher], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    install(build, prefix)
    return prefix / "bin"
