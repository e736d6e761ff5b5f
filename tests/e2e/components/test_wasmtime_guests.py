"""What Wasmtime gives any guest: a deep stack, randomness, and traps that can be read."""

import re

import pytest
from serving import MIB, memory_limit, start_component

from support import components
from support.components import rust

pytestmark = pytest.mark.engines("wasmtime")

DEEP = "100000"


def test_a_command_has_a_deep_stack_whose_size_is_no_part_of_its_code(tasks, host):
    deep = start_component(tasks, rust("command"), "recurse", DEEP).finish()
    assert (deep.returncode, deep.stdout) == (0, f"{DEEP}\n"), deep.stderr
    entries = set(host.path("/var/cache/wherry/entries").iterdir())

    shallow = start_component(tasks, rust("command"), "recurse", DEEP, options={"stack_size": "256KiB"}).finish()
    assert shallow.returncode == 134
    assert "call stack exhausted" in shallow.stderr
    assert set(host.path("/var/cache/wherry/entries").iterdir()) == entries


def test_a_handler_has_a_deep_stack_and_gives_it_back(serve, handler, host):
    server = serve(handler, spec=memory_limit(128))

    def resident():
        return int(re.search(r"RssAnon:\s*(\d+)", (host.proc(server.task.pid) / "status").read_text())[1]) << 10

    assert server.text("/") == "hello"
    before = resident()
    assert server.text(f"/recurse?{DEEP}") == DEEP
    assert server.get("/recurse?4000000000")[0] == 500
    server.task.stderr.wait_for("call stack exhausted")
    assert server.text("/") == "hello"
    assert resident() - before < 2 * MIB


def test_every_instance_has_its_own_random_numbers(serve, handler):
    servers = [serve(handler, options={"http_requests_per_instance": 1}) for _ in range(2)]
    assert len({server.text("/random") for server in servers for _ in range(10)}) == 20


@pytest.mark.parametrize("kind", ["module", "component"])
def test_a_trap_of_a_debug_build_shows_its_line(tasks, kind):
    done = tasks.run("/app.wasm#crash", files={"/app.wasm": components.crashing(as_component=kind == "component")})
    assert done.returncode == 134
    assert re.search(r"at .*<stdin>:2:\d+", done.stderr), done.stderr
    assert "WASMTIME_BACKTRACE_DETAILS" not in done.stderr


def test_a_command_of_wasi_0_3_exits_with_its_code(tasks):
    done = start_component(tasks, rust("command3"), "exit").finish()
    assert (done.returncode, done.stdout, done.stderr) == (7, "exit", "")
