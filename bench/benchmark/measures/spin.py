"""Spin apps of five components, beside the Wasmtime shim and Spin's own."""

import functools
import statistics
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from support import components, spin
from support.cri import NAMESPACE, NODE
from support.deps import shim_path
from support.guests import unique
from support.postgres import Postgres
from support.redis import Redis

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
CALLS = {
    "a file of 10 KB": spin.action("read", file="/page.html"),
    "a call to another component": spin.action("fetch", url="http://part1.spin.internal/"),
    "a key-value write": spin.action("kv-set", key="key", value="x" * 100),
    "a key-value read": spin.action("kv-get", key="key"),
    "a SQLite query": spin.action("sqlite", sql="SELECT ?", param="a"),
    "a Redis command": spin.action("redis", address=f"redis://{Redis.address}", command="INCR", arg="count"),
    "a PostgreSQL query": spin.action(
        "postgres", address=f"{Postgres.url}?sslmode=disable", sql="SELECT $1::text", param="a"
    ),
}


class Pods(NamedTuple):
    ready_after: float
    pss: float


def distinct(wasm: Path) -> bytes:
    """A copy that no cache has seen."""
    return unique(wasm, uuid.uuid4().hex)


def import_app(node: Node, sources: list[bytes], **settings: Any) -> str:
    """Each source has one of ROUTES, and `settings` in its table."""
    name = f"wherry.test/spin:{uuid.uuid4().hex}"
    text = spin.manifest(*(spin.component(f"part{i}", route=route, **settings) for i, route in enumerate(ROUTES)))
    files = {"page.html": b"x" * 10_000} | {f"part{i}.wasm": source for i, source in enumerate(sources)}
    archive = spin.pack(node.host.new_dir(), name, text, files)
    node.containerd.ctr("images", "import", "--local", archive, namespace=NAMESPACE)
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


def shims_of(contenders: Contenders) -> list[Shim]:
    return [Shim(OURS, shim_path("spin")), *([Shim(SPIN, contenders.spin_shim)] if contenders.spin_shim else [])]


def interfaces(contenders: Contenders) -> Iterator[Row]:
    """Requests a second of a Spin app that makes one call in each."""
    shims, (seconds, rounds) = shims_of(contenders), contenders.load_rounds
    with new_node(shims) as node, Redis(node.host), Postgres(node.host):
        grants = {
            "key_value_stores": ["default"],
            "sqlite_databases": ["default"],
            "allowed_outbound_hosts": ["*://*:*"],
        }
        image = import_app(node, [spin.guest("sdk5").read_bytes()] * len(ROUTES), files=["page.html"], **grants)
        servers = {shim.name: start_pod(node, shim, image) for shim in shims}

        def rate(path: str, shim: Shim) -> list[float]:
            taken = load(node, servers[shim.name], seconds, path).rate
            # The guest answers 200 even if its call fails.
            if not (answer := get(node, servers[shim.name].port, path)[1]).startswith('{"ok"'):
                raise RuntimeError(f"the call failed: {answer}")
            return [taken]

        for words, path in CALLS.items():
            rates = medians(in_turn(shims, functools.partial(rate, path), rounds))
            yield Row(f"Spin, {words}", "requests/s", rates, {SPIN: 2})


def apps(contenders: Contenders) -> Iterator[Row]:
    """Spin apps of five components: requests a second, starts, and idle memory."""
    shims = shims_of(contenders)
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
