"""A server that has started on quick code moves to the optimised code, and loses no request."""

import collections
import contextlib
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import MIB, answer, memory_limit

from support import components, kernel
from support.tiers import quick_starts, slow_to_optimise
from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")

CHANGED = "Serving HTTP with optimised code from now on"


class QuickServer:
    """A server on quick code, whose optimising compiler is stopped."""

    def __init__(self, server):
        self.server, self._host = server, server.task.host
        self.compiler = kernel.hold_compiler(self._host)
        wait_for(lambda: quick_starts(server.task.log.so_far()), server.task.log.so_far)
        (self.quick_code,) = self.mapped_code()

    def change_over(self):
        self._host.kill(self.compiler, signal.SIGCONT)
        self.server.task.stderr.wait_for(CHANGED)

    def mapped_code(self):
        """The inodes of the compiled code."""
        guest, shim = (
            set(re.findall(r" r-xp \S+ \S+ (\d+)", (self._host.proc(pid) / "maps").read_text()))
            for pid in (self.server.task.pid, self.server.task.shim_pid)
        )
        return guest - shim

    def size(self, kind):
        return int(kernel.status(self._host.proc(self.server.task.pid))[kind].split()[0]) << 10

    def wait_for_release(self):
        wait_for(lambda: self.quick_code not in self.mapped_code(), "the quick code to be unmapped")
        assert len(self.mapped_code()) == 1


@pytest.fixture
def quick(serve, host):
    """Starts a QuickServer."""

    def start(component, **bundle):
        kernel.end_compiles(host)
        return QuickServer(serve(slow_to_optimise(component), **bundle))

    yield start
    kernel.end_compiles(host)


@contextlib.contextmanager
def under_load(server, path, clients=4):
    """Yields the count of each answer, which is complete once the block is left."""
    answers, done = collections.Counter(), threading.Event()

    def ask():
        seen = collections.Counter()
        with contextlib.closing(server.connect()) as connection:
            while not done.is_set():
                connection.request("GET", path)
                seen[answer(connection)] += 1
        return seen

    with ThreadPoolExecutor(clients) as pool:
        asking = [pool.submit(ask) for _ in range(clients)]
        try:
            yield answers
        finally:
            done.set()
    for each in asking:
        answers.update(each.result())


@pytest.mark.parametrize("pids", [2, 1000])
def test_no_request_is_lost_and_the_old_engine_is_released(quick, handler, pids):
    started = quick(handler, spec={"linux": {"resources": {"pids": {"limit": pids}}}})
    server, addresses = started.server, started.size("VmSize")
    with under_load(server, "/") as answers:
        started.change_over()
        started.wait_for_release()
    assert answers.keys() == {(200, "hello")}
    wait_for(lambda: started.size("VmSize") < 1.1 * addresses, "the old pool to be unmapped")
    assert server.log.splitlines()[1:] == [CHANGED]


def test_an_idle_server_changes_over_and_is_as_one_that_started_warm(quick, serve, handler, host):
    def descriptors_of_folders(server):
        return [fd.readlink() for fd in (host.proc(server.task.pid) / "fd").iterdir() if fd.is_dir()]

    spec = {"process": {"cwd": "/bin", "user": {"uid": 1000, "gid": 1000}}}
    started = quick(handler, spec=spec)
    started.change_over()
    started.wait_for_release()
    assert started.server.text("/") == "hello"
    assert (host.proc(started.server.task.pid) / "cwd").readlink().name == "bin"

    warm = serve(started.server.task.rootfs / "app.wasm", spec=spec)
    assert warm.text("/") == "hello"
    assert "compiling" not in warm.task.log.so_far()
    assert CHANGED not in warm.log
    assert len(descriptors_of_folders(started.server)) == len(descriptors_of_folders(warm))


def test_a_request_under_way_finishes_on_the_old_code(quick):
    started = quick(components.rust("handler"))
    server = started.server
    echo = server.send_raw(b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nConnection: close\r\n\r\n<")
    with echo, echo.makefile("rb") as stream:
        assert b"200" in stream.readline()
        started.change_over()
        assert server.text("/") == "hello"
        assert len(started.mapped_code()) == 2
        echo.sendall(b">")
        assert re.search(rb"<.*>\r\n0\r\n\r\n$", stream.read(), re.DOTALL)
    started.wait_for_release()


def test_an_instance_of_the_old_code_is_not_reused(quick, handler):
    started = quick(handler, options={"http_requests_per_instance": 100, "http_max_concurrency": 1})
    server = started.server
    assert [server.text("/count") for _ in range(2)] == ["1", "2"]
    started.change_over()
    started.wait_for_release()
    assert [server.text("/count") for _ in range(2)] == ["1", "2"]


def test_guests_that_spin_yield_their_thread_on_both_codes(quick, handler):
    started = quick(handler, spec={"linux": {"resources": {"cpu": {"quota": 50_000, "period": 100_000}}}})
    server = started.server
    with contextlib.closing(server.send("/spin")):
        server.wait_for_output("spinning")
        assert server.text("/") == "hello"
        started.change_over()
        with contextlib.closing(server.send("/spin")):
            server.wait_for_output("spinning", 2)
            assert server.text("/") == "hello"


def test_quick_code_has_a_deep_stack_and_gives_it_back(quick, handler):
    started = quick(handler, spec=memory_limit(128))
    server = started.server
    assert server.text("/") == "hello"
    before = started.size("RssAnon")
    assert server.text("/recurse?200000") == "200000"
    assert server.get("/recurse?4000000000")[0] == 500
    server.task.stderr.wait_for("call stack exhausted")
    assert server.text("/") == "hello"

    def kept():
        return started.size("RssAnon") - before

    # The heap may keep 4 MiB to spare. The stack had 32.
    wait_for(lambda: kept() < 6 * MIB, lambda: f"the stack to be given back, of which {kept()} bytes are kept")


def test_the_old_pools_pages_make_room_for_the_new_code(quick):
    started = quick(components.rust("handler"), spec=memory_limit(128))
    server = started.server
    # It keeps the old engine, whose free slots are left full of pages.
    with contextlib.closing(server.send("/sleep?1000000")):
        server.wait_for_output("sleeping")
        with under_load(server, "/hold?3", clients=20) as answers:
            started.change_over()
        assert answers.keys() == {(200, "3")}, server.log
        assert server.text("/hold?90") == "90"
        assert len(started.mapped_code()) == 2
    assert server.failures == []


def test_it_serves_on_if_the_optimised_code_never_comes(quick, handler, host):
    started = quick(handler)
    host.kill(started.compiler)
    started.server.task.stderr.wait_for("warning: serving on without optimised code")
    assert started.server.text("/") == "hello"
    assert started.mapped_code() == {started.quick_code}


def test_it_serves_on_if_there_is_no_room_for_a_second_pool(quick):
    room_for_one = {"type": "RLIMIT_AS", "soft": 6 << 40, "hard": 6 << 40}
    started = quick(components.rust("handler"), spec={"process": {"rlimits": [room_for_one]}})
    started.server.task.host.kill(started.compiler, signal.SIGCONT)
    started.server.task.stderr.wait_for("warning: serving on without optimised code: start Wasmtime")
    assert started.server.text("/") == "hello"


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", ["flask", "hono", "rust"])
def test_a_real_service_changes_over_in_a_small_pod(quick, name, monkeypatch):
    monkeypatch.setattr("support.ttrpc.PATIENCE", 900)
    started = quick(components.service(name), spec=memory_limit(128))
    server = started.server
    with under_load(server, "/sleep?ms=200", clients=16) as answers:
        assert server.text("/allocate?mib=30") == "allocated 30"
        server.task.host.kill(started.compiler, signal.SIGCONT)
        wait_for(lambda: CHANGED in server.log, lambda: server.log, 900)
        started.wait_for_release()
        assert server.text("/allocate?mib=30") == "allocated 30"
    assert answers.keys() == {(200, "slept 200")}, server.log
    assert server.failures == []
