"""Preview 1 guests from the toolchains that people use."""

import functools
import os
import subprocess
from pathlib import Path

from support.deps import cached, need
from support.guests import SOURCES

LANGUAGES = SOURCES / "languages"


@functools.cache
def go_guest(name: str) -> Path:
    source = LANGUAGES / f"{name}.go"
    go = need("go") / "bin/go"
    env = os.environ | {"GOOS": "wasip1", "GOARCH": "wasm"}

    def make(output: Path) -> None:
        subprocess.run([go, "build", "-o", output, source], env=env, check=True)

    return cached(f"{name}.wasm", [source.read_bytes(), str(go)], make)


@functools.cache
def rust_guest(name: str) -> Path:
    source = LANGUAGES / f"{name}.rs"
    rustc = need("guest-languages") / "bin/rustc"

    def make(output: Path) -> None:
        subprocess.run([rustc, "--edition=2021", "-O", "-Cstrip=debuginfo", "-o", output, source], check=True)

    return cached(f"{name}.wasm", [source.read_bytes(), str(rustc)], make)


def cpython() -> Path:
    return need("guest-languages") / "python.wasm"
