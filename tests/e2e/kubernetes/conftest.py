"""One cluster for this folder's tests.

A pod takes seconds to start, so tests name their objects with the marker `given`, and a file's start side by side.
"""

from collections.abc import Iterator

import pytest

from support.cluster import Cluster, running_cluster
from support.guests import guest
from support.images import busybox_files, rootfs_image
from support.wait import wait_for
from support.workloads import Namespace

from .containers import BUSYBOX, PROBE


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "given(*objects, labels={}): what the test's namespace holds at its start")


@pytest.fixture(scope="package")
def cluster() -> Iterator[Cluster]:
    with running_cluster() as running:
        running.pack(guest("probe.c"), PROBE)
        running.cri.load(rootfs_image(busybox_files(), name=BUSYBOX, Env=["PATH=/bin"]))
        yield running
        wait_for(lambda: not shims(running), lambda: f"the pods' shims to exit: {shims(running)}")


def shims(cluster: Cluster) -> list[list[str]]:
    return [command for command in cluster.host.processes().values() if "containerd-shim" in command[0]]


@pytest.fixture(scope="module")
def started(request: pytest.FixtureRequest, cluster: Cluster) -> dict[str, Namespace]:
    namespaces = {}
    for test in request.session.items:
        if (
            isinstance(test, pytest.Function)
            and test.path == request.path
            and (given := test.get_closest_marker("given"))
        ):
            namespaces[test.nodeid] = Namespace(cluster, str(test.callspec.params["engine"]), **given.kwargs)
            namespaces[test.nodeid].create(*given.args)
    return namespaces


@pytest.fixture
def app(request: pytest.FixtureRequest, cluster: Cluster, engine: str) -> Iterator[Namespace]:
    """The test's own namespace, with the objects that it was given."""
    if request.node.get_closest_marker("given"):
        namespace = request.getfixturevalue("started")[request.node.nodeid]
    else:
        namespace = Namespace(cluster, engine)
    seen = len(cluster.containerd.log())
    yield namespace
    print(cluster.containerd.log()[seen:][-4000:])
    namespace.delete_workloads()
