"""`wherry run`, beside the engine's own command line."""

import shutil
from collections.abc import Iterator

from support.deps import BIN
from support.host import Arg

from .. import guests
from ..contenders import Contenders, Shim, in_turn
from ..guests import size_of
from ..node import new_node
from ..results import OURS, Row, medians
from .execution import WASMTIME_CLI

NOBODY = 65534


def laptop(contenders: Contenders) -> Iterator[Row]:
    """A warm hello as an ordinary user, from the command's start to its end."""
    with new_node() as node:
        home = "/opt/home"
        node.host.run("install", "-d", "-o", NOBODY, home, f"{home}/run")
        cli = [Shim(WASMTIME_CLI, contenders.wasmtime_cli)] if contenders.wasmtime_cli else []
        runners = [Shim(OURS, BIN / "wherry"), *cli]
        for program in contenders.ours.path, *(runner.path for runner in runners):
            shutil.copy(program, node.host.path(home))
        as_nobody: list[Arg] = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        as_nobody += ["env", "-i", f"HOME={home}", f"XDG_RUNTIME_DIR={home}/run"]

        for wasm in guests.hello(), guests.hello(guests.MEDIUM):
            shutil.copy(wasm, node.host.path(home) / "app.wasm")

            def times(runner: Shim) -> list[float]:
                flags = ["--option", "wait_for_compile=true"] if runner.name == OURS else []
                command = [*as_nobody, f"{home}/{runner.path.name}", "run", *flags, f"{home}/app.wasm"]
                return node.time_commands([command] * (1 + contenders.count(40))).each[1:]

            values = medians(in_turn(runners, times, 3))
            yield Row(f"`wherry run`, warm, {size_of(wasm)}", "ms", values, {WASMTIME_CLI: 1})
