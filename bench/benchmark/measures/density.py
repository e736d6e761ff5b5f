"""What idle containers and pods cost, and whether that grows with their number."""

import functools
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from support.cri import NODE
from support.images import Image

from .. import guests
from ..contenders import Contenders, Shim, in_turn
from ..footprint import Footprint, memory_is_short
from ..node import Node, new_node
from ..results import OURS, PEER, Row

BATCH = 4
RUNNING = 2
SETTLING_SECONDS = 2


class IdlePods(NamedTuple):
    pods: int
    pss: float


class IdleContainers(NamedTuple):
    pss: float
    wakeups: float  # Not counted on pods, whose shims CRI asks for Stats every second.


def start_sleepers(node: Node, shim: Shim, count: int) -> list[float]:
    """Returns the time of each `ctr run`, once all sleep."""
    image = shim.image(guests.layer_image(guests.hello()))
    flags = "--detach", "--null-io"
    timings = node.time_commands(node.ctr_run(shim, image, *flags, args=shim.command("sleep")) for _ in range(count))
    time.sleep(SETTLING_SECONDS)
    if any(task.status != RUNNING for task in node.tasks.List().tasks):
        raise RuntimeError("a guest ended that should sleep")
    return timings.each


def idle_containers(count: int, shim: Shim) -> list[IdleContainers]:
    with new_node() as node:
        node.run_hello(shim, shim.image(guests.layer_image(guests.hello())), 1)
        footprint = Footprint(node.host)
        start_sleepers(node, shim, count)
        return [IdleContainers(footprint.pss() / count, footprint.wakeups(3) / count)]


def idle_pods(image: Image, count: int, shim: Shim) -> list[IdlePods]:
    """Stops short of `count` when half of the machine's memory is taken."""
    with new_node([shim]) as node, ThreadPoolExecutor(BATCH) as pool:
        cri = node.cri(shim)
        name = cri.load(shim.image(image))

        def start_pod(_: int = 0) -> None:
            cri.wait_for_log(cri.start(cri.run_pod(network=NODE), name, *shim.command("sleep")), shim.greeting)

        footprint = Footprint(node.host)
        start_pod()
        cri.remove_pods()
        started = 0
        while started < count and not (started and memory_is_short()):
            started += len(list(pool.map(start_pod, range(min(BATCH, count - started)))))
        time.sleep(SETTLING_SECONDS)
        return [IdlePods(started, footprint.pss() / started)]


def memory(contenders: Contenders) -> Iterator[Row]:
    """PSS of idle containers and pods, with every process counted, and their wake-ups."""
    count = contenders.count(40)
    each = in_turn(contenders.real, functools.partial(idle_containers, count))
    yield Row(f"PSS per idle container, at {count}", "MiB", {name: its[0].pss for name, its in each.items()}, limit=3)
    yield Row("Wake-ups per idle container", "a minute", {name: its[0].wakeups for name, its in each.items()}, limit=0)

    count = contenders.count(200)
    for words, size, shims in (("small", 0, contenders.real), ("10 MB", guests.LARGE, contenders.wasm)):
        measure = functools.partial(idle_pods, guests.layer_image(guests.hello(size)), count)
        idle = {name: taken[0] for name, taken in in_turn(shims, measure).items()}
        short = {name: f"at {found.pods}" for name, found in idle.items() if found.pods < count}
        pss = {name: found.pss for name, found in idle.items()}
        yield Row(f"PSS per idle pod, at {count}, {words} guest", "MiB", pss, {PEER: 4}, notes=short)


def scale(contenders: Contenders) -> Iterator[Row]:
    """The cost of a container among 10 and among 500."""
    shim, running = contenders.ours, 0
    with new_node() as node:
        node.run_hello(shim, guests.layer_image(guests.hello()), 1)
        footprint = Footprint(node.host)
        for count in (10, contenders.count(500)):
            times = start_sleepers(node, shim, count - running)
            running = count
            yield Row(f"`ctr run --detach`, among {count} containers", "ms", {OURS: statistics.median(times[-20:])})
            yield Row(f"PSS per idle container, at {count}", "MiB", {OURS: footprint.pss() / count})
