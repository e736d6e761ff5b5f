"""Servers for a guest to call, on the test host's loopback, and the client of the guest that calls them."""

import contextlib
import http.server
import re
import shutil
import socket
import socketserver
import ssl
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from serving import Server

from support.deps import need
from support.host import Host
from support.wait import PATIENCE, wait_for

GRPC = {"content-type": "application/grpc"}
GATHERED = 8
BEHIND_PROXY = "behind.test"  # Only the proxy can resolve it.


@dataclass
class Answer:
    status: int
    trailers: dict[str, str]
    body: bytes


@dataclass
class Caller:
    """Has the guest `caller` or `caller3` make a call. The result is an Answer, or the name of WASI's error."""

    server: Server

    def __call__(
        self,
        url: str,
        method: str = "GET",
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Answer | str:
        with contextlib.closing(self.server.connect()) as connection:
            connection.request(method, f"/{url}", body, headers or {})
            response = connection.getresponse()
            assert response.status == 200, self.server.log
            head, answered, content = response.read().partition(b"\n\n")
        if not answered:
            return head.decode().removeprefix("ErrorCode::")
        status, *trailers = head.decode().splitlines()
        return Answer(int(status), dict(line.split(": ", 1) for line in trailers), content)


@dataclass
class Received:
    connection: int
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    client: str | None  # The name in its certificate.


class Service(socketserver.ThreadingTCPServer):
    """Keeps connections alive, and records what it sees."""

    daemon_threads = True
    mute = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.opened = self.closed = 0
        self.requests: list[Received] = []

    def process_request(self, request: Any, client_address: Any) -> None:
        self.opened += 1
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        self.closed += 1


class Script(http.server.BaseHTTPRequestHandler):
    """Does what the path says."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Service

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            if self.server.mute:
                self.rfile.read()
            else:
                super().handle()

    def answer(self) -> None:
        request = self.record()
        body = request.body if self.path == "/echo" else b"answer"
        if self.path == "/hang-up-once" and [each.path for each in self.server.requests].count(self.path) == 1:
            self.close_connection = True
            return
        if self.path == "/stall":
            self.rfile.read()
            return
        self.send_response(200)
        if self.path == "/chunked":
            self.send_header("transfer-encoding", "chunked")
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        else:
            self.send_header("content-length", str(len(body) + (self.path == "/stall-midway")))
        if self.path == "/close":
            self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)
        self.close_connection |= self.path == "/close-unannounced"

    do_GET = do_POST = do_DELETE = answer

    def record(self) -> Received:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        shown: Any = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        client = shown["subject"][0][0][1] if shown else None
        request = Received(self.client_address[1], self.command, self.path, headers, body, client)
        self.server.requests.append(request)
        return request


def framed(message: bytes) -> bytes:
    return b"\0" + len(message).to_bytes(4, "big") + message


@contextlib.contextmanager
def grpc_server(host: Host, authority: Path | None = None, port: int = 0) -> Iterator[tuple[int, set[str]]]:
    """Serves test.Echo/Twice. Yields its port, and the peers that have called."""
    peers: set[str] = set()
    everyone = threading.Barrier(GATHERED, timeout=PATIENCE)

    def twice(message: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        peers.add(context.peer())
        context.set_trailing_metadata((("checked", "yes"),))
        if message == b"gather":
            everyone.wait()
        yield message
        if message == b"fail":
            context.abort(grpc.StatusCode.NOT_FOUND, "gone")
        yield message

    methods = grpc.method_handlers_generic_handler("test.Echo", {"Twice": grpc.unary_stream_rpc_method_handler(twice)})
    server = grpc.server(ThreadPoolExecutor(GATHERED), [methods])
    with host.network():
        if authority:
            pair = (authority / "server.key").read_bytes(), (authority / "server.pem").read_bytes()
            port = server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials([pair]))
        else:
            port = server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    try:
        yield port, peers
    finally:
        server.stop(None).wait()


def free_port(host: Host) -> int:
    with host.network(), socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


@contextlib.contextmanager
def running(host: Host, log: Path, ready: str, *command: str | Path) -> Iterator[None]:
    with log.open("w") as output:
        process = host.popen(*command, stdout=output, stderr=output)
    try:
        wait_for(lambda: ready in log.read_text(), log.read_text)
        yield
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def _running_nginx(host: Host, folder: Path, server: str) -> Iterator[None]:
    temporary = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "config").write_text(f"""
        daemon off; master_process off; user root; pid pid; error_log stderr notice; events {{}}
        http {{ access_log off; {temporary} server {{ {server} }} }}""")
    program = need("nginx") / "bin/nginx"
    with running(host, folder / "log", "getrlimit", program, "-e", "stderr", "-p", folder, "-c", folder / "config"):
        yield


@contextlib.contextmanager
def nginx(host: Host, authority: Path) -> Iterator[int]:
    """Offers HTTP/2 over TLS with its default limits, and describes each request. Yields its port."""
    folder, port = host.new_dir("nginx"), free_port(host)
    for name in "server.pem", "server.key":
        shutil.copy(authority / name, folder)
    server = f"""listen 127.0.0.1:{port} ssl http2; ssl_certificate server.pem; ssl_certificate_key server.key;
        return 200 "$server_protocol $request_method $http_host $request_uri";"""
    with _running_nginx(host, folder, server):
        yield port


@contextlib.contextmanager
def reverse_proxy(host: Host, address: tuple[str, int], settings: str) -> Iterator[int]:
    """nginx in front of a server. Yields its port."""
    port = free_port(host)
    server = f"""listen 127.0.0.1:{port}; client_max_body_size 0; proxy_http_version 1.1; {settings}
        location / {{ proxy_pass http://{address[0]}:{address[1]}; }}"""
    with _running_nginx(host, host.new_dir("nginx"), server):
        yield port


@dataclass
class Proxy:
    address: str
    log: Path

    @property
    def url(self) -> str:
        return f"http://user:password@{self.address}"

    def requests(self) -> list[str]:
        """Each is a method and its target."""
        return re.findall(r"Request \(file descriptor \d+\): (.*) HTTP/1", self.log.read_text())


@contextlib.contextmanager
def tinyproxy(host: Host) -> Iterator[Proxy]:
    """It demands a password, and has an /etc/hosts of its own."""
    need("tinyproxy")
    folder, port = host.new_dir("proxy"), free_port(host)
    (folder / "hosts").write_text(f"127.0.0.1 {BEHIND_PROXY}\n")
    (folder / "config").write_text(f"Listen 127.0.0.1\nPort {port}\nBasicAuth user password\nLogLevel Info\n")
    proxy = Proxy(f"127.0.0.1:{port}", folder / "log")
    script = 'cd "$0" && mount --bind hosts /etc/hosts && exec tinyproxy -d -c config'
    with running(host, proxy.log, "Accepting connections", "unshare", "--mount", "sh", "-c", script, folder):
        yield proxy
