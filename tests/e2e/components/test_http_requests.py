"""What the HTTP server does with one request, and where it listens."""

import http.client
import json
import re
import socket
import threading

import pytest
from serving import ADDRESS, MIB, Server, answer, memory_limit, read_until_closed, start_component

from support import components
from support.components import rust
from support.deps import need
from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")


def test_the_example_listens_on_port_8080(tasks):
    server = Server(start_component(tasks, rust("http_service"), env={"HOSTNAME": "web-0"}))
    assert "http://0.0.0.0:8080/" in server.log
    assert [server.get(path) for path in ("/", "/healthz", "/other")] == [
        (200, "Hello from web-0\n"),
        (200, "ok\n"),
        (404, "not found\n"),
    ]


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("language", ["python", "javascript"])
def test_other_toolchains_and_their_replicas_share_code(serve, host, language, monkeypatch):
    monkeypatch.setattr("support.ttrpc.PATIENCE", 900)
    component = getattr(components, language)()
    assert component.stat().st_size > 10_000_000
    servers = [serve(component, spec=memory_limit(256)) for _ in range(10)]
    for server in servers:
        assert json.loads(server.text("/a?b")) == {"language": language, "path": "/a?b"}

    inodes = "|".join(str(entry.stat().st_ino) for entry in host.path("/var/cache/wherry/entries").iterdir())

    def guest_code(server):
        mappings = re.split(r"VmFlags.*\n", (host.proc(server.task.pid) / "smaps").read_text())
        (code,) = [each for each in mappings if re.match(rf"\S+ r-xp \S+ \S+ ({inodes}) ", each)]
        return {line.split(":")[0]: int(line.split()[1]) for line in code.splitlines() if line.endswith(" kB")}

    for sizes in map(guest_code, servers):
        assert sizes["Anonymous"] == 0
        assert 0 < sizes["Pss"] < sizes["Rss"] / 4


def test_keep_alive_and_request_ids(serve, handler):
    connection = serve(handler, env={"REQUEST_ID": "overridden"}).connect()
    for expected in "012":
        connection.request("GET", "/env?REQUEST_ID")
        assert answer(connection) == (200, expected)


def test_cleartext_http2(serve, handler, host):
    need("component-tools")
    url = "http://{}:{}/echo".format(*serve(handler).address)
    body = "x" * MIB
    done = host.run("curl", "-sS", "--http2-prior-knowledge", "-d@-", "-w", " %{http_version}", url, input=body)
    assert done.stdout == f"{body} 2"


@pytest.mark.parametrize("guest", ["handler", pytest.param("handler3", marks=pytest.mark.slow)])
def test_a_gigabyte_streams_both_ways_in_32_mib(serve, guest):
    block, blocks = bytes(range(256)) * 4096, 1024
    server = serve(rust(guest), spec=memory_limit(32))
    raw = server.send_raw(b"POST /echo HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n" % (len(block) * blocks))
    threading.Thread(target=lambda: [raw.sendall(block) for _ in range(blocks)], daemon=True).start()
    response = http.client.HTTPResponse(raw)
    response.begin()
    assert all(response.read(len(block)) == block for _ in range(blocks))
    assert response.read() == b""


def test_each_0_2_request_gets_a_fresh_instance(serve):
    server = serve()
    assert [server.text("/count") for _ in range(3)] == ["1", "1", "1"]


@pytest.mark.parametrize(("guest", "option", "reuse"), [("handler", 3, 3), ("handler3", 0, 128), ("handler3", 1, 1)])
def test_instance_reuse(serve, guest, option, reuse):
    server = serve(rust(guest), options={"http_requests_per_instance": option, "http_max_concurrency": 1})
    assert [int(server.text("/count")) for _ in range(reuse + 1)] == [*range(1, reuse + 1), 1]


@pytest.mark.parametrize(
    ("guest", "action", "cause"),
    [
        ("handler", "trap", "wasm backtrace"),
        ("handler", "silent", "returned without a response"),
        ("handler", "refuse", "on purpose"),
        ("handler", "exit", "exit status 1"),
        ("handler3", "trap", "wasm backtrace"),
        ("handler3", "refuse", "on purpose"),
    ],
)
def test_a_failure_is_one_500_and_one_log_entry(serve, guest, action, cause):
    server = serve(rust(guest))
    bystander = server.send("/sleep?300")
    server.wait_for_output("sleeping")
    assert server.get(f"/{action}?secret")[0] == 500
    assert answer(bystander) == (200, "slept")
    assert server.text("/print?next") == "printed"
    server.task.stderr.wait_for("err next\n")
    server.task.stdout.wait_for("out next\n")
    entry, _printed = server.failures
    assert entry.startswith(f"request 1 (GET /{action}) failed: ")
    assert cause in entry
    assert "secret" not in entry


def test_a_trap_during_the_body_does_not_pass_for_its_end(serve, handler):
    server = serve(handler)
    response = server.send("/midway?trap").getresponse()
    if response.status != 500:  # On a slow machine the trap may come before the head is sent.
        with pytest.raises(http.client.IncompleteRead):
            response.read()
    wait_for(lambda: "wasm trap" in server.log, "the log entry")


def test_a_guest_may_go_on_after_its_response(serve, handler):
    server = serve(handler)
    assert server.text("/afterwards?100") == "answered"
    server.wait_for_output("finished afterwards")


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET / HTTP/1.0\r\n\r\n", b"200"),
        (b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nHost: a b\r\nConnection: close\r\n\r\n", b"400"),
        (b"nonsense\r\n\r\n", b"400"),
    ],
)
def test_unusual_heads(serve, head, status):
    assert read_until_closed(serve().send_raw(head)).split()[1] == status


@pytest.mark.parametrize("variable", ["WASMTIME_HTTP_PROXY_BACKLOG", "WASMTIME_HTTP_BACKLOG"])
def test_address_and_backlog_come_from_runwasis_variables(serve, host, variable):
    server = serve(env={ADDRESS: "127.0.0.5:0", variable: "37"})
    assert server.text("/") == "hello"
    listening = host.run("ss", "-Hltn", f"sport = :{server.address[1]}").stdout.split()
    assert listening[2:4] == ["37", f"127.0.0.5:{server.address[1]}"]


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        *[(ADDRESS, value) for value in ("", "8080", "localhost:8080", "127.0.0.1", "127.0.0.1:65536", "::1:80")],
        ("WASMTIME_HTTP_PROXY_BACKLOG", "many"),
        ("WASMTIME_HTTP_BACKLOG", "-1"),
    ],
)
def test_a_bad_variable_is_an_error(tasks, variable, value):
    done = start_component(tasks, rust("hello"), env={variable: value}).finish()
    assert done.returncode == 1
    assert f'{variable}="{value}" is not' in done.stderr


def test_a_taken_port_is_an_error(tasks, host):
    with host.network():
        taken = socket.create_server(("127.0.0.1", 0))
    with taken:
        address = "{}:{}".format(*taken.getsockname())
        done = start_component(tasks, rust("hello"), env={ADDRESS: address}).finish()
    assert done.returncode == 1
    assert f"listen on {address}: Address already in use" in done.stderr
