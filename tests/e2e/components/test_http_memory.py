"""The HTTP server admits requests by the memory that they really use, and sheds them to stay under its limit."""

import collections
import contextlib
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import FLASK, HONO, MIB, answer, memory_limit

from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")

POD = memory_limit(128)
IMPATIENT = {"http_queue_timeout": "1s"}
beyond_javascript = pytest.mark.parametrize("service", [FLASK, "rust"])


@contextlib.contextmanager
def event_streams(server, count):
    """Requests that sleep. None of them may have been ended when the block is left."""
    with contextlib.ExitStack() as stack:
        connections = []
        for _ in range(count):
            connections.append(stack.enter_context(contextlib.closing(server.send("/events?count=2&ms=1000000"))))
            stream = stack.enter_context(connections[-1].getresponse())
            assert stream.read(9) == b"data: 0\n\n", server.log
        yield
        for connection in connections:
            connection.sock.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                assert connection.sock.recv(100) == b"\r\n", server.log


def resident(host, server):
    return int(re.search(r"RssAnon:\s*(\d+)", (host.proc(server.task.pid) / "status").read_text())[1]) << 10


def statuses(server, paths):
    with ThreadPoolExecutor(len(paths)) as clients:
        return collections.Counter(status for status, _ in clients.map(server.get, paths))


@pytest.mark.parametrize(
    ("service", "least"),
    [pytest.param("flask", 32, marks=FLASK.marks), pytest.param("hono", 96, marks=HONO.marks), ("rust", 128)],
)
def test_a_small_pod_holds_many_sleeping_requests(serve_service, service, least):
    server = serve_service(service, spec=POD, options={"http_queue_timeout": "4s"})
    for when in "fresh", "after traffic":
        # None ends before the queue has refused the rest.
        held = statuses(server, ["/sleep?ms=5000"] * (least + 20))
        assert held[200] >= least, (when, held)
        assert server.text("/allocate?mib=64") == "allocated 64"
        statuses(server, ["/allocate?mib=2&ms=100", "/bytes?count=500000", "/log?lines=3", "/absent"] * 10)


def test_one_request_may_allocate_half_of_the_limit_and_keeps_no_other_out(serve_service, service):
    server = serve_service(service, spec=POD, options=IMPATIENT)
    with event_streams(server, 8 if service == "flask" else 20):
        for mebibytes in 30, 40, 64:
            assert server.text(f"/allocate?mib={mebibytes}") == f"allocated {mebibytes}"
            assert [server.text("/") for _ in range(3)] == ["hello\n"] * 3


def test_allocations_that_do_not_fit_together_are_refused(serve_service, service):
    server = serve_service(service, spec=POD, options=IMPATIENT)
    with event_streams(server, 3):
        assert statuses(server, ["/allocate?mib=30&ms=1500"] * 12).keys() == {200, 503}
        assert server.get("/allocate?mib=200")[0] == 500
    wait_for(lambda: server.get("/allocate?mib=64")[0] == 200, "the server to recover")


@beyond_javascript
def test_a_request_that_hoards_the_hosts_memory_is_shed_alone(serve_service, service):
    server = serve_service(service, spec=POD)
    with event_streams(server, 5):
        assert server.get("/fields?count=40000")[0] == 503
        assert server.text("/fields?count=1000") == "made 1000"
    server.task.stderr.wait_for("memory")


@beyond_javascript
def test_an_instance_that_leaks_is_replaced(serve_service, service):
    server = serve_service(service, spec=POD, options={"http_requests_per_instance": 1000})
    leaked = [int(server.text("/leak?mib=4").split()[1]) for _ in range(60)]
    assert 32 < max(leaked) < 128


def test_a_probe_is_answered_while_memory_is_full(serve_service):
    server = serve_service("rust", spec=POD, options={"http_queue_length": 0})
    with contextlib.ExitStack() as clients:
        while server.get()[0] != 503:
            clients.enter_context(server.send("/allocate?mib=3&ms=1000000").sock)
        probe = server.connect()
        probe.request("GET", "/", headers={"User-Agent": "kube-probe/1.34"})
        assert answer(probe) == (200, "hello\n")
    wait_for(lambda: server.get("/allocate?mib=64")[0] == 200, "the guests whose clients left to give way")


def test_deep_stacks_count(serve, handler):
    server = serve(handler, spec=memory_limit(64))
    clients = [server.send("/recurse?200000") for _ in range(60)]
    # A guest may also be shed after its response's head.
    assert {client.getresponse().status for client in clients} <= {200, 503}
    wait_for(lambda: server.get("/recurse?200000") == (200, "200000"), "the server to recover")


@pytest.mark.kernel
def test_a_request_with_a_deep_stack_is_admitted_under_a_limit(serve):
    server = serve(spec=POD)
    assert server.get("/recurse?200000") == (200, "200000")


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def test_unread_http2_responses_count(serve_service, host):
    path = b"/bytes?count=250000"
    head = b"\x82\x86\x04" + bytes([len(path)]) + path + b"\x01\x04test"
    requests = b"".join(frame(1, 5, 2 * index + 1, head) for index in range(100))
    server = serve_service("rust", spec=POD, options=IMPATIENT)
    with contextlib.ExitStack() as clients:
        for _ in range(8):
            clients.enter_context(server.send_raw(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0) + requests))
        # Once the queue has emptied, a small request may find room again. So only the log shows that it was full.
        wait_for(lambda: "found no room" in server.log, lambda: f"the server to fill: {server.log}")
        assert resident(host, server) > 32 * MIB
    wait_for(lambda: server.get("/allocate?mib=64")[0] == 200, "the server to recover")


@beyond_javascript
def test_a_bursts_pages_are_given_back(serve_service, service, host):
    server = serve_service(service, options={"http_requests_per_instance": 1})
    with event_streams(server, 1):
        assert statuses(server, ["/allocate?mib=2&ms=2000"] * 50) == {200: 50}
        assert resident(host, server) > 48 * MIB
        wait_for(lambda: resident(host, server) < 32 * MIB, lambda: f"{resident(host, server)} bytes: {server.log}")
    assert server.text("/allocate?mib=2") == "allocated 2"


def test_a_limit_that_changes_in_place_is_followed(serve_service):
    server = serve_service("rust", spec=POD)
    assert server.get("/allocate?mib=150")[0] == 500
    server.task.update({"memory": {"limit": 256 * MIB}})
    wait_for(lambda: server.get("/allocate?mib=150")[0] == 200, "the raised limit to be used")
    server = serve_service("rust", options={"http_requests_per_instance": 1})
    server.task.update({"memory": {"limit": 64 * MIB}})
    assert server.get("/allocate?mib=100")[0] == 500
    assert server.text("/allocate?mib=30") == "allocated 30"


@pytest.mark.kernel
def test_the_limits_file_cannot_be_reopened_for_writing(serve, host):
    descriptors = list((host.proc(serve(spec=POD).task.pid) / "fd").iterdir())
    limits = [each for each in descriptors if each.is_file() and each.stat().st_size == 0 and holds_limit(each)]
    assert limits
    for each in limits:
        with pytest.raises(OSError, match="Read-only"):
            each.open("w")


def holds_limit(descriptor):
    with contextlib.suppress(OSError), descriptor.open("rb") as file:
        return file.read(32) == f"{128 * MIB}\n".encode()
    return False


def test_a_pool_for_thousands_of_instances_has_its_mappings(serve_service):
    server = serve_service("rust", options={"http_max_concurrency": 4000})
    assert statuses(server, ["/sleep?ms=200"] * 50) == {200: 50}
    assert server.failures == []


@pytest.mark.parametrize("pids", [2, 3, 4, 5])
def test_names_are_looked_up_under_a_low_pids_limit(serve, command, pids):
    bundle = {"spec": {"linux": {"resources": {"pids": {"limit": pids}}}}, "files": {"/etc/hosts": "192.0.2.7 peer\n"}}
    assert command("resolve", "peer", **bundle) == ["192.0.2.7"]
    server = serve(**bundle)
    assert [server.text("/resolve?peer") for _ in range(2)] == ["192.0.2.7"] * 2
