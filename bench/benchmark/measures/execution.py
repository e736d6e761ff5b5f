"""How fast a running guest is, beside the engine's own command line."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from support.deps import need
from support.host import Arg

from .. import guests
from ..contenders import Contenders, Shim, in_turn
from ..node import TIMEOUT, Node, new_node
from ..results import Row, medians

WASMTIME_CLI = "`wasmtime run`"
WASMEDGE_AOT, WASMEDGE_INTERPRETER = "WasmEdge's AOT", "WasmEdge's interpreter"


class Pipes:
    """The same stdout for a shim's guest and a command line's: a FIFO that `cat` drains. Both get `data` too."""

    def __init__(self, node: Node) -> None:
        self._node = node
        folder = node.host.new_dir("pipes")
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        self.data = node.host.new_dir("data")
        os.mkfifo(self._stdout)
        node.host.popen("sh", "-c", 'exec cat <>"$0" >/dev/null', self._stdout)

    def seconds_in_shim(self, wasm: Path, args: Sequence[str], shim: Shim) -> float:
        flags = "--mount", f"type=bind,src={self.data},dst=/data,options=rbind"
        container = self._node.record(shim, guests.layer_image(wasm), *flags, args=shim.command(*args))
        self._stderr.write_text("")
        self._node.start_task(container, self._stdout, self._stderr)
        status = self._node.tasks.Wait(container_id=container["id"]).exit_status
        self._node.tasks.Delete(container_id=container["id"])
        if status != 0:
            raise RuntimeError(f"{wasm.name} exited with {status}: {self._stderr.read_text()}")
        return float(self._stderr.read_text())

    def seconds_of_command(self, *command: Arg) -> float:
        done = self._node.host.run("sh", "-c", 'exec "$@" >"$0"', self._stdout, *command, timeout=TIMEOUT)
        return float(done.stderr)


def guest_seconds(contenders: Contenders, pipes: Pipes, name: str, *args: str, rounds: int = 7) -> dict[str, float]:
    """The best of several runs, since a busy machine only ever adds time."""
    wasm = guests.module(name)

    def measure(runner: Shim) -> list[float]:
        if runner.name == WASMTIME_CLI:
            return [pipes.seconds_of_command(runner.path, "run", "--dir", f"{pipes.data}::/data", wasm, *args)]
        return [pipes.seconds_in_shim(wasm, args, runner)]

    cli = [Shim(WASMTIME_CLI, contenders.wasmtime_cli)] if contenders.wasmtime_cli else []
    runs = in_turn([*contenders.wasm, *cli], measure, min(2, rounds) if contenders.quick else rounds)
    return {runner: min(seconds) for runner, seconds in runs.items()}


def compute(contenders: Contenders) -> Iterator[Row]:
    """A guest that computes, and one that writes to stdout."""
    within_3_percent = {WASMTIME_CLI: 0.97}
    with new_node() as node:
        run = functools.partial(guest_seconds, contenders, Pipes(node))
        rates = {name: 50 / seconds for name, seconds in run("compute", "50").items()}
        yield Row("Guest compute", "rounds/s", rates, within_3_percent)
        for words, chunk, count in (("64 KiB", 1 << 16, 4000), ("100-byte", 100, 40_000)):
            rates = {name: chunk * count / 1e6 / time for name, time in run("flood", str(chunk), str(count)).items()}
            yield Row(f"Guest stdout, {words} writes", "MB/s", rates, within_3_percent)


def files(contenders: Contenders) -> Iterator[Row]:
    """A guest that opens, reads, writes and lists files on a volume."""
    with new_node() as node:
        run = functools.partial(guest_seconds, contenders, Pipes(node), "files")
        for step, words in ("open", "open and close"), ("read", "read 4 KiB"), ("write", "write 4 KiB"):
            count = 20_000
            rates = {name: count / seconds for name, seconds in run(step, str(count)).items()}
            yield Row(f"Guest files: {words}", "calls/s", rates, {WASMTIME_CLI: 1})
        times = {name: 1000 * seconds for name, seconds in run("list", "1", rounds=1).items()}
        yield Row("Guest files: list 20,000", "ms", times, {WASMTIME_CLI: 1})


def wasmedge(contenders: Contenders) -> Iterator[Row]:
    """The WasmEdge shim, beside WasmEdge's own command line and the Wasmtime shim."""
    if not (shim := contenders.wasmedge):
        return
    cli, wasm, rounds = need("wasmedge") / "compile/bin/wasmedge", guests.module("compute"), 50
    with new_node() as node:
        pipes, compiled = Pipes(node), node.host.dir / "compute.so"
        node.host.run(cli, "compile", wasm, compiled)

        def rate(runner: Shim) -> list[float]:
            if runner.name == WASMEDGE_AOT:
                return [rounds / pipes.seconds_of_command(cli, compiled, rounds)]
            return [rounds / pipes.seconds_in_shim(wasm, [str(rounds)], runner)]

        rates = {name: max(each) for name, each in in_turn([shim, Shim(WASMEDGE_AOT, cli)], rate, 7).items()}
        rates[WASMEDGE_INTERPRETER] = 2 / pipes.seconds_of_command(cli, "--force-interpreter", wasm, 2)
        yield Row("WasmEdge shim: guest compute", "rounds/s", rates, {WASMEDGE_AOT: 0.95, WASMEDGE_INTERPRETER: 10})

        image, other = guests.layer_image(guests.hello()), Shim("Wasmtime shim", contenders.ours.path)
        count, goal = contenders.count(100), {other.name: 1 / 1.5}
        cycles = in_turn([shim, other], lambda each: node.cycles(each, image, count), 3)
        yield Row("WasmEdge shim: warm create to delete", "ms", medians(cycles), goal)
        runs = in_turn([shim, other], lambda each: node.run_hello(each, image, count // 10).each, 3)
        yield Row("WasmEdge shim: `ctr run --rm`, warm, small layer", "ms", medians(runs), goal)
