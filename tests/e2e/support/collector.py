"""A collector of OpenTelemetry's traces, over HTTP or gRPC."""

import contextlib
import http.server
import ssl
import threading
from collections.abc import Iterable, Iterator
from concurrent import futures
from typing import Any

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Collector:
    def __init__(self) -> None:
        self.requests: list[Any] = []
        self.headers: dict[str, str] = {}
        self.refusals: list[Any] = []  # The statuses of the next answers.
        self.refused: list[Any] = []

    def refuse(self, body: bytes) -> Any:
        if not self.refusals:
            return None
        self.refused.append(ExportTraceServiceRequest.FromString(body).resource_spans[0])
        return self.refusals.pop(0)

    def take(self, body: bytes, headers: Iterable[tuple[str, str]]) -> bytes:
        self.headers = {name.lower(): value for name, value in headers}
        self.requests.append(ExportTraceServiceRequest.FromString(body).resource_spans[0])
        return b""

    def spans(self, name: str) -> list[Any]:
        return [span for request in self.requests for span in request.scope_spans[0].spans if span.name == name]


@contextlib.contextmanager
def over_http(collector: Collector, tls: ssl.SSLContext | None = None) -> Iterator[int]:
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            assert self.path == "/v1/traces"
            body = self.rfile.read(int(self.headers["content-length"]))
            if not (status := collector.refuse(body)):
                collector.take(body, self.headers.items())
            self.send_response(status or 200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextlib.contextmanager
def over_grpc(collector: Collector) -> Iterator[int]:
    def answer(body: bytes, call: Any) -> bytes:
        if status := collector.refuse(body):
            call.abort(status, "not now")
        return collector.take(body, call.invocation_metadata())

    export: Any = grpc.unary_unary_rpc_method_handler(answer)
    service = grpc.method_handlers_generic_handler(
        "opentelemetry.proto.collector.trace.v1.TraceService", {"Export": export}
    )
    server = grpc.server(futures.ThreadPoolExecutor(1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()


def attributes(owner: Any) -> dict[str, Any]:
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in owner.attributes}
