"""Builds test guests from their source, once for each content."""

import functools
import subprocess
from pathlib import Path

from support.deps import ROOT, cached, need

SOURCES = ROOT / "tests/guests"


def _build(name: str, source: bytes, *command: str) -> Path:
    def make(output: Path) -> None:
        need("guest-tools")
        subprocess.run([*command, "-o", output], input=source, check=True)

    return cached(name, [source, *command], make)


@functools.cache
def guest(source: str | Path, *flags: str) -> Path:
    """The preview 1 module of a .c or .wat file: a path, or a name under tests/guests."""
    path = SOURCES / source
    if path.suffix == ".wat":
        return wat(path.read_text(), path.stem)
    clang = "clang-19", "--target=wasm32-wasi", "--sysroot=/usr", "-O2", "-Wall", "-Wl,--strip-debug"
    return _build(f"{path.stem}.wasm", path.read_bytes(), *clang, *flags, "-xc", "-")


def wat(text: str, name: str = "app") -> Path:
    """The module of WAT text. Debian's assembler predates GC, so such modules run as text."""
    return _build(f"{name}.wasm", text.encode(), "wat2wasm", "--enable-all", "--debug-names", "-")


@functools.cache
def native(source: str | Path) -> Path:
    """The same C file as a static Linux program."""
    path = SOURCES / source
    return _build(path.stem, path.read_bytes(), "clang-19", "-static", "-s", "-O2", "-Wall", "-xc", "-")


def unique(module: Path, salt: str) -> bytes:
    """The module with a custom section added, so that no cache has seen it."""
    name = salt.encode()
    assert len(name) < 127
    return module.read_bytes() + bytes([0, len(name) + 1, len(name)]) + name
