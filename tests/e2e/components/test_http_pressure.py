"""The HTTP server with guests and clients that misbehave, under tight limits, and while it shuts down."""

import collections
import http.client
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import MIB, answer, memory_limit, read_until_closed

from support.components import rust
from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")

ONE_CPU = {"linux": {"resources": {"cpu": {"quota": 100_000, "period": 100_000}}}}
# With one instance, the next request is answered only once the previous guest has been stopped.
ONE_INSTANCE = {"http_max_concurrency": 1, "http_queue_timeout": "50s"}


def threads(host, server):
    return len(list((host.proc(server.task.pid) / "task").iterdir()))


def test_spinning_requests_do_not_starve_others(serve, handler):
    server = serve(handler, spec=ONE_CPU)
    spinning = [server.send("/spin") for _ in range(3)]
    server.wait_for_output("spinning", len(spinning))
    assert [server.text("/") for _ in range(5)] == ["hello"] * 5


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"GET /spin HTTP/1.1\r\nHost: test\r\n\r\n",
        b"GET /midway?spin HTTP/1.1\r\nHost: test\r\n\r\n",
        b"POST /spin HTTP/1.1\r\nHost: test\r\nContent-Length: 1000000\r\n\r\n" + bytes(40_000),
    ],
    ids=["before-the-response", "during-the-body", "with-an-unread-body"],
)
def test_a_spinning_request_gives_way_once_its_client_has_left(serve, handler, request_bytes):
    server = serve(handler, options=ONE_INSTANCE)
    with server.send_raw(request_bytes):
        server.wait_for_output("spinning")
    assert server.text("/") == "hello"


@pytest.mark.parametrize(
    ("option", "sent", "received"),
    [
        ("http_header_timeout", b"", b""),
        ("http_header_timeout", b"GET / HTTP/1.1\r\nHost:", b""),
        ("http_idle_timeout", b"GET / HTTP/1.1\r\nHost: test\r\n\r\n", b"hello"),
        ("http_idle_timeout", b"POST /echo HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\npart", b"part"),
        ("http_idle_timeout", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", b"\0\0\x08\x07"),
    ],
    ids=["silent", "slow-head", "idle", "slow-body", "idle-http2"],
)
def test_slow_and_idle_clients_are_disconnected(serve, option, sent, received):
    server = serve(options={"http_header_timeout": "1h", "http_idle_timeout": "1h", option: "300ms"})
    assert received in read_until_closed(server.send_raw(sent))


def test_a_client_that_stops_reading_loses_its_instance(serve):
    server = serve(options={"http_idle_timeout": "300ms", **ONE_INSTANCE})
    stalled = server.send("/endless").getresponse()
    assert stalled.status == 200
    assert server.text("/") == "hello"


def test_a_slow_guest_is_not_held_against_its_client(serve):
    assert serve(options={"http_idle_timeout": "100ms"}).text("/sleep?700") == "slept"


def test_work_after_the_response_is_bounded(serve):
    server = serve(options={"http_idle_timeout": "300ms", **ONE_INSTANCE})
    assert server.text("/afterwards?1000000") == "answered"
    assert server.text("/") == "hello"
    server.task.stderr.wait_for("still running")


def test_overload_queues_and_then_answers_503(serve):
    server = serve(options={"http_queue_length": 1, **ONE_INSTANCE})
    holder = server.send("/sleep?1000000")
    server.wait_for_output("sleeping")
    with ThreadPoolExecutor(2) as clients:
        pending = [clients.submit(server.get) for _ in range(2)]
        refused = wait_for(lambda: next((each for each in pending if each.done()), None), "one refusal")
        assert refused.result()[0] == 503
        holder.close()
        assert sorted(each.result()[0] for each in pending) == [200, 503]


def test_the_queue_times_out(serve):
    server = serve(options={"http_max_concurrency": 1, "http_queue_timeout": "100ms"})
    with server.send("/sleep?1000000").sock:
        server.wait_for_output("sleeping")
        refusal = server.send("/").getresponse()
    assert (refusal.status, refusal.getheader("Retry-After")) == (503, "1")


def test_overload_does_not_end_in_an_oom_kill(serve, handler):
    server = serve(handler, spec=memory_limit(64), options={"http_queue_timeout": "1s"})
    with ThreadPoolExecutor(40) as clients:
        statuses = collections.Counter(status for status, _ in clients.map(server.get, ["/hold?10"] * 40))
    assert statuses.keys() == {200, 503}, statuses
    assert server.get("/hold?200")[0] == 500
    wait_for(lambda: server.get("/hold?10") == (200, "10"), "the server to recover")


def test_responses_that_clients_do_not_take_count_against_memory(serve):
    server = serve(rust("megabyte"), spec=memory_limit(64), options={"http_queue_timeout": "500ms"})
    clients = [server.send("/") for _ in range(150)]
    responses = [client.getresponse() for client in clients]
    assert {response.status for response in responses} == {200, 503}
    assert {len(response.read()) for response in responses if response.status == 200} == {MIB}


def test_idle_connections_give_way_at_the_connection_limit(serve):
    server = serve(spec={"process": {"rlimits": [{"type": "RLIMIT_NOFILE", "hard": 64, "soft": 64}]}})
    idle = [server.connect() for _ in range(70)]
    assert server.text("/") == "hello"
    assert idle[0].sock.recv(1) == b""


def test_threads_follow_the_cpu_limit(serve, host):
    server = serve(spec=ONE_CPU)
    assert server.text("/") == "hello"
    assert threads(host, server) == 2  # One serves, and one ends epochs.


@pytest.mark.parametrize("gibibytes", [6, 64])
def test_serves_where_the_pool_cannot_be_reserved(serve, handler, gibibytes):
    addresses = gibibytes << 30
    server = serve(
        handler, spec={"process": {"rlimits": [{"type": "RLIMIT_AS", "hard": addresses, "soft": addresses}]}}
    )
    with ThreadPoolExecutor(20) as clients:
        assert list(clients.map(server.text, ["/sleep?10"] * 20)) == ["slept"] * 20
    server.task.stderr.wait_for("without an instance pool")


def refuses_connections(server):
    try:
        server.send_raw(b"").close()
    except ConnectionError:
        return True
    return False


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_requests_in_flight_and_exits_0(serve, handler, number):
    server = serve(handler)
    idle = server.send("/")
    assert answer(idle) == (200, "hello")
    uploading = server.send_raw(b"POST /echo HTTP/1.1\r\nHost: test\r\nContent-Length: 10\r\n\r\nfirst")
    echoed = http.client.HTTPResponse(uploading)
    echoed.begin()
    assert server.text("/afterwards?300") == "answered"

    server.task.kill(number)
    wait_for(lambda: refuses_connections(server), "the listener to close")
    assert idle.sock.recv(1) == b""
    uploading.sendall(b" last")
    assert echoed.read() == b"first last"
    done = server.task.finish()
    assert (done.returncode, done.stdout) == (0, "finished afterwards\n")


def test_a_response_during_shutdown_tells_its_client_to_close(serve):
    server = serve()
    raw = server.send_raw(b"GET /count HTTP/1.1\r\n")
    assert server.text("/") == "hello"
    server.task.kill(signal.SIGTERM)
    wait_for(lambda: refuses_connections(server), "the listener to close")
    raw.sendall(b"Host: test\r\n\r\n")
    head = read_until_closed(raw)
    assert head.startswith(b"HTTP/1.1 200")
    assert b"connection: close\r\n" in head
    assert server.task.finish().returncode == 0


def test_a_second_signal_exits_at_once(serve):
    server = serve(rust("handler"))
    with server.send("/spin").sock:
        server.wait_for_output("spinning")
        server.task.kill(signal.SIGTERM)
        wait_for(lambda: refuses_connections(server), "the listener to close")
        server.task.kill(signal.SIGTERM)
        assert server.task.finish().returncode == 143
