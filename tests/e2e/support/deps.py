"""Where things are: the checkout, the build, and the dependencies of scripts/needs."""

import fcntl
import functools
import hashlib
import os
import re
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("WHERRY_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"
# Shims to test in place of the build's, by their engine's name.
outside_shims: dict[str, Path] = {}


@functools.cache
def need(name: str) -> Path:
    """Provides the dependency of scripts/needs/NAME.sh and returns its folder."""
    if provided := os.environ.get("WHERRY_PROVIDED"):  # On a machine that cannot run the recipes.
        return Path(provided, name)
    done = subprocess.run([ROOT / "scripts/need", name], check=True, stdout=subprocess.PIPE, text=True)
    return Path(done.stdout.strip())


def cached(name: str, inputs: Iterable[bytes | str], make: Callable[[Path], object]) -> Path:
    """Returns the file `name` that `make` writes, kept beside the dependencies for as long as `inputs` hold."""
    key = hashlib.sha256(repr(list(inputs)).encode()).hexdigest()[:16]
    result = need("test-host").parent / "built" / key / name
    result.parent.mkdir(parents=True, exist_ok=True)
    with open(result.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            partial = result.with_name(f"partial-{name}")
            make(partial)
            partial.rename(result)
    return result


def built_shims() -> list[str]:
    cache = (BUILD / "CMakeCache.txt").read_text()
    return str(re.findall(r"^WHERRY_ENGINES:\w+=(.*)$", cache, re.MULTILINE)[0]).split(";")


def built_engines() -> list[str]:
    """The shims that run any module, as Spin's does not."""
    return [name for name in built_shims() if name != "spin"]


def _version(engine: str) -> str:
    return "v2" if engine in ("runc", "spin") else "v1"


def runtime_name(engine: str) -> str:
    """containerd's name for an engine's shim. The "engine" runc is containerd's own shim, for comparisons."""
    return f"io.containerd.{engine}.{_version(engine)}"


def shim_name(engine: str) -> str:
    return f"containerd-shim-{engine}-{_version(engine)}"


def shim_path(engine: str) -> Path:
    if engine == "runc":
        return need("containerd-2") / "bin" / shim_name(engine)
    path = outside_shims.get(engine, BIN / shim_name(engine))
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; run make")
    return path
