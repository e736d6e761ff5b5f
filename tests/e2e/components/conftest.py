"""Fixtures for components."""

import pytest
from serving import ADDRESS, FLASK, HONO, Server, start_component

from support import components
from support.redis import Redis


@pytest.fixture(params=["handler", "handler3"], ids=["0.2", "0.3"])
def handler(request):
    """The same handler for each version of WASI."""
    return components.rust(request.param)


@pytest.fixture
def serve(tasks):
    def start(component=None, env=None, **bundle):
        env = {ADDRESS: "127.0.0.1:0", **(env or {})}
        return Server(start_component(tasks, component or components.rust("handler"), env=env, **bundle))

    return start


@pytest.fixture(params=[FLASK, HONO, "rust"])
def service(request):
    """The name of each real service."""
    return request.param


@pytest.fixture
def serve_service(serve, monkeypatch):
    """Like `serve`, for a real service by its name."""
    monkeypatch.setattr("support.ttrpc.PATIENCE", 900)  # The first Create compiles.

    def start(name, options=None, **bundle):
        compiled = components.lasting_cache() | {"wait_for_compile": True}
        return serve(components.service(name), options=compiled | (options or {}), **bundle)

    return start


@pytest.fixture
def redis(host):
    with Redis(host) as running:
        yield running


@pytest.fixture
def command(tasks):
    """Runs the 0.2 command's actions, and returns a line for each."""

    def run(*actions, **bundle):
        done = start_component(tasks, components.rust("command"), *actions, **bundle).finish()
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run
