"""Real services, in Flask, Hono and axum, do each of the things that services do."""

import re
import time

import pytest
from serving import FLASK, MIB, answer

from support import specs

pytestmark = pytest.mark.engines("wasmtime")

beyond_javascript = pytest.mark.parametrize("service", [FLASK, "rust"])


def test_a_service_routes_and_fails(serve_service, service):
    server = serve_service(service)
    assert [server.get(path)[0] for path in ("/absent", "/fail")] == [404, 500]
    assert server.text("/") == "hello\n"


def test_a_service_sleeps(serve_service, service):
    server = serve_service(service)
    start = time.monotonic()
    assert server.text("/sleep?ms=300") == "slept 300"
    assert time.monotonic() - start >= 0.3


def test_a_service_streams_events(serve_service, service):
    server = serve_service(service)
    assert server.text("/events?count=3&ms=1") == "data: 0\n\ndata: 1\n\ndata: 2\n\n"
    with server.send("/events?count=2&ms=1000000").getresponse() as unfinished:
        assert unfinished.getheader("Content-Type") == "text/event-stream"
        assert unfinished.readline() == b"data: 0\n"


def test_a_service_takes_and_gives_large_bodies(serve_service, service):
    server, size = serve_service(service), 3 * MIB + 1
    connection = server.connect()
    for body in bytes(size), iter([bytes(size)]):  # The latter is chunked.
        connection.request("POST", "/upload", body)
        assert answer(connection) == (200, str(size))
    assert server.text(f"/bytes?count={size}") == "x" * size


def test_a_service_allocates(serve_service, service):
    server = serve_service(service, options={"http_requests_per_instance": 1})
    assert server.text("/allocate?mib=64&ms=1") == "allocated 64"
    assert [server.text("/leak?mib=1") for _ in range(2)] == ["leaked 1"] * 2


@beyond_javascript
def test_a_service_holds_resources_of_the_host(serve_service, service):
    assert serve_service(service).text("/fields?count=100") == "made 100"


def test_a_service_logs(serve_service, service):
    server = serve_service(service)
    assert server.text("/log?lines=100&bytes=3") == "logged 100"
    server.wait_for_output("\n", 100)
    assert server.task.stdout.so_far().splitlines() == [f"line {index} xxx" for index in range(100)]


def test_a_service_calls_another(serve_service, service):
    server, other = serve_service(service), serve_service("rust")
    call = "/call?url=http://{}:{}".format(*other.address)
    assert server.text(f"{call}/log?lines=1&times=3") == "logged 1"
    other.wait_for_output("line 0", 3)
    assert server.get(f"{call}/fail") == (500, "on purpose")
    assert server.get("/call?url=http://127.0.0.1:1/")[0] == 502


@beyond_javascript
def test_a_service_writes_a_file(serve_service, service, host):
    folder = host.new_dir()
    server = serve_service(service, spec={"mounts": [specs.bind(folder, "/data")]})
    assert server.text("/write?path=/data/journal&count=3&ms=1") == "wrote 3"
    assert (folder / "journal").read_text() == "0\n1\n2\nfinally\n"


@beyond_javascript
@pytest.mark.parametrize(("reuse", "connections"), [(1, 5), (100, 1)])
def test_a_reused_instance_keeps_its_connection_to_redis(serve_service, service, redis, reuse, connections):
    def accepted():
        return int(re.search(r"total_connections_received:(\d+)", redis.command("info", "stats"))[1])

    options = {"http_requests_per_instance": reuse, "http_max_concurrency": 1}
    server = serve_service(service, env={"REDIS": redis.address}, options=options)
    before = accepted()
    assert [server.text("/redis?key=visits") for _ in range(5)] == ["1", "2", "3", "4", "5"]
    assert accepted() - before == connections + 1  # Asking takes one.
    assert redis.command("get", "visits") == "5"
