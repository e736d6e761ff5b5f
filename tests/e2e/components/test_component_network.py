"""Outgoing sockets, DNS, HTTP and HTTPS, against servers on the test host's loopback."""

import base64
import contextlib
import http.server
import socketserver
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import upstreams
from serving import memory_limit
from upstreams import GRPC, Answer, Caller, framed

from support import components, specs
from support.deps import need
from support.resolver import Resolver
from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")

HOSTS = {"/etc/hosts": "127.0.0.1 api.example.test other.test notexample.test\n"}
DENIED_SOCKET, DENIED_HTTP = "access-denied", "HttpRequestDenied"


class Upstream(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"upstream")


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
    """A folder with a private ca.pem, server.pem for api.example.test, client.pem, renewed.pem, and each's .key."""
    need("component-tools")
    folder = tmp_path_factory.mktemp("authority")
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    names = f"DNS:api.example.test,DNS:{upstreams.BEHIND_PROXY}"
    leaf = f"-addext basicConstraints=CA:FALSE -addext subjectAltName={names} -CA ca.pem -CAkey ca.key"
    for name, extra in ("ca", ""), ("server", leaf), ("client", leaf), ("renewed", leaf):
        words = f"{new} -subj /CN={name} -out {name}.pem -keyout {name}.key {extra}".split()
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(authority / "server.pem", authority / "server.key")
    context.load_verify_locations(authority / "ca.pem")
    return context


@pytest.fixture
def tls_port(listen, tls):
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


both_versions = pytest.mark.parametrize("guest", ["caller", "caller3"], ids=["0.2", "0.3"])
both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])
OK = Answer(200, {}, b"answer")


@pytest.fixture
def guest():
    return "caller"


@pytest.fixture
def caller(serve, guest, authority):
    """Each request has a fresh instance."""

    def start(files=None, options=None, **bundle):
        files = {**HOSTS, "/etc/ssl/certs/ca.pem": authority / "ca.pem", **(files or {})}
        options = {"http_requests_per_instance": 1, **(options or {})}
        return Caller(serve(components.rust(guest), files=files, options=options, **bundle))

    return start


@pytest.fixture
def service(listen, tls):
    def start(scheme="http"):
        server = listen(upstreams.Service, ("127.0.0.1", 0), upstreams.Script, tls if scheme == "https" else None)
        server.url = f"{scheme}://api.example.test:{server.server_address[1]}"
        return server

    return start


@pytest.fixture
def proxy(host):
    with upstreams.tinyproxy(host) as running:
        yield running


@both_versions
@both_schemes
def test_one_connection_and_one_lookup_serve_many_instances(caller, service, questions, scheme):
    upstream, call = service(scheme), caller(files={"/etc/hosts": "", "/etc/resolv.conf": "nameserver 127.0.0.77\n"})
    assert call(f"{upstream.url}/") == OK
    asked = list(questions)
    assert [call(f"{upstream.url}/{path}") for path in ["", "chunked", "?query"] * 3] == [OK] * 9
    assert upstream.opened == 1
    assert asked
    assert questions == asked


@both_versions
def test_a_connection_is_reused_after_an_upload(caller, service):
    upstream, call = service(), caller()
    for body in b"small", bytes(3 << 20), b"":
        assert call(f"{upstream.url}/echo", "POST", body) == Answer(200, {}, body)
    assert call(f"{upstream.url}/") == OK
    assert upstream.requests[-1].connection == upstream.requests[-2].connection
    assert len({request.connection for request in upstream.requests}) < 4


def test_a_command_reuses_its_connection(command, service):
    upstream = service()
    assert command(*["fetch", upstream.url] * 5, files=HOSTS) == ["answer"] * 5
    assert upstream.opened == 1


def test_idle_connections_are_bounded(caller, service):
    services, call = [service() for _ in range(20)], caller(spec=memory_limit(32))
    assert [call(f"{each.url}/") for each in services] == [OK] * 20
    wait_for(lambda: [each.closed for each in services] == [1] * 4 + [0] * 16, "the oldest to close")


@pytest.mark.slow
def test_by_default_idle_connections_close_and_a_silent_handshake_ends(caller, service):
    upstream, silent, call = service(), service(), caller()
    assert call(f"{upstream.url}/") == OK
    silent.mute = True
    assert call(f"{silent.url.replace('http', 'https')}/") == "ConnectionTimeout"
    wait_for(lambda: upstream.closed == 1, "the idle connection to close")


@both_versions
def test_a_pooled_connection_serves_no_other_name(caller, service, bound):
    upstream, call = service(), caller(spec=bound(HOSTS), options={"allowed_hosts": ["api.example.test"]})
    assert call(f"{upstream.url}/") == OK
    for name in "other.test", "127.0.0.1", "api.example.test@other.test":
        assert call(f"{upstream.url.replace('api.example.test', name)}/") == DENIED_HTTP
    assert len(upstream.requests) == 1


@both_versions
@pytest.mark.parametrize(
    ("method", "body", "times"), [("GET", None, 2), ("DELETE", b"", 2), ("POST", b"", 1), ("POST", b"order", 1)]
)
def test_only_an_idempotent_request_is_resent(caller, service, method, body, times):
    upstream, call = service(), caller()
    assert call(f"{upstream.url}/") == OK
    answer = call(f"{upstream.url}/hang-up-once", method, body)
    assert answer == (OK if times == 2 else "ConnectionTerminated")
    assert [request.method for request in upstream.requests[1:]] == [method] * times


@both_versions
@pytest.mark.parametrize("path", ["close", "close-unannounced"])
def test_a_connection_that_the_server_closed_fails_no_request(caller, service, path):
    upstream, call = service(), caller()
    for done in range(1, 4):
        assert call(f"{upstream.url}/{path}", "POST", b"order") == OK
        wait_for(lambda done=done: upstream.closed == done, "the server to close")
    assert [request.body for request in upstream.requests] == [b"order"] * 3


@both_versions
@pytest.mark.parametrize("path", ["stall", "stall-midway"])
def test_a_time_out_ends_the_call_and_its_connection(caller, service, path):
    upstream, call = service(), caller()
    assert call(f"{upstream.url}/") == OK
    assert call(f"{upstream.url}/{path}", headers={"patience": "300"}) == "ConnectionReadTimeout"
    wait_for(lambda: upstream.closed == 1, "the connection to close")
    assert call(f"{upstream.url}/") == OK
    assert [request.path for request in upstream.requests] == ["/", f"/{path}", "/"]


@both_versions
def test_an_upload_that_moves_does_not_time_out(caller, service):
    def slowly():
        for _ in range(30):
            time.sleep(0.1)
            yield b"x"

    headers = {"patience": "2000", "content-length": "30"}
    assert caller()(f"{service().url}/echo", "POST", slowly(), headers) == Answer(200, {}, b"x" * 30)


@both_versions
@both_schemes
def test_a_grpc_server_answers(caller, host, authority, scheme):
    """It speaks only HTTP/2."""
    call = caller()
    with upstreams.grpc_server(host, authority if scheme == "https" else None) as (port, peers):
        url = f"{scheme}://api.example.test:{port}/test.Echo"
        message = bytes(range(256)) * 4096
        answer = call(f"{url}/Twice", "POST", framed(message), GRPC)
        assert answer == Answer(200, {"grpc-status": "0", "grpc-message": "", "checked": "yes"}, framed(message) * 2)
        answer = call(f"{url}/Twice", "POST", framed(b"fail"), GRPC)
        assert answer.trailers == {"grpc-status": "5", "grpc-message": "gone", "checked": "yes"}

        with ThreadPoolExecutor(upstreams.GATHERED) as clients:
            gathered = clients.map(
                lambda _: call(f"{url}/Twice", "POST", framed(b"gather"), GRPC).body, range(upstreams.GATHERED)
            )
            assert set(gathered) == {framed(b"gather") * 2}
        assert len(peers) == 1


@both_versions
def test_https_uses_http2_and_loses_no_request_at_a_servers_limit(caller, host, authority):
    call, count = caller(), 1100
    with upstreams.nginx(host, authority) as port, ThreadPoolExecutor(8) as clients:
        url = f"https://api.example.test:{port}/path?query"
        assert call(url).body == f"HTTP/2.0 GET api.example.test:{port} /path?query".encode()
        answers = list(clients.map(lambda _: call(url, "POST", b"order"), range(count)))
    assert answers == [Answer(200, {}, f"HTTP/2.0 POST api.example.test:{port} /path?query".encode())] * count


@both_versions
def test_calls_go_on_after_a_grpc_server_restarts(caller, host):
    call, port = caller(), 0
    for _ in range(2):
        with upstreams.grpc_server(host, port=port) as (port, _):
            echo = f"http://api.example.test:{port}/test.Echo/Twice", "POST", framed(b"hi"), GRPC
            # A call that crosses the old connection's end fails, since a POST may not be sent again.
            call(*echo)
            assert call(*echo).body == framed(b"hi") * 2


@both_versions
@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"])
def test_a_proxy_carries_its_schemes_requests(caller, service, proxy, variable):
    """Only the proxy gets the password."""
    scheme = variable.lower().removesuffix("_proxy")
    proxied, direct = service(scheme), service("http" if scheme == "https" else "https")
    call = caller(env={variable: proxy.url})
    url = proxied.url.replace("api.example.test", upstreams.BEHIND_PROXY)
    assert call(f"{url}/?query") == OK
    assert call(f"{url}/echo", "POST", b"order") == Answer(200, {}, b"order")
    assert call(f"{direct.url}/") == OK
    assert [request.path for request in proxied.requests] == ["/?query", "/echo"]
    assert not any("proxy-authorization" in request.headers for request in proxied.requests + direct.requests)
    assert proxy.requests()[0] == ("CONNECT " + url[8:] if scheme == "https" else f"GET {url}/?query")
    assert not any(direct.url.split("/")[2] in line for line in proxy.requests())


def test_grpc_in_clear_text_passes_through_a_tunnel(caller, host, proxy):
    with upstreams.grpc_server(host) as (port, _):
        target, call = f"{upstreams.BEHIND_PROXY}:{port}", caller(env={"HTTP_PROXY": proxy.url})
        for _ in range(2):
            assert call(f"http://{target}/test.Echo/Twice", "POST", framed(b"hi"), GRPC).body == framed(b"hi") * 2
    assert proxy.requests() == [f"CONNECT {target}"]


def test_a_proxy_may_itself_speak_tls(caller, service):
    stand_in = service("https")
    call = caller(env={"HTTP_PROXY": stand_in.url.replace("//", "//me:a%20b@")})
    assert call("http://user@far.test:81/path") == OK
    [request] = stand_in.requests
    assert (request.path, request.headers["host"]) == ("http://far.test:81/path", "far.test:81")
    assert request.headers["proxy-authorization"] == "Basic " + base64.b64encode(b"me:a b").decode()


@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY"])
def test_exempt_hosts_go_directly(caller, service, proxy, variable):
    upstream, call = service(), caller(env={"HTTP_PROXY": proxy.url, variable: "a.test, .example.test"})
    for name in "api.example.test", "127.0.0.1", upstreams.BEHIND_PROXY:
        assert call(f"{upstream.url.replace('api.example.test', name)}/") == OK
    assert [upstreams.BEHIND_PROXY in line for line in proxy.requests()] == [True]


@both_schemes
@pytest.mark.parametrize("allowed", [["proxy", "target"], ["proxy"], ["target"]], ids="+".join)
def test_the_proxy_and_the_host_must_each_be_allowed(caller, service, proxy, bound, scheme, allowed):
    upstream = service(scheme)
    target = f"{upstreams.BEHIND_PROXY}:{upstream.server_address[1]}"
    patterns = {"proxy": proxy.address, "target": target}
    options = {"allowed_hosts": [patterns[each] for each in allowed]}
    call = caller(env={f"{scheme}_proxy": proxy.url}, spec=bound(HOSTS), options=options)
    assert call(f"{scheme}://{target}/") == (OK if len(allowed) == 2 else DENIED_HTTP)
    assert len(proxy.requests()) == len(upstream.requests) == len(allowed) - 1


def test_a_proxy_that_refuses_or_is_misspelt_is_not_passed_by(caller, service, proxy):
    plain, secure = service(), service("https")
    call = caller(env={"HTTPS_PROXY": proxy.address, "HTTP_PROXY": "socks5://me:secret@127.0.0.1"})
    assert (call(f"{secure.url}/"), call(f"{plain.url}/")) == (DENIED_HTTP, "ConfigurationError")
    assert plain.opened == secure.opened == 0
    assert "HTTP_PROXY is not a URL" in call.server.log
    assert "secret" not in call.server.log


def test_a_client_certificate_is_shown_and_may_be_renewed(caller, service, tls, authority):
    tls.verify_mode, tls.num_tickets = ssl.CERT_REQUIRED, 0
    upstream = service("https")
    files = {"/tls/tls.crt": authority / "client.pem", "/tls/tls.key": authority / "client.key"}
    call = caller(files=files, env={"SSL_CLIENT_CERT_FILE": "/tls/tls.crt", "SSL_CLIENT_KEY_FILE": "/tls/tls.key"})
    assert call(f"{upstream.url}/close") == OK
    for name, ending in ("tls.crt", "pem"), ("tls.key", "key"):
        (call.server.task.rootfs / "tls" / name).write_text((authority / f"renewed.{ending}").read_text())
    assert call(f"{upstream.url}/close") == OK
    assert [request.client for request in upstream.requests] == ["client", "renewed"]


@pytest.mark.parametrize(
    ("parts", "warning"),
    [
        (["client.pem", "client.key"], None),
        ([], "the certificate is not a readable file"),
        (["client.key"], "no certificate"),
        (["client.pem"], "no unencrypted key"),
        (["client.pem", "renewed.key"], "KeyMismatch"),
    ],
)
def test_one_file_may_hold_both_and_a_bad_one_is_named_once(caller, service, tls, authority, parts, warning):
    tls.verify_mode = ssl.CERT_REQUIRED
    upstream = service("https")
    files = {"/both.pem": "".join((authority / part).read_text() for part in parts)} if parts else {}
    call = caller(files=files, env={"SSL_CLIENT_CERT_FILE": "/both.pem"})
    assert [call(f"{upstream.url}/") == OK for _ in range(2)] == [warning is None] * 2
    if warning:
        wait_for(lambda: warning in call.server.log, lambda: call.server.log)
    assert call.server.log.count("SSL_CLIENT_CERT_FILE") == bool(warning)
