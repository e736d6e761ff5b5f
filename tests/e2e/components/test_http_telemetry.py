"""The HTTP server's metrics, access log and spans."""

import collections
import contextlib
import datetime
import http.client
import http.server
import json
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import ADDRESS, MIB, answer, memory_limit, read_until_closed, start_component

from support.collector import Collector, attributes, over_grpc, over_http
from support.components import rust
from support.deps import need
from support.wait import PATIENCE, wait_for

pytestmark = pytest.mark.engines("wasmtime")

METRICS = {"metrics_address": "127.0.0.1:0"}
ACCESS_LOG = {"http_access_log": True}
ONE_CPU = {"linux": {"resources": {"cpu": {"quota": 100_000, "period": 100_000}}}}
REQUESTS, CALLS = "http_server_request_duration_seconds_count", "http_client_request_duration_seconds_count"
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
SERVER_SPAN, CLIENT_SPAN, FAILED = 2, 3, 2


def annotated(**options):
    return {"annotations": {f"wherry/{name}": value for name, value in options.items()}}


def request(server, method, path, headers):
    with contextlib.closing(server.connect()) as connection:
        connection.request(method, path, headers=headers)
        return answer(connection)


def connect_to_metrics(server):
    port = wait_for(lambda: re.search(r"Serving metrics on http://127.0.0.1:(\d+)/metrics", server.log), "the port")[1]
    with server.task.host.network():
        return socket.create_connection(("127.0.0.1", int(port)), PATIENCE)


def scrape(server, path="/metrics"):
    with contextlib.closing(http.client.HTTPConnection("test")) as connection:
        connection.sock = connect_to_metrics(server)
        connection.request("GET", path)
        return answer(connection)


def samples(server, name):
    """Each value of the metric, by its labels' values."""
    found = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", scrape(server)[1], re.MULTILINE)
    return {" ".join(re.findall(r'"(.*?)"', labels)): float(value) for labels, value in found}


def wait_for_gauge(server, name, value):
    wait_for(lambda: samples(server, name) == {"": value}, lambda: scrape(server)[1])


def access_lines(server, count):
    def lines():
        return [line for line in server.log.split("\n")[:-1] if line.startswith("{")]

    wait_for(lambda: len(lines()) >= count, lambda: server.log)
    return lines()


@pytest.fixture
def upstream(host):
    """A service for guests to call. `seen` has each call's headers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            service.seen.append(self.headers)
            self.send_response(200)
            self.end_headers()

    with host.network():
        service = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    service.seen, service.url = [], f"http://127.0.0.1:{service.server_port}"
    with service:
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        yield service
        service.shutdown()


@pytest.fixture
def collect(host):
    """Starts a collector, and returns it with the variables that name it."""
    with contextlib.ExitStack() as servers:

        def start(protocol="http/protobuf"):
            collector = Collector()
            with host.network():
                port = servers.enter_context((over_grpc if protocol == "grpc" else over_http)(collector))
            endpoint = f"http://127.0.0.1:{port}"
            return collector, {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}

        yield start


def stop(server):
    server.task.kill(signal.SIGTERM)
    assert server.task.wait() == 0


def test_promtool_accepts_the_metrics_and_their_counts_are_the_clients(serve, handler, upstream):
    server = serve(handler, spec={**annotated(**METRICS), **memory_limit(128)})
    paths = ["/secret-path", "/trap", "/refuse", f"/fetch?{upstream.url}", "/fetch?http://127.0.0.1:1"] * 6
    with ThreadPoolExecutor(8) as clients:
        statuses = collections.Counter(status for status, _ in clients.map(server.get, paths + ["/"] * 200))
    assert request(server, "SECRET", "/", {}) == (200, "hello")
    assert read_until_closed(server.send_raw(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")).split()[1] == b"400"
    wait_for_gauge(server, "http_server_active_requests", 0)

    counted = collections.Counter()
    for labels, count in samples(server, REQUESTS).items():
        counted[" ".join(labels.split()[:2])] += count
    assert counted == {"_OTHER 200": 1, "GET 400": 1, **{f"GET {status}": n for status, n in statuses.items()}}
    assert samples(server, REQUESTS)["GET 500 trap"] == 6
    assert samples(server, "wherry_guest_failures_total")["trap"] >= 6
    assert sum(samples(server, "wherry_guest_failures_total").values()) == statuses[500]
    calls = samples(server, CALLS)
    assert calls.pop("GET 200") == len(upstream.seen) == 6
    assert list(calls.values()) == [6]
    assert samples(server, "wherry_memory_limit_bytes") == {"": 128 * MIB}
    assert 0 < samples(server, "wherry_memory_used_bytes")[""] < 128 * MIB

    text = scrape(server)[1]
    assert "secret" not in text.lower()
    promtool = need("promtool") / "bin/promtool"
    checked = subprocess.run([promtool, "check", "metrics"], input=text, text=True, capture_output=True, check=False)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    assert scrape(server, "/")[0] == 404


def test_a_saturated_server_shows_its_queue_and_what_it_shed(serve):
    options = {**METRICS, "http_max_concurrency": 2, "http_queue_length": 3, "http_queue_timeout": "1h"}
    server = serve(options=options, spec=ONE_CPU)
    waiting = [server.send("/spin") for _ in range(5)]
    wait_for_gauge(server, "wherry_queued_requests", 3)
    assert [server.get()[0] for _ in range(4)] == [503] * 4
    wait_for_gauge(server, "http_server_active_requests", len(waiting))
    assert samples(server, "wherry_running_requests") == {"": 2}
    assert {cause: n for cause, n in samples(server, "wherry_shed_requests_total").items() if n} == {"queue_full": 4}

    for connection in waiting:
        connection.close()
    wait_for_gauge(server, "http_server_active_requests", 0)
    assert samples(server, REQUESTS) == {"GET 503 queue_full": 4, "GET cancelled": 5}


def test_a_request_that_times_out_is_counted_by_its_cause(serve):
    server = serve(options={**METRICS, "http_request_timeout": "100ms"})
    assert server.get("/spin")[0] == 504
    wait_for_gauge(server, "http_server_active_requests", 0)
    assert samples(server, REQUESTS) == {"GET 504 request_timeout": 1}
    assert samples(server, "wherry_shed_requests_total")["request_timeout"] == 1


def test_slow_scrapers_hold_up_neither_requests_nor_other_scrapers_nor_the_end(serve, host):
    server = serve(options=METRICS)
    descriptors = host.proc(server.task.pid) / "fd"
    assert server.text("/") == "hello"
    before = len(list(descriptors.iterdir()))
    with contextlib.ExitStack() as slow:
        for sent in [b"", b"GET /metr", b"GET /metrics HTTP/1.1\r\n\r\n"] * 20:
            slow.enter_context(connect_to_metrics(server)).sendall(sent)
        assert samples(server, REQUESTS) == {"GET 200": 1}
        assert len(list(descriptors.iterdir())) <= before + 9
        assert server.text("/") == "hello"
        stop(server)


def test_metrics_that_are_off_have_no_thread(serve, host):
    def threads(server):
        assert server.text("/") == "hello"
        process = host.proc(server.task.pid)
        return len(list((process / "task").iterdir()))

    turned_off = serve(options=METRICS, spec={**ONE_CPU, **annotated(metrics_address="")})
    assert threads(turned_off) == threads(serve(spec=ONE_CPU)) == threads(serve(options=METRICS, spec=ONE_CPU)) - 1
    assert turned_off.failures == []


@pytest.mark.parametrize(
    ("options", "address", "message"),
    [
        ({"allow_metrics": False}, "127.0.0.1:0", "the node has allow_metrics = false"),
        ({}, "localhost", 'metrics_address="localhost" is not an IP address and a port'),
    ],
)
def test_metrics_that_cannot_be_served_end_the_container(tasks, options, address, message):
    bundle = {"options": options, "spec": annotated(metrics_address=address), "env": {ADDRESS: "127.0.0.1:0"}}
    done = start_component(tasks, rust("handler"), **bundle).finish()
    assert done.returncode != 0
    assert message in done.stderr
    assert "Serving" not in done.stderr


def test_a_pod_cannot_allow_itself_metrics(tasks):
    with pytest.raises(Exception, match="only the node may set this option"):
        start_component(tasks, rust("handler"), options={"allow_metrics": False}, spec=annotated(allow_metrics="true"))


def test_the_access_log_has_a_line_for_each_request(serve, handler):
    server = serve(handler, spec=annotated(http_access_log="true"))
    assert request(server, "PUT", "/env?REQUEST_ID", {"Host": "shop.test", "User-Agent": "curl/8"}) == (200, "0")
    line = json.loads(access_lines(server, 1)[0])
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(line.pop("time"))
    assert 0 < line.pop("duration_ms") < age.total_seconds() * 1000 < PATIENCE * 1000
    where = {"client": "127.0.0.1", "method": "PUT", "host": "shop.test", "path": "/env", "version": "1.1"}
    assert line == {"request": 0, **where, "status": 200, "bytes": 1, "user_agent": "curl/8"}

    assert server.get("/trap")[0] == 500
    assert json.loads(access_lines(server, 2)[1]).items() >= {"status": 500, "error": "trap"}.items()
    with ThreadPoolExecutor(8) as clients:
        assert set(clients.map(server.text, ["/"] * 100)) == {"hello"}
    assert sorted(json.loads(line)["request"] for line in access_lines(server, 102)) == list(range(102))


def test_a_clients_text_stays_text_in_the_access_log(serve):
    server = serve(options=ACCESS_LOG)
    agent = b'x","status":999,"y":"\\\t\xff\xc2\x9b\xe2\x80\xa8%s'
    head = b'GET /a"b\\ HTTP/1.1\r\nHost: test\r\nConnection: close\r\nUser-Agent: ' + agent + b"\r\n\r\n"
    status = int(read_until_closed(server.send_raw(head)).split()[1])
    (line,) = access_lines(server, 1)
    assert line.isascii()
    assert line.isprintable()
    fields = json.loads(line)
    assert (fields["status"], fields["path"], fields["user_agent"].encode("latin-1")) == (status, '/a"b\\', agent)


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_request_and_its_calls_join_the_callers_trace(serve, handler, collect, upstream, protocol):
    collector, env = collect(protocol)
    env |= {"OTEL_SERVICE_NAME": "shop", "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b"}
    server = serve(handler, env=env, options=ACCESS_LOG)
    headers = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "vendor=1"}
    assert request(server, "GET", f"/fetch?{upstream.url}", headers)[0] == 200
    wait_for(lambda: len(collector.spans("GET")) == 2, lambda: server.log)

    served, call = sorted(collector.spans("GET"), key=lambda span: span.kind)
    assert (served.kind, served.trace_id.hex(), served.parent_span_id.hex()) == (SERVER_SPAN, TRACE, PARENT)
    assert (call.kind, call.trace_id.hex(), call.parent_span_id) == (CLIENT_SPAN, TRACE, served.span_id)
    assert served.start_time_unix_nano <= call.start_time_unix_nano < call.end_time_unix_nano
    assert attributes(served).items() >= {"url.path": "/fetch", "http.response.status_code": 200}.items()
    assert attributes(call).items() >= {"url.full": f"{upstream.url}/", "server.port": upstream.server_port}.items()
    assert upstream.url not in str(served), "the query may hold secrets"
    (seen,) = upstream.seen
    assert (seen["traceparent"], seen["tracestate"]) == (f"00-{TRACE}-{call.span_id.hex()}-01", "vendor=1")
    assert attributes(collector.requests[0].resource)["service.name"] == "shop"
    assert collector.headers["x-key"] == "a b"
    assert json.loads(access_lines(server, 1)[0])["trace_id"] == TRACE


def test_concurrent_requests_each_keep_their_own_calls(serve, handler, collect, upstream):
    collector, env = collect()
    server = serve(handler, env=env, options={"http_requests_per_instance": 4})
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(server.text, [f"/fetch?{upstream.url}"] * 24))
    stop(server)
    spans = collector.spans("GET")
    served = sorted((span.trace_id, span.span_id) for span in spans if span.kind == SERVER_SPAN)
    assert len({trace for trace, _ in served}) == 24
    assert sorted((span.trace_id, span.parent_span_id) for span in spans if span.kind == CLIENT_SPAN) == served


def test_an_unsampled_trace_is_passed_on_and_the_last_spans_leave_at_the_end(serve, collect, upstream):
    collector, env = collect()
    server = serve(env=env)
    request(server, "GET", f"/fetch?{upstream.url}", {"traceparent": f"00-{TRACE}-{PARENT}-00"})
    assert re.fullmatch(rf"00-{TRACE}-\w{{16}}-00", upstream.seen[0]["traceparent"])
    server.get("/trap")
    stop(server)
    (span,) = collector.spans("GET")
    assert (span.status.code, span.parent_span_id, attributes(span)["error.type"]) == (FAILED, b"", "trap")


def test_without_a_collector_no_header_is_added(serve, upstream):
    server = serve(options={**METRICS, **ACCESS_LOG})
    request(server, "GET", f"/fetch?{upstream.url}", {"traceparent": f"00-{TRACE}-{PARENT}-01"})
    assert "traceparent" not in upstream.seen[0]


@pytest.mark.parametrize("options", [{"network": False}, {"allowed_hosts": ["127.0.0.1:1"]}], ids=["off", "hosts"])
def test_the_collector_must_pass_the_network_policy(serve, collect, options):
    collector, env = collect()
    server = serve(env=env, options=options)
    assert server.text("/") == "hello"
    warning = "dropped 1 spans: the options network and allowed_hosts do not allow the collector"
    wait_for(lambda: warning in server.log, lambda: server.log)
    assert collector.requests == []


def test_spans_are_sent_again_to_a_busy_collector(serve, collect):
    collector, env = collect()
    collector.refusals += [503, 429]
    server = serve(env=env)
    assert server.text("/") == "hello"
    wait_for(lambda: collector.spans("GET"), lambda: server.log)
    assert collector.refused == [collector.requests[0]] * 2


def test_a_collector_that_never_answers_holds_up_nothing(serve, host):
    with host.network():
        silent = socket.create_server(("127.0.0.1", 0))
    silent.settimeout(PATIENCE)
    endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
    server = serve(env={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_TIMEOUT": "3600000"})
    assert server.text("/") == "hello"
    with silent, silent.accept()[0]:
        assert server.text("/") == "hello"
        stop(server)


def test_a_bad_variable_turns_tracing_off_with_a_warning(serve):
    server = serve(env={"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "OTEL_EXPORTER_OTLP_PROTOCOL": "pigeon"})
    assert server.text("/") == "hello"
    wait_for(lambda: 'tracing is off: OTEL_EXPORTER_OTLP_PROTOCOL is "pigeon"' in server.log, lambda: server.log)
