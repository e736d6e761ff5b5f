"""Whatever mix of clients comes, the server outlives it, and then holds as many requests as before."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from serving import FLASK, HONO, memory_limit
from unruly_clients import CLIENTS, Visit

from support.capacity import held_at_once
from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")

AT_ONCE = 12
LEAST_HELD = {"flask": 32, "hono": 96, "rust": 128}


def mix(server, seed, rounds):
    """Each kind of client comes `rounds` times."""
    random = Random(seed)
    visits = [(client, Random(random.random())) for client in CLIENTS * rounds]
    random.shuffle(visits)

    def pay(client, choices):
        # At its limit of connections the server closes those that it can.
        with Visit(server, choices) as visit, contextlib.suppress(ConnectionError):
            client(visit)

    with ThreadPoolExecutor(AT_ONCE) as clients:
        list(clients.map(pay, *zip(*visits, strict=True)))


def assert_recovers(server):
    wait_for(lambda: server.get("/allocate?mib=64")[0] == 200, lambda: f"the server to recover: {server.log}")


def test_a_short_mix(serve_service):
    server = serve_service("rust", spec=memory_limit(128), options={"http_queue_timeout": "500ms"})
    mix(server, 0, 2)
    assert_recovers(server)


@pytest.mark.slow
@pytest.mark.parametrize("service", [FLASK, HONO, "rust"])
def test_a_long_mix_leaves_the_full_capacity(serve_service, service, host):
    server = serve_service(service, spec=memory_limit(128))
    before = held_at_once(host, server.address)
    mix(server, 1, 12)
    assert_recovers(server)
    after = held_at_once(host, server.address)
    print(f"it held {before} requests before, and {after} after")
    # What the heap and the pool keep of a busy time is worth a few of the smallest requests.
    assert after >= max(before * 0.9, LEAST_HELD[service])
