"""A component's HTTP calls and sockets: to other components, and out under allowed_outbound_hosts."""

import collections
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.spin import HELLO, action, component, manifest
from support.wait import wait_for

BACK = """
[[trigger.http]]
route = { private = true }
component = "back"
[component.back]
source = "sdk5.wasm"
"""
WITHIN = ["http://*.spin.internal", "http://self"]
both_sdks = pytest.mark.parametrize("at", ["/sdk5", "/sdk7"])


def callers(hosts):
    return [component(sdk, allowed_outbound_hosts=hosts) for sdk in ("sdk5", "sdk7")]


@pytest.fixture(scope="module")
def server(shared_spin):
    """Another app, as the world outside."""
    return shared_spin.start(manifest(component("sdk5", route="/...")))


@pytest.fixture(scope="module")
def app(shared_spin, server):
    hosts = [*WITHIN, "http://localhost:{{ port }}", "tcp://127.0.0.0/8:{{ port }}"]
    return shared_spin.start(
        manifest("[variables]\nport = { required = true }", *callers(hosts), component("closed", "sdk5"), BACK),
        env={"SPIN_VARIABLE_PORT": str(server.address[1])},
    )


def fetched(app, at, url, **request):
    reply = app.call("fetch", at, url=url, **request)
    assert reply["status"] == 200, reply
    return json.loads(reply["body"])["ok"]


@both_sdks
@pytest.mark.parametrize("callee", ["back", "sdk7"])
def test_a_component_calls_another_in_the_process(app, at, callee):
    body = "x" * 3_000_000
    seen = fetched(app, at, f"http://{callee}.spin.internal/a/b?do=echo", method="POST", body=body, header="x-a: b")
    assert seen["body"] == body
    assert seen["headers"]["x-a"] == "b"
    assert seen["headers"]["spin-path-info"] == "/a/b"
    assert seen["headers"]["spin-client-addr"] == "0.0.0.0:0"


@pytest.mark.parametrize(("at", "url"), [("/sdk5", "/sdk7/x"), ("/sdk7", "http://self.alt/sdk7/x")])
def test_a_call_to_self_goes_by_the_routes(app, at, url):
    assert fetched(app, at, action("echo", url))["headers"]["spin-matched-route"] == "/sdk7/..."


@both_sdks
def test_a_callees_trap_is_a_500_for_its_caller(app, at):
    assert app.call("fetch", at, url=action("trap", "http://back.spin.internal/"))["status"] == 500


def test_a_chain_has_a_greatest_depth(app):
    url = "http://sdk5.spin.internal/"
    for _ in range(16):
        url = action("fetch", "http://sdk5.spin.internal/", url=url)
    assert "LoopDetected" in app.call("fetch", "/sdk5", url=url)["body"]


@both_sdks
def test_an_allowed_host_is_reached_and_no_other(app, server, at):
    port = server.address[1]
    assert app.call("fetch", at, url=f"http://localhost:{port}/")["body"] == HELLO
    app.call("connect", at, address=f"127.0.0.1:{port}")
    for url in (f"http://127.0.0.1:{port}/", f"https://localhost:{port}/", "http://nobody.spin.internal/"):
        assert "HttpRequestDenied" in app.call_error("fetch", at, url=url)
    assert "denied" in app.call_error("connect", at, address=f"127.0.0.1:{app.address[1]}").lower()


def test_each_component_has_only_its_own_hosts(app, server):
    for url in (f"http://localhost:{server.address[1]}/", "http://back.spin.internal/", "/sdk5"):
        assert "HttpRequestDenied" in app.call_error("fetch", "/closed", url=url)
    app.wait_for_log("in its allowed_outbound_hosts would allow it")


def test_the_nodes_policy_holds_too_and_leaves_calls_within_the_app(spin, server):
    app = spin.start(manifest(*callers(["*://*:*"]), BACK), options={"allowed_hosts": ["example.invalid"]})
    assert "HttpRequestDenied" in app.call_error("fetch", "/sdk5", url=f"http://127.0.0.1:{server.address[1]}/")
    assert "denied" in app.call_error("connect", "/sdk5", address=f"127.0.0.1:{server.address[1]}").lower()
    assert app.call("fetch", "/sdk5", url="http://back.spin.internal/")["body"] == HELLO


@both_sdks
def test_callers_that_fill_the_server_are_all_answered(spin, at):
    app = spin.start(manifest(*callers(WITHIN), BACK), options={"http_max_concurrency": 3}, memory_mib=64)
    inner = action("fetch", "http://sdk7.spin.internal/", url=action("sleep", "http://back.spin.internal/", ms=5))
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda _: json.loads(app.call("fetch", at, url=inner)["body"])["ok"]["status"], range(64))
        assert collections.Counter(replies) == {200: 64}


def test_a_chained_call_is_counted_and_logged(spin):
    app = spin.start(manifest(*callers(WITHIN), BACK), options={"http_access_log": True})
    app.call("fetch", "/sdk5", url="http://back.spin.internal/inner")
    wait_for(lambda: '"path":"/inner"' in app.log and '"path":"/sdk5"' in app.log, lambda: app.log)


def test_a_malformed_host_is_refused_at_create(spin):
    error = spin.refusal(manifest(component("sdk5", allowed_outbound_hosts=["http://a", "example.com"])))
    assert "entry 2 of allowed_outbound_hosts" in error
    assert "it has no scheme" in error
