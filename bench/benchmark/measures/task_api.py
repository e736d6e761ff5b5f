"""Measures at the Task API, where containerd's own cost is left out."""

import functools
from collections.abc import Iterator

from .. import guests
from ..contenders import Contenders, Shim, in_turn
from ..node import Samples, new_node
from ..results import PEER, RUNC, Row, medians, percentile

PARALLEL = 8


def latency(contenders: Contenders) -> Iterator[Row]:
    """Warm tasks one at a time, from Create to Delete."""
    image = guests.layer_image(guests.hello())
    count = contenders.count(100)
    with new_node() as node:
        cycles = in_turn(contenders.all, lambda shim: node.cycles(shim, shim.image(image), count), rounds=3)
        bare = node.record(contenders.ours, guests.native_image())
        cycles["system calls"] = node.drive("bare", contenders.ours, [bare], 3 * count)["cycle"]
        yield Row("Task API: warm create to delete, median", "ms", medians(cycles), {PEER: 4, RUNC: 6})
        worst = {name: percentile(taken, 0.99) for name, taken in cycles.items()}
        yield Row("Task API: warm create to delete, p99", "ms", worst, {PEER: 4})
        cycles = in_turn(contenders.real, lambda shim: node.cycles(shim, shim.image(image), count // 2, "--seccomp"))
        yield Row("Task API: the same with the default seccomp profile, median", "ms", medians(cycles))


def throughput(contenders: Contenders) -> Iterator[Row]:
    """Tasks a second, eight at a time, in one shim and with a shim each."""
    image = guests.layer_image(guests.hello())
    count = contenders.count(1000)

    def rate(mode: str, shim: Shim) -> list[float]:
        with new_node() as node:
            containers = [node.record(shim, shim.image(image)) for _ in range(PARALLEL)]
            node.drive(mode, shim, containers[:1], 1)
            return [count * 1000 / node.drive(mode, shim, containers, count)["total"][0]]

    for mode, words in (("one-shim", "in one shim"), ("own-shims", "a shim each")):
        rates = in_turn(contenders.all, functools.partial(rate, mode))
        yield Row(f"Task API: {count:,} tasks, {PARALLEL} at a time, {words}", "tasks/s", medians(rates), {PEER: 4})


def calls(contenders: Contenders) -> Iterator[Row]:
    """Each call of the Task API, and the shim's commands."""
    image = guests.layer_image(guests.hello())
    count = contenders.count(30)
    words = {"start": "the `start` command", "delete": "the `delete` command", "Kill": "Kill and Wait"}
    words |= {"Exec": "Exec, from Exec to Delete"}

    def sample(shim: Shim) -> list[Samples]:
        brief = node.record(shim, shim.image(image))
        node.drive("own-shims", shim, [brief], 1)
        samples = node.drive("own-shims", shim, [brief], count)
        sleeper = node.record(shim, shim.image(image), args=shim.command("sleep"))
        return [samples | node.drive("calls", shim, [sleeper], count, exec_process=brief["spec"]["process"])]

    with new_node() as node:
        samples = {name: taken[0] for name, taken in in_turn(contenders.real, sample).items()}
    for call in samples[contenders.ours.name]:
        if call not in ("cycle", "total"):
            values = medians({name: taken.get(call, []) for name, taken in samples.items()})
            lacking = {name: "lacks it" for name in samples if name not in values}
            goals = {RUNC: 2.0} if call in ("Exec", "Stats") else {}
            yield Row(f"Task API: {words.get(call, call)}", "ms", values, goals, notes=lacking)


def leak(contenders: Contenders) -> Iterator[Row]:
    """The memory of one shim over ten thousand tasks."""
    shim, count = contenders.ours, contenders.count(10_000)
    with new_node() as node:
        containers = [node.record(shim, guests.layer_image(guests.hello())) for _ in range(PARALLEL)]
        for tasks in (count // 10, count):
            (after,) = node.drive("one-shim", shim, containers, tasks)["memory"]
            yield Row(f"A shim's private memory after {tasks:,} tasks", "MiB", {shim.name: after / 1024})
