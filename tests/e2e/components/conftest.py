"""Fixtures for components."""

import pytest
from serving import ADDRESS, Server, start_component

from support import components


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


@pytest.fixture
def command(tasks):
    """Runs the 0.2 command's actions, and returns a line for each."""

    def run(*actions, **bundle):
        done = start_component(tasks, components.rust("command"), *actions, **bundle).finish()
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run
