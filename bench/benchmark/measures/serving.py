"""HTTP handlers, with a fresh instance for each request, beside `wasmtime serve`."""

import contextlib
import functools
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from support import components
from support.deps import need
from support.host import Arg

from .. import guests
from ..contenders import Contenders, Shim, in_turn
from ..footprint import Footprint
from ..node import TIMEOUT, Node, new_node
from ..results import OURS, PEER, Row, medians

SERVE = "`wasmtime serve`"
CONNECTIONS = 50
ports = itertools.count(8000)
Goals = dict[str, float]


class Server(NamedTuple):
    port: int
    ready_after: float  # Milliseconds from the task's creation to its first answer.


class Load(NamedTuple):
    rate: float
    p99: float
    seconds: float


def get(node: Node, port: int, path: str, headers: dict[str, str] | None = None) -> tuple[int, str]:
    with node.host.network(), contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)) as connection:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode("latin-1")


def await_answer(node: Node, port: int, read_log: Callable[[], str]) -> None:
    deadline = time.monotonic() + TIMEOUT / 3
    while time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError):
            status, body = get(node, port, "/")
            if status != 200 or not body:
                break
            return
        time.sleep(0.002)
    raise RuntimeError(f"no good answer on port {port}: {read_log()}")


def serve(node: Node, wasm: Path, runner: Shim, *flags: Arg) -> Server:
    """`flags` are those of `ctr`."""
    port = next(ports)
    address, log = f"127.0.0.1:{port}", node.host.dir / f"{port}.log"
    log.touch()
    if runner.name == SERVE:
        start = time.perf_counter()
        node.host.daemon(str(port), runner.path, "serve", "-Scli", "--addr", address, wasm)
    else:
        flags += "--net-host", "--env", f"WASMTIME_HTTP_PROXY_SOCKET_ADDR={address}"
        container = node.record(runner, guests.layer_image(wasm), *flags)
        start = time.perf_counter()
        node.start_task(container, log, log)
    await_answer(node, port, log.read_text)
    return Server(port, (time.perf_counter() - start) * 1000)


def load(node: Node, server: Server, seconds: int, path: str = "/") -> Load:
    need("wrk")
    flags = "--threads", 1, "--connections", CONNECTIONS, "--duration", seconds, "--timeout", 30
    script = Path(__file__).with_name("wrk.lua")
    report = node.host.run("wrk", *flags, "--script", script, f"http://127.0.0.1:{server.port}{path}").stdout
    rate, p99, failed, took = map(float, report.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"requests failed:\n{report}")
    return Load(rate, p99, took)


def rate_rows(
    contenders: Contenders, node: Node, words: str, wasm: Path, rate_goals: Goals, p99_goals: Goals
) -> Iterator[Row]:
    cli = [Shim(SERVE, contenders.wasmtime_cli)] if contenders.wasmtime_cli else []
    seconds, rounds = contenders.load_rounds
    server = functools.cache(functools.partial(serve, node, wasm))
    taken = in_turn([*contenders.wasm, *cli], lambda runner: [load(node, server(runner), seconds)], rounds)
    rates = medians({name: [each.rate for each in found] for name, found in taken.items()})
    yield Row(f"HTTP, {words}", "requests/s", rates, rate_goals)
    worst = medians({name: [each.p99 for each in found] for name, found in taken.items()})
    yield Row(f"HTTP, {words}, p99", "ms", worst, p99_goals)


def metrics_row(contenders: Contenders) -> Row:
    """The difference is smaller than the machine's drift, so the rounds are many and short."""
    off = Shim("without metrics", contenders.ours.path)
    with new_node() as node:
        wasm, address = components.rust("hello"), f"wherry/metrics_address=127.0.0.1:{next(ports)}"
        servers = {OURS: serve(node, wasm, contenders.ours, "--annotation", address), off.name: serve(node, wasm, off)}
        rounds = contenders.count(15)
        rates = in_turn([contenders.ours, off], lambda shim: [load(node, servers[shim.name], 1).rate], rounds)
    return Row("HTTP, hello, with metrics", "requests/s", medians(rates), {off.name: 0.97})


def http(contenders: Contenders) -> Iterator[Row]:
    """Requests a second and p99 at 50 connections."""
    cases: list[tuple[str, Path, Goals, Goals]] = [
        ("hello", components.rust("hello"), {PEER: 2, SERVE: 1}, {PEER: 1}),
        ("1 MB body", components.rust("megabyte"), {PEER: 2}, {PEER: 1}),
    ]
    if not contenders.quick:
        cases.append(("Python handler", components.python(), {}, {}))
    for case in cases:
        with new_node() as node:
            yield from rate_rows(contenders, node, *case)
    yield metrics_row(contenders)


def replicas(contenders: Contenders) -> Iterator[Row]:
    """Ten warm replicas of a large component: the time to a first answer, and their memory."""
    wasm, count = components.python(), 10

    def start_all(shim: Shim) -> list[tuple[float, float]]:
        with new_node() as node:
            footprint = Footprint(node.host)
            serve(node, wasm, shim)
            node.containerd.remove_containers()
            ready = statistics.median(serve(node, wasm, shim).ready_after for _ in range(count))
            return [(ready, footprint.pss() / count)]

    taken = {name: found[0] for name, found in in_turn(contenders.wasm, start_all).items()}
    words = f"{count} replicas, {wasm.stat().st_size // guests.MB} MB component"
    yield Row(f"{words}: warm, to a first answer", "ms", {name: each[0] for name, each in taken.items()}, {PEER: 5})
    yield Row(f"{words}: PSS of each", "MiB", {name: each[1] for name, each in taken.items()})
