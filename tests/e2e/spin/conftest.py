"""Fixtures for Spin apps. They have a host of their own, where a module's apps and servers outlive each test."""

import contextlib

import pytest

from support import deps
from support.containerd import NEWEST
from support.leaks import no_leaks
from support.spin import Apps


@pytest.fixture(scope="session")
def spin_node(nodes):
    deps.shim_path("spin")
    node = nodes.new(NEWEST)
    with node.host:
        node.start()
        yield node


@pytest.fixture(scope="module")
def shared_host(spin_node):
    """For the servers that a module's tests share."""
    with no_leaks(spin_node.host):
        yield spin_node.host


@pytest.fixture(scope="module")
def shared_spin(spin_node, shared_host):
    """For the apps that a module's tests share."""
    with contextlib.closing(Apps(spin_node)) as apps:
        yield apps


@pytest.fixture
def containerd(spin_node):
    """Puts `host`, `ctr`, `cri` and `tasks` on the same node. A test must leave it running."""
    seen = len(spin_node.log())
    with no_leaks(spin_node.host):
        yield spin_node
        print(spin_node.log()[seen:][-20_000:])


@pytest.fixture
def spin(containerd):
    """For one test's apps."""
    with contextlib.closing(Apps(containerd)) as apps:
        yield apps
