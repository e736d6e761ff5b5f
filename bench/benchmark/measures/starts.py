"""How long a guest takes to start, through `ctr` and CRI."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator

from support.cri import NODE
from support.images import Image

from .. import guests
from ..contenders import Contenders, Shim, in_turn
from ..guests import HUGE, LARGE, MEDIUM
from ..node import Node, new_node
from ..results import OURS, PEER, RUNC, Row, medians


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def warm_runs(node: Node, image: Image, count: int, shim: Shim) -> list[float]:
    return node.run_hello(shim, shim.image(image), 1 + count).each[1:]


def warm(contenders: Contenders) -> Iterator[Row]:
    """`ctr run --rm` of guests that have run before."""
    cases: list[tuple[str, Image, list[Shim], int, dict[str, float]]] = [
        ("small layer", guests.layer_image(guests.hello()), contenders.all, 15, {PEER: 2, RUNC: 2}),
        ("2 MB in the rootfs", guests.file_image(guests.hello(MEDIUM)), contenders.wasm, 3, {PEER: 5}),
        ("10 MB layer", guests.layer_image(guests.hello(LARGE)), contenders.wasm, 5, {PEER: 5}),
    ]
    with new_node() as node:
        for words, image, shims, count, goals in cases:
            runs = in_turn(shims, functools.partial(warm_runs, node, image, count), 1 if contenders.quick else 3)
            yield Row(f"`ctr run --rm`, warm, {words}", "ms", medians(runs), goals)


def roots(contenders: Contenders) -> Iterator[Row]:
    """A warm start of a large module from the container's root, beside the same as a layer."""
    wasm, as_layer = guests.hello(MEDIUM if contenders.quick else HUGE), Shim("as a layer", contenders.ours.path)
    images = {contenders.ours: guests.file_image(wasm), as_layer: guests.layer_image(wasm)}
    words, goal = f"{guests.size_of(wasm)} in the rootfs", {as_layer.name: 1 / 1.25}
    with new_node() as node:
        runs = in_turn(images, lambda way: warm_runs(node, images[way], contenders.count(15), way), 3)
        yield Row(f"`ctr run --rm`, warm, {words}", "ms", medians(runs), goal)
        cycles = in_turn(images, lambda way: node.cycles(way, images[way], contenders.count(30)), 3)
        yield Row(f"Task API, warm create to delete, {words}", "ms", medians(cycles), goal)


def pod_calls(node: Node, count: int, shim: Shim) -> list[dict[str, float]]:
    """Leaves out the first pod, which may compile."""
    cri = node.cri(shim)
    image = cri.load(shim.image(guests.layer_image(guests.hello())))

    def exec_hello(container: str) -> None:
        if (reply := cri.exec(container, *shim.command())).stdout.decode() != shim.greeting:
            raise RuntimeError(f"exec gave {reply}")

    def one_pod() -> dict[str, float]:
        start = time.perf_counter()
        container = cri.start(cri.run_pod(network=NODE), image, *shim.command("sleep"))
        started = time.perf_counter()
        times = {"start": (started - start) * 1000}
        cri.wait_for_log(container, shim.greeting)
        polled = node.drive("cri-stats", shim, [{"id": container, "spec": {}, "rootfs": []}], 15)
        times["stats"] = statistics.median(polled["stats"])
        if shim.name in (OURS, RUNC):
            times["exec"] = milliseconds(lambda: exec_hello(container))
        times["remove"] = milliseconds(cri.remove_pods)
        return times

    return [one_pod() for _ in range(1 + count)][1:]


def pods(contenders: Contenders) -> Iterator[Row]:
    """A pod's start, an exec, Stats and the pod's removal, through CRI."""
    with new_node(contenders.real) as node:
        taken = in_turn(contenders.real, functools.partial(pod_calls, node, 10), 1 if contenders.quick else 3)
    cases: list[tuple[str, str, dict[str, float]]] = [
        ("start", "RunPodSandbox to a running container", {PEER: 2, RUNC: 2}),
        ("exec", "ExecSync", {RUNC: 2}),
        ("stats", "ContainerStats", {RUNC: 2}),
        ("remove", "stop and remove the pod", {}),
    ]
    for key, words, goals in cases:
        values = medians({name: [pod[key] for pod in each if key in pod] for name, each in taken.items()})
        yield Row(f"CRI: {words}", "ms", values, goals)
