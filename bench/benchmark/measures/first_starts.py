"""How long a guest takes to start on a node that has never compiled it."""

import contextlib
import functools
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from support import components
from support.guests import laborious
from support.images import Layer, wasm_image
from support.wait import wait_for

from .. import guests
from ..contenders import Contenders, Shim, in_turn
from ..guests import LARGE, MEDIUM
from ..node import TIMEOUT, Node, new_node
from ..results import OURS, PEER, Row, medians
from .serving import load, serve

REPLICAS = 20
# Some of runwasi's replicas fail when they race to store their code. Another's shim may start those again, at once and
# under a new id.
RETRY = ["sh", "-c", 'for try in 1 2 3 4 5; do "$@-$try" && exit; done', "sh"]
CHANGED_OVER = "Serving HTTP with optimised code"
SLOW_COMPILES = 4  # Twice the default of compile_jobs.


@contextlib.contextmanager
def untouched_node(shim: Shim) -> Iterator[Node]:
    """It has run one small guest. A compile in the background ends with it, and so slows no other sample."""
    with new_node() as node:
        node.run_hello(shim, guests.layer_image(guests.module("tiny")), 1)
        node.waits_for_compile = False
        yield node


def cold_run(node: Node, wasm: Path, shim: Shim, replicas: int = 1) -> float:
    image = guests.unseen_image(wasm)
    retry = RETRY if replicas > 1 and shim.name != OURS else []
    commands = [[*retry, *node.ctr_run(shim, image, "--rm")] for _ in range(replicas)]
    return node.time_commands(commands, replicas, shim.greeting).total


def first_run(shim: Shim, wasm: Path, replicas: int = 1) -> float:
    with untouched_node(shim) as node:
        return cold_run(node, wasm, shim, replicas)


def first_runs(wasm: Path, replicas: int, shim: Shim) -> list[float]:
    return [first_run(shim, wasm, replicas)]


def cold(contenders: Contenders) -> Iterator[Row]:
    """`ctr run --rm` of guests that no cache has seen, alone and twenty at once."""
    with untouched_node(contenders.ours) as node:
        runs = in_turn(contenders.wasm, lambda shim: [cold_run(node, guests.hello(), shim)], contenders.count(15))
    yield Row("`ctr run --rm`, cold, small layer", "ms", medians(runs), {PEER: 1})
    cases = [
        ("cold, 10 MB layer", guests.hello(LARGE), 1, 3, 5),
        (f"{REPLICAS} cold replicas at once, 2 MB layer", guests.hello(MEDIUM), REPLICAS, 1, 2),
    ]
    for words, wasm, replicas, rounds, goal in cases:
        runs = in_turn(contenders.wasm, functools.partial(first_runs, wasm, replicas), contenders.count(rounds))
        yield Row(f"`ctr run --rm`, {words}", "ms", medians(runs), {PEER: goal})


def first_answer(wasm: Path, shim: Shim) -> list[float]:
    with untouched_node(shim) as node:
        return [serve(node, wasm, shim).ready_after]


def answers(contenders: Contenders) -> Iterator[Row]:
    """Flask and Hono, from an empty cache to their first answer."""
    for name in "Flask", "Hono":
        wasm = components.service(name.lower())
        times = in_turn(contenders.wasm, functools.partial(first_answer, wasm), contenders.count(3))
        yield Row(f"HTTP, {name}, cold, to a first answer", "ms", medians(times), {PEER: 5})


def rate_after_change(contenders: Contenders, name: str) -> Row:
    wasm, ours = components.service(name.lower()), contenders.ours
    warm = Shim("started warm", ours.path)
    seconds, rounds = contenders.load_rounds
    with untouched_node(ours) as node:
        servers = {ours: serve(node, wasm, ours)}
        log = node.host.dir / f"{servers[ours].port}.log"
        wait_for(lambda: CHANGED_OVER in log.read_text(), log.read_text, TIMEOUT)
        servers[warm] = serve(node, wasm, warm)
        rates = in_turn(servers, lambda each: [load(node, servers[each], seconds).rate], rounds)
    return Row(f"HTTP, {name}, started cold, once optimised", "requests/s", medians(rates), {warm.name: 0.95})


def optimised(contenders: Contenders) -> Iterator[Row]:
    """Requests a second of a server that has changed to optimised code, beside one that started on it."""
    for name in "Flask", "Hono":
        yield rate_after_change(contenders, name)


def crowded(contenders: Contenders) -> Iterator[Row]:
    """A new small module's start while pods wait for more slow compiles than the node has slots."""
    shim, count = contenders.ours, contenders.count(10)
    with new_node() as node:

        def small_start() -> float:
            return statistics.median(cold_run(node, guests.hello(), shim) for _ in range(count))

        idle = small_start()
        slow_images = (wasm_image(Layer(laborious(500 + index))) for index in range(SLOW_COMPILES))
        slow = [node.host.popen(*command) for command in [node.ctr_run(shim, image) for image in slow_images]]
        time.sleep(2)
        busy = small_start()
        if any(command.poll() is not None for command in slow):
            raise RuntimeError("a slow compile ended too soon")
    title = "`ctr run --rm`, cold, small layer, every compile slot taken"
    yield Row(title, "ms", {OURS: busy, "idle node": idle}, limit=round(2 * idle + 1000))
