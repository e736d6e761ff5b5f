"""How a guest ends, as the user of ctr sees it. The fixtures check that nothing is left afterwards."""

import signal

import pytest

from support.guests import guest, wat
from support.images import rootfs_image, wasm_image
from support.marks import one_engine
from support.tasks import PROBE


@pytest.mark.parametrize("code", [0, 1, 42, 125, 200, 255])
def test_the_guests_exit_code_is_the_tasks(tasks, code):
    done = tasks.run(PROBE, "exit", str(code))
    assert (done.returncode, done.stderr) == (code, "")


@pytest.mark.both_containerds
def test_ctr_gets_both_streams_and_the_exit_code(ctr):
    done = ctr.run(wasm_image(guest("probe.c")), "probe", "echo", "out", "warn", "err", "exit", "3")
    assert (done.returncode, done.stdout, done.stderr) == (3, "out\n", "err\n")


def test_a_trap_exits_134_with_its_message(ctr):
    done = ctr.run(wasm_image(guest("probe.c")), "probe", "echo", "before", "trap")
    assert (done.returncode, done.stdout) == (134, "before\n")
    assert "unreachable" in done.stderr


@pytest.mark.engines("wasmtime")
def test_a_trap_shows_the_wasm_backtrace(tasks):
    module = wat('(module (func $inner unreachable) (func $outer (export "_start") (call $inner)))')
    stderr = tasks.run("/app.wasm", files={"app.wasm": module}).stderr
    assert stderr.index("backtrace") < stderr.index("inner") < stderr.index("outer")


@pytest.mark.parametrize(
    "body",
    ["(drop (i32.load (i32.const 70000)))", "(drop (i32.div_u (i32.const 1) (i32.load (i32.const 0))))"],
    ids=["out-of-bounds", "division"],
)
def test_a_hardware_fault_is_a_trap(tasks, body):
    stored = body.replace("(drop ", "(i32.store (i32.const 8) ")
    module = wat(f'(module (memory (export "memory") 1) (func (export "_start") {stored}))')
    done = tasks.run("/app.wasm", files={"app.wasm": module}, options={"wait_for_compile": True})
    assert done.returncode == 134
    assert done.stderr


@pytest.mark.engines("wasmtime")
def test_endless_recursion_is_a_trap(tasks):
    done = tasks.run("/app.wasm", files={"app.wasm": wat('(module (func $again (export "_start") (call $again)))')})
    assert done.returncode == 134 and "stack" in done.stderr


@pytest.mark.both_containerds
@pytest.mark.parametrize("activity", ["spin", "idle"])
def test_sigterm_stops_a_guest_with_143(ctr, activity):
    running = ctr.start(wasm_image(guest("probe.c")), "probe", activity)
    running.wait_for_output("ready")
    running.kill("TERM")
    assert running.wait() == 143


def test_sigterm_straight_after_start_is_not_lost(tasks):
    for _ in range(5):
        task = tasks.start(PROBE, "spin")
        task.kill(signal.SIGTERM)
        assert task.finish().returncode == 143


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL], ids=lambda n: n.name)
def test_other_signals_end_a_guest_with_128_plus_their_number(tasks, number):
    task = tasks.idle()
    task.kill(number)
    assert task.wait() == 128 + number


def test_signals_that_a_process_ignores_leave_a_guest_running(tasks):
    task = tasks.start(PROBE, "echo", "ready", "line")
    task.stdout.wait_for("ready")
    for number in signal.SIGWINCH, signal.SIGCHLD, signal.SIGURG, signal.SIGCONT:
        task.kill(number)
    task.stdin.write("still here\n")
    assert task.finish().stdout == "ready\nstill here\n"


@pytest.mark.both_containerds
@one_engine
def test_a_missing_file_is_named(ctr):
    done = ctr.run(rootfs_image({"other": ""}), "/app/absent.wasm")
    assert done.returncode != 0
    assert "/app/absent.wasm" in done.stderr


@pytest.mark.parametrize("content", [b"\0asm\1\0\0\0\1\xff\xff", b"plain text", b""], ids=["cut", "text", "empty"])
def test_an_invalid_module_is_named(ctr, content):
    done = ctr.run(rootfs_image({"broken.wasm": content}), "/broken.wasm")
    assert done.returncode not in (0, 134, 137)
    assert "broken.wasm" in done.stderr


def test_a_missing_import_is_named(ctr):
    done = ctr.run(wasm_image(wat('(module (import "somewhere" "something" (func)) (func (export "_start")))')))
    assert done.returncode == 1
    assert "somewhere" in done.stderr and "something" in done.stderr


def test_a_missing_export_is_named(ctr):
    done = ctr.run(wasm_image(guest("probe.c")), "#absent")
    assert done.returncode == 1
    assert "absent" in done.stderr
