"""Nothing in the HTTP server waits for ever, and one request never harms another."""

import fcntl
import http.client
import re
import signal
import time

import http2
import pytest
from http2 import Http2
from serving import ADDRESS, FLASK, MIB, Server, answer, memory_limit, post, read_until_closed, start_component

from support.components import lasting_cache, service
from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")

ONE_CPU = {"linux": {"resources": {"cpu": {"quota": 100_000, "period": 100_000}}}}
ONE_INSTANCE = {"http_max_concurrency": 1, "http_queue_timeout": "50s"}
FOR_EVER = "/sleep?100000000"


def descriptors(server):
    return len(list((server.task.host.proc(server.task.pid) / "fd").iterdir()))


@pytest.mark.parametrize("name", ["rust", FLASK])
@pytest.mark.parametrize("protocol", [1, 2])
def test_a_handler_finishes_its_writes_after_its_client_leaves(serve_service, name, protocol):
    server = serve_service(name)
    path, written = "/write?path=/written&count=10&ms=100", server.task.rootfs / "written"
    if protocol == 1:
        client = server.send(path)
        wait_for(written.exists, "the first write")
        client.close()
    else:
        stream = Http2(server)
        stream.send(http2.request(1, path))
        wait_for(written.exists, "the first write")
        stream.send(http2.frame(http2.RESET, 0, 1, http2.CANCEL))
    wait_for(lambda: written.read_text().split() == [*map(str, range(10)), "finally"], written.read_text)


@pytest.mark.parametrize("path", ["/spin", FOR_EVER])
def test_a_late_head_is_a_504_and_frees_its_instance(serve, handler, path):
    server = serve(handler, options={"http_request_timeout": "1s", **ONE_INSTANCE})
    assert server.get(path)[0] == 504
    assert server.text("/") == "hello"
    server.task.stderr.wait_for(f"(GET {path.split('?')[0]}) timed out: it had no response within http_request_timeout")


def test_the_request_timeout_leaves_a_body_alone(serve_service):
    server = serve_service("rust", options={"http_request_timeout": "1s"})
    assert server.text("/events?count=4&ms=500").count("data:") == 4


def test_a_handler_without_a_client_ends_at_its_deadline(serve, handler):
    server = serve(handler, options={"http_request_timeout": "1s"})
    with server.send("/spin").sock:
        server.wait_for_output("spinning")
    server.task.stderr.wait_for("(GET /spin) timed out")


def test_draining_ends_what_is_still_streaming(serve_service):
    server = serve_service("rust", options={"http_drain_timeout": "500ms"})
    events = server.send("/events?count=1000000&ms=50").getresponse()
    server.task.kill(signal.SIGTERM)
    done = server.task.finish()
    assert done.returncode == 0
    assert "cut off" in done.stderr
    assert "http_drain_timeout" in done.stderr
    with pytest.raises(http.client.IncompleteRead):
        events.read()


@pytest.mark.parametrize(
    ("agent", "header", "status"),
    [("kube-probe/1.34", "Accept", 200), ("kube-probe/1.34", "X-Forwarded-For", 503), ("curl/8", "Accept", 503)],
)
def test_only_a_probe_skips_the_queue(serve, agent, header, status):
    server = serve(options={"http_max_concurrency": 1, "http_queue_timeout": "100ms"})
    with server.send(FOR_EVER).sock:
        server.wait_for_output("sleeping")
        client = server.connect()
        client.request("GET", "/", headers={"User-Agent": agent, header: "192.0.2.1"})
        assert answer(client)[0] == status


@pytest.mark.parametrize("connection", ["keep-alive", "close"])
def test_an_answer_before_the_body_reaches_the_client(serve, handler, connection):
    server = serve(handler, options={"http_max_concurrency": 1, "http_queue_timeout": "20ms"})

    def upload():
        client = server.connect()
        client.request("POST", "/", bytes(16 * MIB), {"Connection": connection})
        return answer(client)[0]

    assert upload() == 200
    wait_for(lambda: server.get()[0] == 200, "the instance to be free")
    with server.send(FOR_EVER).sock:
        server.wait_for_output("sleeping")
        assert [upload() for _ in range(5)] == [503] * 5


def test_a_client_that_asks_first_is_not_invited_to_send_in_vain(serve):
    raw = serve().send_raw(post("/", MIB, "Expect: 100-continue"))
    head = raw.recv(4096)
    assert head.startswith(b"HTTP/1.1 200")
    assert b"connection: close\r\n" in head


def test_shedding_is_logged_once_with_what_to_change(serve):
    server = serve(options={"http_max_concurrency": 1, "http_queue_timeout": "1ms"})
    with server.send(FOR_EVER).sock:
        server.wait_for_output("sleeping")
        assert {server.get("/a?secret")[0] for _ in range(50)} == {503}
    lines = wait_for(lambda: server.failures, "the line")
    assert len(lines) < 10
    assert re.match(r"a request \(GET /a\) was shed: .*http_queue_timeout.*http_max_concurrency", lines[0])


@pytest.fixture(params=["rust", FLASK])
def unread(request, tasks, monkeypatch):
    """Starts a service on one thread, whose stdout nobody reads until the test looks at it."""

    monkeypatch.setattr("support.ttrpc.PATIENCE", 900)  # The first Create compiles.

    def start(**options):
        env, options = {ADDRESS: "127.0.0.1:0"}, lasting_cache() | options
        task = start_component(tasks, service(request.param), env=env, spec=ONE_CPU, options=options)
        with monkeypatch.context() as patch:
            patch.setattr(task.stdout, "follow", lambda: None)
            return Server(task)

    return start


def test_a_stalled_log_holds_up_only_the_writer_and_loses_nothing(unread):
    server = unread()
    assert server.text("/log?lines=500&bytes=1000").startswith("logged")
    writer = server.send("/log?lines=2000&bytes=1000")
    assert {server.text("/sleep?ms=50").strip() for _ in range(10)} == {"slept 50"}
    writer.sock.setblocking(False)
    with pytest.raises(BlockingIOError):
        writer.sock.recv(1)
    writer.sock.setblocking(True)

    server.task.stdout.follow()
    assert answer(writer)[0] == 200
    server.task.kill(signal.SIGTERM)
    expected = [f"line {number} {'x' * 1000}" for count in (500, 2000) for number in range(count)]
    assert server.task.finish().stdout.splitlines() == expected


def test_a_stalled_log_does_not_hold_up_sigterm(unread):
    server = unread(http_drain_timeout="500ms")
    with server.send("/log?lines=5000&bytes=1000").sock:
        server.text("/sleep?ms=200")
        server.task.kill(signal.SIGTERM)
        assert server.task.api.Wait(**server.task.ids).exit_status == 0


def test_a_slow_file_holds_up_neither_others_nor_sigterm(serve, handler):
    server = serve(handler, spec=ONE_CPU, files={"/slow": b"text"}, options={"http_drain_timeout": "500ms"})
    with (server.task.rootfs / "slow").open("r+") as held:
        # A lease makes everybody else's open() wait. Its signal is one that this process ignores.
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        with server.send("/read?/slow").sock as reader:
            wait_for(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the guest to open the file")
            assert server.text("/") == "hello"
            server.task.kill(signal.SIGTERM)
            assert server.task.finish().returncode == 0
            assert reader.recv(1) == b""


@pytest.mark.parametrize(
    "stalling",
    [
        http2.request(3, "/bytes?count=10000000"),
        http2.request(3, "/bytes?count=100000"),
        http2.request(3, "/upload", "POST"),
    ],
    ids=["reading", "reading-the-last-piece", "sending"],
)
def test_a_stalled_stream_is_reset_alone(serve_service, stalling):
    client = Http2(serve_service("rust", options={"http_idle_timeout": "1s"}))
    client.send(http2.request(1, "/events?count=100000&ms=50"), stalling)
    client.read_until(lambda: 3 in client.reset)
    client.send(http2.request(5, "/"))
    assert client.body(5) == b"hello\n"
    assert 1 not in client.reset | client.ended


def test_a_stream_that_is_read_slowly_is_not_reset(serve_service):
    client = Http2(serve_service("rust", options={"http_idle_timeout": "2s"}))
    client.send(http2.request(1, "/bytes?count=130000"))
    for _ in range(16):
        time.sleep(0.2)
        client.send(http2.frame(http2.WINDOW_UPDATE, 0, 1, (4096).to_bytes(4)))
    assert len(client.body(1)) == 130000


def test_a_hundred_cancels_at_once_leave_the_other_streams(serve):
    client = Http2(serve())
    streams = range(3, 203, 2)
    client.send(
        http2.request(1, "/sleep?300"),
        *[http2.request(stream, "/") for stream in streams],
        *[http2.frame(http2.RESET, 0, stream, http2.CANCEL) for stream in streams],
    )
    assert client.body(1) == b"slept"


def test_a_head_may_be_as_large_on_http2(serve):
    server, headers = serve(spec=memory_limit(128)), {"cookie": "x" * 60_000}
    first = server.connect()
    first.request("GET", "/", headers=headers)
    assert answer(first) == (200, "hello")
    second = Http2(server)
    second.send(http2.request(1, "/", headers=headers))
    assert second.body(1) == b"hello"


def test_the_header_timeout_holds_on_http2(serve):
    client = Http2(serve(options={"http_header_timeout": "500ms", "http_idle_timeout": "1h"}))
    client.send(http2.request(1, "/"))
    assert client.body(1) == b"hello"
    client.send(http2.request(3, "/")[:-1])
    assert http2.frame(http2.GOAWAY, 0, 0, bytes(8))[:9] in read_until_closed(client.socket)


def test_idle_connections_give_way_when_descriptors_run_out(serve, host):
    server = serve()
    assert server.text("/") == "hello"
    # Far below the limit that the server counts connections by, as if guests held the rest.
    host.run("prlimit", f"--pid={server.task.pid}", f"--nofile={descriptors(server) + 10}")
    idle = [server.connect() for _ in range(15)]
    assert server.text("/") == "hello"
    assert idle[0].sock.recv(1) == b""


def test_the_soft_descriptor_limit_is_raised_unless_the_spec_sets_one(serve, host):
    def limits(**bundle):
        text = (host.proc(serve(**bundle).task.pid) / "limits").read_text()
        return re.search(r"Max open files +(\d+) +(\d+)", text).groups()

    soft, hard = limits(spec={"process": {"rlimits": []}})
    assert soft == hard
    assert limits(spec={"process": {"rlimits": [{"type": "RLIMIT_NOFILE", "hard": 200, "soft": 100}]}}) == (
        "100",
        "200",
    )
