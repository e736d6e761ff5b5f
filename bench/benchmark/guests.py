"""The benchmarks' guests, built from bench/guests, and their images."""

import math
import subprocess
import uuid
from pathlib import Path

from support.deps import ROOT, cached, need
from support.guests import guest, native, unique
from support.images import Image, Layer, rootfs_image, wasm_image

SOURCES = ROOT / "bench/guests"
KB, MB = 1000, 1000_000
MEDIUM, LARGE, HUGE = 2 * MB, 10 * MB, 50 * MB
GREETING = "hello\n"
BALLAST_SIZE = 62 * KB  # Rounded down.


def size_of(wasm: Path) -> str:
    size = wasm.stat().st_size
    return f"{size / MB:.0f} MB" if size >= MB else f"{math.ceil(size / KB)} KB"


def module(name: str) -> Path:
    return guest(SOURCES / f"{name}.c", "-s", f"-I{SOURCES}")


def hello(size: int = 0) -> Path:
    """hello.c, grown to at least `size` bytes, of which half is code and half is data."""
    if not size:
        return module("hello")
    sources = [SOURCES / "hello.c", SOURCES / "ballast.c"]
    copies = math.ceil(size / BALLAST_SIZE)

    def make(output: Path) -> None:
        need("guest-tools")
        clang = ["clang-19", "--target=wasm32-wasi", "--sysroot=/usr", "-O1"]
        ballast = output.with_name("ballast.o")
        subprocess.run([*clang, "-c", sources[1], "-o", ballast], check=True)
        subprocess.run(
            [*clang, "-s", "-Wl,--no-gc-sections", sources[0], *[ballast] * copies, "-o", output], check=True
        )

    return cached("hello.wasm", [*(source.read_bytes() for source in sources), str(copies)], make)


def layer_image(wasm: Path) -> Image:
    return wasm_image(wasm)


def unseen_image(wasm: Path) -> Image:
    """An image that no shim has compiled, wherever it keeps its cache."""
    return wasm_image(Layer(unique(wasm, uuid.uuid4().hex)))


def file_image(wasm: Path) -> Image:
    return rootfs_image({"app.wasm": wasm.read_bytes()}, ["/app.wasm"])


def native_image() -> Image:
    return rootfs_image({"app": native(SOURCES / "hello.c")}, ["/app"])


def pause_image() -> Image:
    """Like Kubernetes' own: one small static program that sleeps."""
    return rootfs_image({"pause": native(SOURCES / "hello.c")}, ["/pause", "sleep"])
