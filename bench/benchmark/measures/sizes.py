"""Guests of every size, through both engines and the `wherry` tool."""

import random
import statistics
from collections.abc import Iterator

from support.deps import BIN
from support.guests import padded
from support.host import Arg

from .. import guests
from ..contenders import Contenders
from ..guests import KB, MB, size_of
from ..node import Node, new_node
from ..results import OURS, Row
from .first_starts import first_run

# Past this, LLVM takes minutes.
WASMEDGE_AOT_LIMIT = 100 * KB
COPY = "`sha256sum` and `cp`"


def sizes(contenders: Contenders) -> Iterator[Row]:
    """Cold and warm starts of guests from 1 KB to 50 MB."""
    for size in [0, 100 * KB, guests.MEDIUM, guests.LARGE, guests.HUGE][: 3 if contenders.quick else None]:
        wasm = guests.hello(size) if size else guests.module("tiny")
        words = size_of(wasm)
        layer = guests.layer_image(wasm)
        with new_node() as node:
            cold = {OURS: first_run(contenders.ours, wasm)}
            warm = {OURS: statistics.median(node.cycles(contenders.ours, layer, 20))}
            warm["in the rootfs"] = statistics.median(node.cycles(contenders.ours, guests.file_image(wasm), 20))
            if shim := contenders.wasmedge:
                cold["WasmEdge shim"] = first_run(shim, wasm)
                if size <= WASMEDGE_AOT_LIMIT:
                    warm["WasmEdge shim"] = statistics.median(node.cycles(shim, layer, 20))
        yield Row(f"{words} layer: `ctr run --rm`, cold", "ms", cold)
        yield Row(f"{words} layer: warm create to delete", "ms", warm)


def pack_beside_copy(node: Node, size: int) -> Row:
    wasm, output = node.host.new_dir() / "large.wasm", node.host.new_dir() / "output"
    wasm.write_bytes(padded(guests.module("tiny"), random.Random(0).randbytes(size // 100) * 100))
    commands: dict[str, list[Arg]] = {
        OURS: [BIN / "wherry", "pack", wasm, "--tag", "app", "--output", output],
        COPY: ["sh", "-c", 'sha256sum "$1" && cp "$1" "$2"', "sh", wasm, output],
    }
    times = {name: statistics.median(node.time_commands([command] * 3).each) for name, command in commands.items()}
    return Row(f"`wherry pack`, {size_of(wasm)}", "ms", times, {COPY: 0.5})


def tool(contenders: Contenders) -> Iterator[Row]:
    """Each command of the `wherry` tool."""
    with new_node() as node:

        def median(*args: Arg) -> float:
            return statistics.median(node.time_commands([[BIN / "wherry", *args]] * 3).each)

        large, tiny = guests.hello(guests.MEDIUM if contenders.quick else guests.HUGE), guests.module("tiny")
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
        yield pack_beside_copy(node, 5 * MB if contenders.quick else 500 * MB)

        node.host.run(BIN / "wherry", "cache", "warm", tiny)
        yield Row("`wherry cache warm`, already cached", "ms", {OURS: median("cache", "warm", tiny)})
        yield Row("`wherry install --dry-run`", "ms", {OURS: median("install", "--dry-run")})
        node.host.run(BIN / "wherry", "install")
        for words in "uninstall --dry-run", "doctor", "cache list", "cache prune", "completion bash":
            yield Row(f"`wherry {words}`", "ms", {OURS: median(*words.split())})
