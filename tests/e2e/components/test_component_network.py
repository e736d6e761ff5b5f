"""Outgoing sockets, DNS, HTTP and HTTPS, against servers on the test host's loopback."""

import contextlib
import http.server
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest

from support import specs
from support.deps import need

pytestmark = pytest.mark.engines("wasmtime")

HOSTS = {"/etc/hosts": "127.0.0.1 api.example.test other.test notexample.test\n"}
DENIED_SOCKET, DENIED_HTTP = "access-denied", "HttpRequestDenied"


class Upstream(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"upstream")


class Resolver(socketserver.BaseRequestHandler):
    """Answers every A query with 127.0.0.1, and any other with nothing."""

    def handle(self):
        query, sock = self.request
        end = query.index(b"\0", 12) + 5
        self.server.questions.append(query[12:end])
        is_a = query[end - 4 : end - 2] == b"\0\1"
        header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, is_a, 0, 0, 0, 0])
        record = bytes([0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]) + socket.inet_aton("127.0.0.1")
        sock.sendto(header + query[12:end] + record * is_a, self.client_address)


@pytest.fixture
def listen(host):
    with contextlib.ExitStack() as running:

        def start(kind, address, handler, tls=None):
            with host.network():
                server = running.enter_context(kind(address, handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            running.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def port(listen):
    return listen(socketserver.TCPServer, ("127.0.0.1", 0), Upstream).server_address[1]


@pytest.fixture
def questions(listen):
    resolver = listen(socketserver.UDPServer, ("127.0.0.77", 53), Resolver)
    resolver.questions = []
    return resolver.questions


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A folder with a private ca.pem, and server.pem and server.key for api.example.test."""
    need("component-tools")
    folder = tmp_path_factory.mktemp("authority")
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:api.example.test -CA ca.pem -CAkey ca.key"
    for name, extra in ("ca", ""), ("server", leaf):
        words = f"{new} -subj /CN={name} -out {name}.pem -keyout {name}.key {extra}".split()
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def tls_port(listen, authority):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority / "server.pem", authority / "server.key")
    return listen(socketserver.TCPServer, ("127.0.0.1", 0), Upstream, tls).server_address[1]


@pytest.fixture
def bound(host):
    """A spec that mounts files, as the kubelet does. Under `allowed_hosts`, lookups read no others."""

    def mount(files):
        folder = host.new_dir()
        for number, text in enumerate(files.values()):
            (folder / str(number)).write_text(text)
        return {"mounts": [specs.bind(folder / str(number), path) for number, path in enumerate(files)]}

    return mount


def reach(target):
    return "tcp", target, "udp", target, "fetch", f"http://{target}"


def outcomes(lines):
    return [next((word for word in (DENIED_SOCKET, DENIED_HTTP) if word in line), line) for line in lines]


REACHED, DENIED = ["upstream", "sent", "upstream"], [DENIED_SOCKET, DENIED_SOCKET, DENIED_HTTP]


def test_names_resolve_by_the_containers_own_files(command, port, questions):
    files = {"/etc/resolv.conf": "nameserver 127.0.0.77\nsearch svc.test\n", "/etc/hosts": "127.0.0.9 listed\n"}
    assert command("resolve", "listed", *reach(f"backend:{port}"), files=files) == ["127.0.0.9", *REACHED]
    assert b"\7backend\3svc\4test\0\0\1\0\1" in questions


def test_a_handler_has_the_network_and_files(serve, handler, port):
    server = serve(handler, files=HOSTS)
    assert server.text(f"/fetch?http://api.example.test:{port}") == "upstream"
    assert server.text(f"/tcp?api.example.test:{port}") == "upstream"
    assert server.text("/read?/etc/hosts") == HOSTS["/etc/hosts"]


def test_a_handler_obeys_allowed_hosts(serve, handler, port, bound):
    server = serve(handler, spec=bound(HOSTS), options={"allowed_hosts": ["api.example.test"]})
    assert DENIED_HTTP in server.text(f"/fetch?http://other.test:{port}")
    assert "accessdenied" in server.text("/resolve?other.test").lower().replace("-", "")

    assert DENIED_SOCKET in server.text(f"/tcp?127.0.0.1:{port}")
    assert "127" in server.text("/resolve?api.example.test")
    assert server.text(f"/tcp?127.0.0.1:{port}") == "upstream"
    assert server.text(f"/fetch?http://api.example.test:{port}") == "upstream"


def test_an_image_cannot_steer_an_allowed_name(serve, handler, port, questions, bound):
    """Its own /etc/hosts would lead to a closed port."""
    server = serve(
        handler,
        files={"/etc/hosts": "127.0.0.9 api.example.test\n"},
        spec=bound({"/etc/resolv.conf": "nameserver 127.0.0.77\n"}),
        options={"allowed_hosts": ["api.example.test"]},
    )
    assert "9" not in server.text("/resolve?api.example.test")
    assert server.text(f"/fetch?http://api.example.test:{port}") == "upstream"
    assert server.text(f"/tcp?api.example.test:{port}") == "upstream"
    assert DENIED_SOCKET in server.text(f"/tcp?127.0.0.9:{port}")


def test_https_without_a_bundle_checks_the_certificate(command, tls_port):
    assert command("fetch", f"https://api.example.test:{tls_port}", files=HOSTS) == [
        "error: ErrorCode::TlsCertificateError"
    ]


@pytest.mark.parametrize(
    ("path", "env"),
    [
        ("/etc/ssl/certs/private.pem", {}),
        ("/secrets/ca.crt", {"SSL_CERT_FILE": "/secrets/ca.crt"}),
        ("/secrets/ca.crt", {"SSL_CERT_DIR": "/bin:/secrets"}),
    ],
)
def test_https_trusts_the_containers_authority_for_its_names_only(command, tls_port, authority, path, env):
    as_saved_on_windows = "\ufeff" + (authority / "ca.pem").read_text().replace("\n", "\r\n")
    right, wrong = command(
        *("fetch", f"https://api.example.test:{tls_port}", "fetch", f"https://other.test:{tls_port}"),
        files={**HOSTS, path: as_saved_on_windows},
        env=env,
    )
    assert (right, wrong) == ("upstream", "error: ErrorCode::TlsCertificateError")


@pytest.mark.parametrize(
    ("allowed", "host_name", "expected"),
    [
        ("api.example.test:{port}", "API.example.test", REACHED),
        ("api.example.test:1", "api.example.test", DENIED),
        ("api.example.test", "other.test", DENIED),
        ("api.example.test", "127.0.0.1", DENIED),
        ("*.example.test", "api.example.test", REACHED),
        ("*.example.test", "notexample.test", DENIED),
        ("127.0.0.1:{port}", "127.0.0.1", REACHED),
        ("127.0.0.0/31", "other.test", REACHED),
        ("127.0.0.2/31", "other.test", DENIED),
        ("::/0", "127.0.0.1", DENIED),
    ],
)
def test_allowed_hosts_hold_for_sockets_and_http(command, port, bound, allowed, host_name, expected):
    options = {"allowed_hosts": [allowed.format(port=port)]}
    assert outcomes(command(*reach(f"{host_name}:{port}"), spec=bound(HOSTS), options=options)) == expected


def test_a_name_that_is_not_allowed_is_never_looked_up(command, port, questions, bound):
    spec = bound({"/etc/resolv.conf": "nameserver 127.0.0.77\n"})
    lines = command(
        *reach(f"leak.test:{port}"), "resolve", "fine.test", spec=spec, options={"allowed_hosts": ["fine.test"]}
    )
    assert outcomes(lines) == [*DENIED, "127.0.0.1"]
    assert not [question for question in questions if b"leak" in question]


@pytest.mark.parametrize("options", [{"network": False}, {"allowed_hosts": []}])
def test_no_network(command, port, options):
    lines = command(*reach(f"127.0.0.1:{port}"), *reach(f"other.test:{port}"), files=HOSTS, options=options)
    assert outcomes(lines) == DENIED * 2
