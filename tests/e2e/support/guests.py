"""Builds test guests from their source, once for each content."""

import functools
import platform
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


def module_text(body: str) -> str:
    """A module in which `body` may call $exit."""
    exit_import = '(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))'
    return f'(module {exit_import} (memory (export "memory") 1) {body})'


def exits_with(code: int) -> bytes:
    return wat(module_text(f'(func (export "_start") (call $exit (i32.const {code})))')).read_bytes()


@functools.cache
def native(source: str | Path, machine: str = platform.machine()) -> Path:
    """The same C file as a static Linux program."""
    path = SOURCES / source
    clang = "clang-19", f"--target={machine}-linux-gnu", "-static", "-s", "-O2", "-Wall"
    return _build(path.stem, path.read_bytes(), *clang, "-xc", "-")


def _sized(content: bytes, count: int | None = None) -> bytes:
    """The content after its length, or after `count`, as LEB128 padded to five bytes."""
    number = len(content) if count is None else count
    return bytes((number >> shift) & 0x7F | (0x80 if shift < 28 else 0) for shift in range(0, 35, 7)) + content


def section(number: int, content: bytes) -> bytes:
    return bytes([number]) + _sized(content)


def padded(module: Path, padding: bytes) -> bytes:
    """The module with a custom section added."""
    return module.read_bytes() + section(0, _sized(b"padding") + padding)


def unique(module: Path, salt: str) -> bytes:
    """The module as no cache has seen it."""
    return padded(module, salt.encode())


def laborious(functions: int) -> bytes:
    """A valid module that does nothing, and takes a compiler about a second for every ten functions."""
    # Each step loads, multiplies and stores, which no optimiser can fold.
    step = bytes.fromhex("4100 4104 280200 280200 4103 6c 360200")
    bodies = _sized(b"\0\x0b") + _sized(b"\0" + step * 4000 + b"\x0b") * functions
    sections = {
        1: b"\1\x60\0\0",
        3: _sized(bytes(functions + 1)),
        5: b"\1\0\1",
        7: b"\2\6_start\0\0\6memory\2\0",
        10: _sized(bodies, functions + 1),
    }
    return b"\0asm\1\0\0\0" + b"".join(section(number, body) for number, body in sections.items())
