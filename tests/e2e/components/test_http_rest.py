"""A server that gets only probes unloads its code, and loads it again for the next request."""

import collections
import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import MIB, answer, memory_limit

from support.wait import PATIENCE, wait_for

pytestmark = [pytest.mark.engines("wasmtime"), pytest.mark.slow]

UNPRIVILEGED = {"process": {"user": {"uid": 65534, "gid": 65534}}, "root": {"readonly": True}}


def has_pool(host, server):
    """Its slots take gigabytes of addresses each."""
    pages = int((host.proc(server.task.pid) / "statm").read_text().split()[0])
    return pages > 4096 * MIB >> 12


def probe(server):
    with contextlib.closing(server.connect()) as connection:
        connection.request("GET", "/", headers={"User-Agent": "kube-probe/1.34"})
        return answer(connection)[0]


def test_a_resting_server_answers_a_probe_and_a_burst(serve_service, host):
    server = serve_service("rust", spec=memory_limit(128) | UNPRIVILEGED, options={"http_requests_per_instance": 1})
    assert server.get()[0] == 200
    wait_for(lambda: not has_pool(host, server), "the server to rest", 2 * PATIENCE)

    assert probe(server) == 200
    wait_for(lambda: not has_pool(host, server), "the server to rest again")

    with ThreadPoolExecutor(20) as pool:
        assert collections.Counter(pool.map(lambda _: server.get()[0], range(200))) == {200: 200}
    assert has_pool(host, server)
    assert server.failures == []
