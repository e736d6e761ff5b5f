"""Spin apps of five components, beside the Wasmtime shim and Spin's own."""

import functools
import statistics
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from support import components, spin
from support.cri import NAMESPACE, NODE
from support.deps import shim_path
from support.guests import unique

from ..contenders import Contenders, Shim, in_turn
from ..footprint import Footprint
from ..node import Node, new_node
from ..results import OURS, Row, medians
from .density import SETTLING_SECONDS
from .serving import Server, await_answer, get, load, ports, serve

SPIN = "Spin's shim"
WASMTIME = "Wasmtime shim"
ROUTES = ["/...", "/api/users/:id", "/api/orders/...", "/static/...", "/admin"]
PATHS = ["/", "/api/users/7", "/api/orders/7/items", "/static/app.js", "/admin"]


class Pods(NamedTuple):
    ready_after: float
    pss: float


def distinct(wasm: Path) -> bytes:
    """A copy that no cache has seen."""
    return unique(wasm, uuid.uuid4().hex)


def import_app(node: Node, sources: list[bytes]) -> str:
    """Each source has one of ROUTES."""
    name = f"wherry.test/spin:{uuid.uuid4().hex}"
    text = spin.manifest(*(spin.component(f"part{index}", route=route) for index, route in enumerate(ROUTES)))
    files = {f"part{index}.wasm": source for index, source in enumerate(sources)}
    node.containerd.ctr(
        "images", "import", "--local", spin.pack(node.host.new_dir(), name, text, files), namespace=NAMESPACE
    )
    return name


def start_pod(node: Node, shim: Shim, image: str) -> Server:
    """As spin-operator's, timed from RunPodSandbox."""
    cri, port = node.cri(shim), next(ports)
    cri.wait_for_image(image)
    address = {"key": "SPIN_HTTP_LISTEN_ADDR", "value": f"127.0.0.1:{port}".encode()}
    annotations = {"wherry/wait_for_compile": str(node.waits_for_compile).lower()}
    start = time.perf_counter()
    container = cri.start(cri.run_pod(network=NODE, annotations=annotations), image, "/", envs=[address])
    await_answer(node, port, lambda: cri.logs(container))
    return Server(port, (time.perf_counter() - start) * 1000)


def rate_row(contenders: Contenders, shims: list[Shim], words: str, wasm: Path, goals: dict[str, float]) -> Row:
    """The Wasmtime shim runs the same guest with no router. The rounds are many, since the difference is small."""
    with new_node(shims) as node:
        image = import_app(node, [wasm.read_bytes()] * len(ROUTES))
        servers = {
            shim.name: serve(node, wasm, shim) if shim.name == WASMTIME else start_pod(node, shim, image)
            for shim in shims
        }
        rates = in_turn(shims, lambda shim: [load(node, servers[shim.name], 1, PATHS[1]).rate], contenders.count(9))
    return Row(f"Spin, {words}", "requests/s", medians(rates), goals)


def warm_pods(count: int, shim: Shim) -> list[Pods]:
    with new_node([shim]) as node:
        image = import_app(node, [distinct(spin.guest("sdk5")) for _ in ROUTES])
        footprint = Footprint(node.host)
        start_pod(node, shim, image)
        node.cri(shim).remove_pods()
        servers = [start_pod(node, shim, image) for _ in range(count)]
        if any(get(node, server.port, path) != (200, spin.HELLO) for server in servers for path in PATHS):
            raise RuntimeError("a component did not answer")
        time.sleep(3 * SETTLING_SECONDS)
        return [Pods(statistics.median(server.ready_after for server in servers), footprint.pss() / count)]


def first_starts(shim: Shim) -> list[tuple[float, float]]:
    """An app that is new to the node, and then a version with one component changed."""
    sources = [distinct(spin.guest("sdk5")) for _ in ROUTES]
    with new_node([shim]) as node:
        node.waits_for_compile = False
        cold = start_pod(node, shim, import_app(node, sources))
        changed = start_pod(node, shim, import_app(node, [distinct(spin.guest("sdk5")), *sources[1:]]))
    return [(cold.ready_after, changed.ready_after)]


def apps(contenders: Contenders) -> Iterator[Row]:
    """Spin apps of five components: requests a second, starts, and idle memory."""
    shims = [Shim(OURS, shim_path("spin")), *([Shim(SPIN, contenders.spin_shim)] if contenders.spin_shim else [])]
    unrouted = Shim(WASMTIME, contenders.ours.path)
    yield rate_row(contenders, [*shims, unrouted], "routed hello", components.rust("hello"), {WASMTIME: 0.9, SPIN: 2})
    yield rate_row(contenders, shims, "hello of the Rust SDK 5", spin.guest("sdk5"), {SPIN: 2})

    count = contenders.count(40)
    pods = {name: taken[0] for name, taken in in_turn(shims, functools.partial(warm_pods, count)).items()}
    ready = {name: each.ready_after for name, each in pods.items()}
    yield Row("Spin, warm pod, to a first answer", "ms", ready, {SPIN: 1}, limit=40)
    pss = {name: each.pss for name, each in pods.items()}
    yield Row(f"Spin, PSS per idle pod, at {count}", "MiB", pss, {SPIN: 5}, limit=4)

    starts = in_turn(shims, first_starts, 1 if contenders.quick else 3)
    for index, words in enumerate(["cold pod", "pod with one component changed"]):
        times = medians({name: [each[index] for each in taken] for name, taken in starts.items()})
        yield Row(f"Spin, {words}, to a first answer", "ms", times, {SPIN: 1})
