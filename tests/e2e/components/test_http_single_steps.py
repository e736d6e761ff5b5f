"""No single instruction or host call takes the server over its memory limit."""

import contextlib
import subprocess
import sys

import pytest
from serving import MIB, memory_limit

from support.components import rust
from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")

# With PTRACE_SEIZE and PTRACE_INTERRUPT, until its input ends.
STOP_THREAD = """
import ctypes, sys
for request in 0x4206, 0x4207:
    ctypes.CDLL(None).ptrace(request, int(sys.argv[1]), None, None)
sys.stdin.read()
"""


@pytest.fixture
def roomy(serve):
    return serve(rust("roomy"), spec=memory_limit(128))


@pytest.mark.parametrize(
    ("step", "status"),
    [("fill?0,", 503), ("copy?0,1,", 503), ("copy?1,0,", 503), ("write?", 500), ("random?", 500)],
)
def test_a_step_that_cannot_fit_fails_its_request_alone(roomy, step, status):
    size = 60 if step == "random?" else 300
    assert roomy.get(f"/{step}{size * MIB}")[0] == status
    assert roomy.get(f"/{step}{3 * MIB}")[0] == 200


def test_a_guest_is_stopped_even_if_the_ticker_gets_no_cpu(roomy, host):
    assert roomy.get("/fill?0,1")[0] == 200
    threads = (host.proc(roomy.task.pid) / "task").iterdir()
    (ticker,) = (each for each in threads if (each / "comm").read_text() == "epoch\n")
    # It may hold a lock until it has seen that the server is idle.
    wait_for(lambda: "futex" in (ticker / "wchan").read_text(), "the ticker to rest")
    tracer = host.popen(sys.executable, "-c", STOP_THREAD, ticker.name, stdin=subprocess.PIPE)
    with tracer:
        wait_for(lambda: "tracing stop" in (ticker / "status").read_text(), "the ticker to stop")
        assert roomy.get(f"/fill?0,{300 * MIB}")[0] == 503


def test_a_host_call_may_copy_what_there_is_room_for(serve):
    server = serve(rust("roomy"), spec=memory_limit(64))
    assert server.get(f"/write?{100 * MIB}")[0] == 500
    assert server.text(f"/write?{30 * MIB}") == str(30 * MIB)


@pytest.mark.parametrize(("to", "start"), [(0, 7), (7, 0), (300_000, 5), (5, 300_000), (9, 9)])
def test_a_long_copy_or_fill_gives_the_same_bytes(roomy, to, start):
    whole = 2 * MIB
    for size in 0, 256 << 10, (256 << 10) + 1, 512 << 10, 1_234_567:
        expected = bytearray((bytes(range(251)) * (whole // 251 + 1))[:whole])
        expected[to : to + size] = expected[start : start + size]
        filled = size // 2 + 1
        expected[1 : 1 + filled] = b"\xff" * filled
        with contextlib.closing(roomy.send(f"/edit?{whole},{to},{start},{size},{filled}")) as connection:
            assert connection.getresponse().read() == expected


@pytest.mark.parametrize("step", ["fill?0,", "copy?0,1,", "copy?1,0,", f"copy?0,{200 * MIB},"])
@pytest.mark.parametrize("size", [500 * MIB, 4096 * MIB - 1])
def test_one_that_is_out_of_bounds_traps_before_it_writes(roomy, step, size):
    assert roomy.get(f"/{step}{size}")[0] == 500
    roomy.task.stderr.wait_for("out of bounds memory access")
