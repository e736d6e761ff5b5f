"""Who is measured, and how thoroughly."""

import dataclasses
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from support.deps import BIN, built_engines, shim_path
from support.images import Image
from support.protocols import RpcError

from . import guests
from .results import FLOOR, OURS, RUNC

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Shim:
    name: str
    path: Path

    @property
    def native(self) -> bool:
        return self.name == RUNC

    def image(self, wasm_image: Image) -> Image:
        """runc runs the static Linux build of hello in place of any Wasm one."""
        return guests.native_image() if self.native else wasm_image

    def command(self, *args: str) -> list[str]:
        return ["/app" if self.native else "app.wasm", *args]

    @property
    def greeting(self) -> str:
        return "" if self.name == FLOOR else guests.GREETING


@dataclasses.dataclass(frozen=True)
class Contenders:
    peers: list[Shim]
    wasmtime_cli: Path | None
    spin_shim: Path | None
    quick: bool

    @property
    def ours(self) -> Shim:
        return Shim(OURS, shim_path("wasmtime"))

    @property
    def wasmedge(self) -> Shim | None:
        return Shim(OURS, shim_path("wasmedge")) if "wasmedge" in built_engines() else None

    @property
    def wasm(self) -> list[Shim]:
        return [self.ours, *self.peers]

    @property
    def real(self) -> list[Shim]:
        return [*self.wasm, Shim(RUNC, shim_path("runc"))]

    @property
    def all(self) -> list[Shim]:
        return [*self.real, Shim(FLOOR, BIN / "bench-floor-shim")]

    @property
    def load_rounds(self) -> tuple[int, int]:
        """The seconds of one round of load, and how many there are."""
        return (1, 1) if self.quick else (2, 3)

    def count(self, full: int) -> int:
        return max(1, full // 10) if self.quick else full


def in_turn(shims: Iterable[Shim], measure: Callable[[Shim], list[T]], rounds: int = 1) -> dict[str, list[T]]:
    """Gathers each shim's samples. Rounds spread the machine's drift over them all.

    Another's shim that fails is reported and left out. A failure of ours ends the measure.
    """
    samples: dict[Shim, list[T]] = {shim: [] for shim in shims}
    for _ in range(rounds):
        for shim in list(samples):
            try:
                samples[shim] += measure(shim)
            except (RuntimeError, TimeoutError, RpcError) as error:
                if shim.name == OURS:
                    raise
                print(f"{shim.name} is left out: {str(error)[-2000:]}", file=sys.stderr)
                del samples[shim]
    return {shim.name: taken for shim, taken in samples.items()}
