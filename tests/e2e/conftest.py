"""Fixtures for every end-to-end test. Each test that uses a containerd ends with a check for leaks."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support import deps, kit
from support.containerd import NEWEST, OLDEST, Containerd
from support.cri import Cri
from support.ctr import Ctr
from support.host import Host
from support.leaks import no_leaks
from support.tasks import Tasks


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--engines", help="comma-separated; by default those that the build was configured with")
    parser.addoption("--shim", type=Path, help="any shim built with the library, to test in place of the build's")
    parser.addoption("--direct", action="store_true", help="use this machine as the host; only for a throwaway one")
    parser.addoption(
        "--cgroup-driver", choices=["cgroupfs", "systemd"], default="cgroupfs", help="systemd implies --direct"
    )


def pytest_configure(config: pytest.Config) -> None:
    if os.geteuid() != 0:
        raise pytest.UsageError("the end-to-end tests need root; run them with sudo")
    if shim := config.getoption("--shim"):
        config.option.engines = kit.adopt(shim.absolute())
    config.pluginmanager.register(kit.Selection())


def engines(config: pytest.Config) -> list[str]:
    chosen: str | None = config.getoption("--engines")
    return [name for name in chosen.split(",") if name != "spin"] if chosen else deps.built_engines()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker
    if "engine" in metafunc.fixturenames:
        only = marker("engines")
        names = list(only.args) if only and not deps.outside_shims else engines(metafunc.config)
        metafunc.parametrize("engine", names[:1] if marker("one_engine") else names, indirect=True)
    if "containerd_version" in metafunc.fixturenames and marker("both_containerds"):
        metafunc.parametrize("containerd_version", [OLDEST, NEWEST], ids=["containerd1", "containerd2"])


@pytest.fixture
def engine(request: pytest.FixtureRequest) -> str:
    deps.shim_path(request.param)
    return str(request.param)


@pytest.fixture
def containerd_version() -> str:
    return NEWEST


class Nodes:
    """Hosts with a containerd each, which tests share until one fails or leaks."""

    def __init__(self, config: pytest.Config) -> None:
        self._systemd = config.getoption("--cgroup-driver") == "systemd"
        self._direct = self._systemd or config.getoption("--direct")
        self._engines = engines(config)
        self._running: dict[str, Containerd] = {}

    def new(self, version: str) -> Containerd:
        if self._direct:
            self.close()
        containerd = Containerd(Host(self._direct), version, self._systemd)
        for shim in deps.outside_shims.values():
            # Through a link, since the shim's own folder may hold another containerd.
            links = containerd.host.new_dir("shim")
            (links / shim.name).symlink_to(shim)
            containerd.host.add_to_path(links)
        for name in {*self._engines, "wasmtime", "spin"} - {"runc"}:
            containerd.add_runtime(name, name)
        return containerd

    def shared(self, version: str) -> Containerd:
        if version not in self._running:
            containerd = self.new(version)
            self._running[version] = containerd
            containerd.start()
        return self._running[version]

    def discard(self, version: str) -> None:
        self._running.pop(version).host.close()

    def close(self) -> None:
        for version in list(self._running):
            self.discard(version)


@pytest.fixture(scope="session")
def nodes(pytestconfig: pytest.Config) -> Iterator[Nodes]:
    with contextlib.closing(Nodes(pytestconfig)) as shared:
        yield shared


@pytest.fixture
def containerd(nodes: Nodes, containerd_version: str) -> Iterator[Containerd]:
    """A running containerd, with a CRI handler named after each engine. A test may kill and start it."""
    shared = nodes.shared(containerd_version)
    seen = len(shared.log())
    try:
        with no_leaks(shared.host):
            yield shared
            print(shared.log()[seen:][-20_000:])
            shared.remove_containers()
    except Exception:
        nodes.discard(containerd_version)
        raise
    # Only now, since removing a folder would take a leaked mount with it.
    for bundles in shared.host.dir.glob("tasks-*"):
        shutil.rmtree(bundles)


@pytest.fixture
def new_containerd(nodes: Nodes, containerd_version: str) -> Iterator[Callable[[], Containerd]]:
    """Makes a containerd that is not started yet, in a host of its own, for a test that configures either."""
    with contextlib.ExitStack() as hosts:

        def make() -> Containerd:
            made = nodes.new(containerd_version)
            hosts.enter_context(made.host)
            return made

        yield make


@pytest.fixture
def host(containerd: Containerd) -> Host:
    return containerd.host


@pytest.fixture
def ctr(containerd: Containerd, engine: str) -> Ctr:
    return Ctr(containerd, engine)


@pytest.fixture
def cri(containerd: Containerd, engine: str) -> Iterator[Cri]:
    client = Cri(containerd, engine)
    yield client
    client.remove_pods()


@pytest.fixture
def tasks(containerd: Containerd, engine: str) -> Iterator[Tasks]:
    with contextlib.closing(Tasks(containerd, engine)) as driver:
        yield driver
