"""What Wasmtime gives any guest: a deep stack, randomness, and traps that can be read."""

import re
import struct

import pytest
from serving import MIB, memory_limit, start_component

from support import components
from support.components import rust
from support.guests import guest, unique

pytestmark = pytest.mark.engines("wasmtime")

DEEP = "100000"


def resident(host, task, kind="VmRSS"):
    return int(re.search(rf"{kind}:\s*(\d+)", (host.proc(task.pid) / "status").read_text())[1]) << 10


def test_a_command_has_a_deep_stack_whose_size_is_no_part_of_its_code(tasks, host):
    deep = start_component(tasks, rust("command"), "recurse", DEEP).finish()
    assert (deep.returncode, deep.stdout) == (0, f"{DEEP}\n"), deep.stderr
    entries = set(host.path("/var/cache/wherry/entries").iterdir())

    shallow = start_component(tasks, rust("command"), "recurse", DEEP, options={"stack_size": "256KiB"}).finish()
    assert shallow.returncode == 134
    assert "call stack exhausted" in shallow.stderr
    assert set(host.path("/var/cache/wherry/entries").iterdir()) == entries


def test_a_handler_has_a_deep_stack_and_gives_it_back(serve, handler, host):
    # An instance that is kept for reuse keeps its stack, so the trap must be in the same one.
    server = serve(handler, spec=memory_limit(128), options={"http_max_concurrency": 1})
    assert server.text("/") == "hello"
    before = resident(host, server.task, "RssAnon")
    assert server.text(f"/recurse?{DEEP}") == DEEP
    assert server.get("/recurse?4000000000")[0] == 500
    server.task.stderr.wait_for("call stack exhausted")
    assert server.text("/") == "hello"
    assert resident(host, server.task, "RssAnon") - before < 2 * MIB


def test_every_instance_has_its_own_random_numbers(serve, handler):
    servers = [serve(handler, options={"http_requests_per_instance": 1}) for _ in range(2)]
    assert len({server.text("/random") for server in servers for _ in range(10)}) == 20


@pytest.mark.parametrize("kind", ["module", "component"])
def test_a_trap_of_a_debug_build_shows_its_line(tasks, kind):
    done = tasks.run("/app.wasm#crash", files={"/app.wasm": components.crashing(as_component=kind == "component")})
    assert done.returncode == 134
    assert re.search(r"at .*<stdin>:2:\d+", done.stderr), done.stderr
    assert "WASMTIME_BACKTRACE_DETAILS" not in done.stderr


def test_dwarf_is_not_read_before_a_trap(tasks, host):
    section = b"\x0a.debug_str" + b"x" * 16 * MIB
    size = bytes((len(section) >> shift) & 0x7F | (0x80 if shift < 21 else 0) for shift in range(0, 28, 7))
    plain = tasks.idle()
    debug = tasks.idle("/debug.wasm", files={"/debug.wasm": guest("probe.c").read_bytes() + b"\0" + size + section})
    assert max(entry.stat().st_size for entry in host.path("/var/cache/wherry/entries").iterdir()) > 16 * MIB
    assert resident(host, debug) - resident(host, plain) < 8 * MIB


def test_a_damaged_trailer_is_compiled_again(tasks, host, request):
    folder = host.path("/var/cache/wherry/entries")
    earlier = set(folder.glob("*"))
    files = {"/app.wasm": unique(rust("command"), request.node.name)}
    assert tasks.run("/app.wasm", "count", files=files).stdout == "1\n"
    (entry,) = set(folder.glob("*")) - earlier

    good = entry.read_bytes()
    at = good.rindex(struct.pack("<4Q", 1, 0, 0, 1))  # A component, no handler, not concurrent, with one memory.
    entry.write_bytes(good[:at] + b"\xff" * 8 + good[at + 8 :])
    assert tasks.run("/app.wasm", "count", files=files).stdout == "1\n"
    assert entry.read_bytes()[at : at + 8] == good[at : at + 8]


def test_a_module_holds_no_pagemap(tasks, serve, host):
    def holds_pagemap(task):
        return any(fd.readlink().name == "pagemap" for fd in (host.proc(task.pid) / "fd").iterdir())

    assert holds_pagemap(serve().task)
    assert not holds_pagemap(tasks.idle())


def test_a_command_of_wasi_0_3_exits_with_its_code(tasks):
    done = start_component(tasks, rust("command3"), "exit").finish()
    assert (done.returncode, done.stdout, done.stderr) == (7, "exit", "")
