"""Guests of every size, through both engines and the `wherry` tool."""

import math
import statistics
from collections.abc import Iterator
from pathlib import Path

from support.deps import BIN
from support.host import Arg

from .. import guests
from ..contenders import Contenders
from ..guests import KB, MB
from ..node import new_node
from ..results import OURS, Row
from .execution import WAIT_FOR_COMPILE

# Past this, LLVM takes minutes.
WASMEDGE_AOT_LIMIT = 100 * KB


def size_of(wasm: Path) -> str:
    size = wasm.stat().st_size
    return f"{size / MB:.0f} MB" if size >= MB else f"{math.ceil(size / KB)} KB"


def sizes(contenders: Contenders) -> Iterator[Row]:
    """Cold and warm starts of guests from 1 KB to 50 MB."""
    for size in [0, 100 * KB, guests.MEDIUM, guests.LARGE, 50 * MB][: 3 if contenders.quick else None]:
        wasm = guests.hello(size) if size else guests.module("tiny")
        words = size_of(wasm)
        layer = guests.layer_image(wasm)
        with new_node() as node:
            cold = {OURS: node.run_hello(contenders.ours, layer, 1).total}
            warm = {OURS: statistics.median(node.cycles(contenders.ours, layer, 20))}
            warm["in the rootfs"] = statistics.median(node.cycles(contenders.ours, guests.file_image(wasm), 20))
            if shim := contenders.wasmedge:
                cold["WasmEdge shim"] = node.run_hello(shim, layer, 1).total
                if size <= WASMEDGE_AOT_LIMIT:
                    warm["WasmEdge shim"] = statistics.median(node.cycles(shim, layer, 20, *WAIT_FOR_COMPILE))
        yield Row(f"{words} layer: `ctr run --rm`, cold", "ms", cold)
        yield Row(f"{words} layer: warm create to delete", "ms", warm)


def tool(contenders: Contenders) -> Iterator[Row]:
    """Each command of the `wherry` tool."""
    with new_node() as node:

        def median(*args: Arg) -> float:
            return statistics.median(node.time_commands([[BIN / "wherry", *args]] * 3).each)

        large, tiny = guests.hello(guests.MEDIUM if contenders.quick else 50 * MB), guests.module("tiny")
        times: dict[str, dict[str, float]] = {}
        for name, wasm in {OURS: large, f"{size_of(tiny)}:": tiny}.items():
            artifact, image = "/run/artifact.tar", "/run/image.tar"
            commands: dict[str, list[Arg]] = {
                "pack": [wasm, "--tag", "app", "--format", "artifact", "--output", artifact],
                "convert": [artifact, "--output", image],
                "inspect": [image],
            }
            for command, args in commands.items():
                times.setdefault(command, {})[name] = median(command, *args)
        for command, values in times.items():
            yield Row(f"`wherry {command}`, {size_of(large)}", "ms", values)
        for words in ("install --dry-run", "uninstall --dry-run", "completion bash"):
            yield Row(f"`wherry {words}`", "ms", {OURS: median(*words.split())})
