"""Traces reach a collector on the host's loopback, and no collector can hurt a container."""

import contextlib
import socket

import grpc
import pytest

from support.collector import Collector, attributes, over_grpc, over_http
from support.marks import one_engine
from support.tasks import PROBE
from support.wait import wait_for

pytestmark = one_engine

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TLS_HANDSHAKE = b"\x16\x03"


@pytest.fixture
def collect(tasks, host):
    with contextlib.ExitStack() as servers:

        def start(protocol="http/protobuf"):
            collector = Collector()
            with host.network():
                port = servers.enter_context((over_grpc if protocol == "grpc" else over_http)(collector))
            tasks.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{port}"
            tasks.env["OTEL_EXPORTER_OTLP_PROTOCOL"] = protocol
            return collector

        yield start


def run_traced(tasks, flags="01", **bundle):
    task = tasks.bundle(PROBE, "echo", "secret-argument", **bundle)
    task.launch()
    task.client.metadata.append({"key": "traceparent", "value": f"00-{TRACE}-{PARENT}-{flags}"})
    task.create()
    task.start()
    assert task.finish().stdout == "secret-argument\n"
    return task


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_spans_join_the_callers_trace(tasks, collect, protocol):
    collector = collect(protocol)
    tasks.env |= {"OTEL_SERVICE_NAME": "shims", "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b"}
    task = run_traced(tasks)
    wait_for(lambda: collector.spans("Delete"), "the spans")

    for call in "Create", "Start":
        (span,) = collector.spans(call)
        assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
        assert attributes(span) == {"container.id": task.id}
    (create,) = collector.spans("Create")
    for step in "find source", "compile", "jail":
        (span,) = collector.spans(step)
        assert span.parent_span_id == create.span_id
        assert create.start_time_unix_nano <= span.start_time_unix_nano < span.end_time_unix_nano
    assert attributes(collector.requests[0].resource)["service.name"] == "shims"
    assert collector.headers["x-key"] == "a b"
    assert "secret-argument" not in str(collector.requests)


def test_the_compile_span_tells_a_miss_from_a_hit(tasks, collect, host):
    collector = collect()
    options = {"cache_dir": str(host.new_dir("cache")), "wait_for_compile": True}
    for _ in range(2):
        run_traced(tasks, options=options).shut_down()
    wait_for(lambda: len(collector.spans("compile")) == 2, "both spans")
    spans = sorted(collector.spans("compile"), key=lambda span: span.start_time_unix_nano)
    assert [attributes(span)["cache"] for span in spans] == ["miss", "hit"]


@pytest.mark.parametrize(("env", "flags"), [({"OTEL_SDK_DISABLED": "true"}, "01"), ({}, "00")])
def test_nothing_is_sent_when_disabled_or_not_sampled(tasks, collect, env, flags):
    collector = collect()
    tasks.env |= env
    run_traced(tasks, flags).shut_down()
    assert collector.requests == []


@pytest.mark.parametrize(
    ("endpoint", "protocol", "logged"),
    [
        ("http://127.0.0.1:1", "http/protobuf", "dropped"),
        ("file:///etc/passwd", "grpc", "dropped"),
        ("http://127.0.0.1:1", "pigeon", "pigeon"),
    ],
    ids=["down", "bad-address", "bad-protocol"],
)
def test_a_broken_collector_only_gets_a_line_in_the_log(tasks, endpoint, protocol, logged):
    tasks.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    run_traced(tasks).log.wait_for(logged)


def test_a_collector_that_never_answers_holds_up_nothing(tasks, host):
    with host.network(), socket.create_server(("127.0.0.1", 0)) as silent:
        tasks.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        tasks.env["OTEL_EXPORTER_OTLP_TIMEOUT"] = "3600000"
        first = run_traced(tasks, pod="stuck")
        with silent.accept()[0]:
            run_traced(tasks, pod="stuck")
            assert "dropped" not in first.shut_down()


@pytest.mark.parametrize(
    ("protocol", "refusals"), [("http/protobuf", [503, 429]), ("grpc", [grpc.StatusCode.UNAVAILABLE] * 2)]
)
def test_spans_are_sent_again_to_a_busy_collector(tasks, collect, protocol, refusals):
    collector = collect(protocol)
    collector.refusals += refusals
    task = run_traced(tasks)
    wait_for(lambda: collector.spans("Delete"), "the spans")
    assert collector.refused == [collector.requests[0]] * 2
    assert len(collector.spans("Create")) == 1
    assert "dropped" not in task.shut_down()


@pytest.mark.parametrize(
    ("protocol", "refusal", "logged"),
    [("http/protobuf", 401, "HTTP status 401"), ("grpc", grpc.StatusCode.UNAUTHENTICATED, "gRPC status 16")],
)
def test_a_refusal_that_will_last_is_logged_and_not_repeated(tasks, collect, protocol, refusal, logged):
    collector = collect(protocol)
    collector.refusals.append(refusal)
    assert logged in run_traced(tasks).shut_down()
    assert collector.refused[0] not in collector.requests


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_an_endpoint_without_a_scheme_gets_tls(tasks, host, protocol):
    with host.network(), socket.create_server(("127.0.0.1", 0)) as server:
        tasks.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"127.0.0.1:{server.getsockname()[1]}"
        tasks.env["OTEL_EXPORTER_OTLP_PROTOCOL"] = protocol
        run_traced(tasks)
        with server.accept()[0] as connection:
            assert connection.recv(2) == TLS_HANDSHAKE


def test_an_endpoint_without_a_scheme_gets_plain_text_on_request(tasks, collect):
    collector = collect("grpc")
    tasks.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = tasks.env["OTEL_EXPORTER_OTLP_ENDPOINT"].removeprefix("http://")
    tasks.env["OTEL_EXPORTER_OTLP_INSECURE"] = "true"
    task = run_traced(tasks)
    wait_for(lambda: collector.spans("Delete"), "the spans")
    assert "dropped" not in task.shut_down()
