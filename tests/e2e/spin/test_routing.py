"""The HTTP trigger: which component gets a request, and what it is told."""

import json
import re

import pytest

from support.components import assemble
from support.spin import HELLO, RUST, action, component, manifest
from support.wait import wait_for

STATIC = """
[[trigger.http]]
route = "/old/..."
static_response = { status_code = 301, headers = { location = "/new" }, body = "moved" }
"""
PRIVATE = """
[[trigger.http]]
route = { private = true }
component = "hidden"
[component.hidden]
source = "sdk5.wasm"
"""


def named(name, source, route):
    return component(name, source, route, environment={"WHO": name})


@pytest.fixture(scope="module")
def app(shared_spin):
    return shared_spin.start(
        manifest(
            named("tree", "sdk5", "/a/..."),
            named("user", "sdk7", "/a/:user_id"),
            named("exact", "sdk5", "/a/me"),
            named("replaced", "sdk5", "/twice"),
            named("last", "sdk7", "/twice"),
            STATIC,
            PRIVATE,
        ),
        env={"SECRET": "the pod's", "SPIN_MAX_INSTANCE_MEMORY": str(32 << 20)},
        memory_mib=128,
    )


@pytest.mark.parametrize(
    ("path", "who"),
    [
        ("/a", "tree"),
        ("/a/7/posts", "tree"),
        ("/a/7", "user"),
        ("/a/me", "exact"),
        ("/a/me/", "exact"),
        ("/twice", "last"),
    ],
)
def test_the_most_specific_route_wins(app, path, who):
    assert app.call("env", path)["WHO"] == who


def test_a_route_that_is_listed_twice_is_reported(app):
    assert 'the route "/twice" is listed again' in app.log


def test_a_component_sees_none_of_the_containers_environment(app):
    assert set(app.call("env", "/a")) == {"WHO", "REQUEST_ID"}


@pytest.mark.parametrize("path", ["/", "/b", "/hidden", "/.well-known/spin/other"])
def test_no_route_gives_404(app, path):
    response = app.get(path)
    assert (response.status, response.body) == (404, b"")


def test_a_static_response(app):
    response = app.request("POST", "/old/page", b"x" * 100_000)
    assert (response.status, response.headers["location"], response.text) == (301, "/new", "moved")


def test_the_well_known_routes(app):
    assert app.get("/.well-known/spin/health").text == "OK"
    info = app.get("/.well-known/spin/info")
    assert info.headers["content-type"] == "application/json"
    assert json.loads(info.body) == {"name": "test", "version": "1.2.3"}


def test_a_client_can_forge_neither_spins_headers_nor_a_chained_call(app):
    forged = {"spin-client-addr": "10.1.1.1:1", "spin-path-match-user-id": "admin"}
    headers = app.call("echo", "/a/7", headers=forged)["headers"]
    assert headers["spin-client-addr"].startswith("127.0.0.1:")
    assert headers["spin-path-match-user-id"] == "7"
    assert app.get("/a", {"Host": "hidden.spin.internal"}).status == 400


def test_only_instances_of_wasi_03_are_reused_and_only_by_their_own_component(app):
    assert [app.call("count", "/a") for _ in range(2)] == [1, 1]
    # The next request may come before the last one's instance is free.
    wait_for(lambda: app.call("count", "/a/7") > 1, "an instance to be reused")
    assert app.call("count", "/twice") == 1


@pytest.mark.parametrize("path", ["/a", "/a/8"])
def test_an_instances_memory_is_capped(app, path):
    assert app.call("allocate", path, mib=8) == 8 << 20
    assert "alloc" in app.call_error("allocate", path, mib=40).lower()


def test_a_trap_fails_only_its_request(app):
    assert app.get(action("trap", "/a")).status == 500
    assert app.get("/a").text == HELLO


@pytest.mark.parametrize("sdk", RUST)
def test_each_sdk_gets_the_request_with_spins_headers(spin, sdk):
    app = spin.start(manifest(component(sdk, route="/base/:part/...")))
    seen = app.call("echo", "/base/one/two/", "PUT", "body", {"Host": "example.com"})
    assert (seen["method"], seen["body"]) == ("PUT", "body")
    headers = {name: value for name, value in seen["headers"].items() if name.startswith("spin-")}
    assert re.fullmatch(r"127\.0\.0\.1:[1-9]\d*", headers.pop("spin-client-addr"))
    assert headers == {
        "spin-base-path": "/",
        "spin-component-route": "/base/:part",
        "spin-full-url": "http://example.com/base/one/two/?do=echo",
        "spin-matched-route": "/base/:part/...",
        "spin-path-info": "/two/",
        "spin-path-match-part": "one",
        "spin-raw-component-route": "/base/:part/...",
    }
    assert app.stop() == 0


def test_a_malformed_route_is_named(spin):
    assert 'the route "/a/*/b" is malformed' in spin.refusal(manifest(component("sdk5", route="/a/*/b")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('(module (func (export "handle-http-request")))', "pre-component ABI"),
        ('(component (import "wasi:io/poll@0.2.0-rc-2023-10-18" (instance (export "f" (func)))))', "snapshot of 2023"),
        ('(component (import "spin:future/thing@9.0.0" (instance (export "f" (func)))))', "spin:future/thing@9.0.0"),
        ("(component)", "exports neither wasi:http/incoming-handler"),
    ],
)
def test_a_component_that_cannot_be_served_is_refused_by_its_cause(spin, text, cause):
    assert cause in spin.refusal(manifest(component("odd")), {"odd.wasm": assemble(text)})
