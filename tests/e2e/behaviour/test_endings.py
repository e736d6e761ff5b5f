"""How a guest ends, as the user of ctr sees it. The fixtures check that nothing is left afterwards."""

import signal

import pytest

from support.guests import guest, wat
from support.images import rootfs_image, wasm_image
from support.marks import one_engine
from support.tasks import PROBE, SHELL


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


HARMLESS = ["CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "WINCH"]
FATAL = sorted(set(range(1, signal.SIGRTMAX + 1)) - {signal.Signals[f"SIG{name}"] for name in HARMLESS})
FAULTS = [signal.SIGILL, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV]
# Nearly every instruction of its loop may trap, so an engine would take a signal that arrives there for a trap.
BUSY_LOADING = """(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 8) "\\10\\00\\00\\00\\05\\00\\00\\00ready")
  (func (export "_start")
    (drop (call $write (i32.const 1) (i32.const 8) (i32.const 1) (i32.const 32)))
    (loop $again (i32.store (i32.const 0) (i32.load (i32.load (i32.load (i32.const 0))))) (br $again))))"""


def test_every_fatal_signal_ends_the_first_process(tasks):
    pod = tasks.idle(pod="p")
    codes = {}
    for number in FATAL:
        task = tasks.bundle(PROBE, "idle", pod="p")
        task.join(pod)
        task.create()
        task.start()
        task.stdout.wait_for("ready")
        task.kill(number)
        codes[number] = task.finish().returncode
        tasks.forget(task)
    assert codes == {number: 128 + number for number in FATAL}


@pytest.mark.parametrize("number", FAULTS, ids=lambda n: n.name)
@pytest.mark.parametrize("target", ["first", "all", "exec"])
def test_a_fatal_signal_is_not_taken_for_a_trap(tasks, number, target):
    task = tasks.start("/app.wasm", files={"app.wasm": wat(BUSY_LOADING)}, options={"wait_for_compile": True})
    process = task.exec("/app.wasm") if target == "exec" else task
    process.stdout.wait_for("ready")
    process.kill(number, all=target == "all")
    done = process.finish()
    assert (done.returncode, done.stderr) == (128 + number, "")


@one_engine
def test_a_native_program_gets_a_fatal_signal_as_it_was_sent(tasks):
    task = tasks.start(*SHELL, "trap 'exit 7' SEGV; echo ready; while :; do /bin/busybox sleep 0.1; done")
    task.stdout.wait_for("ready")
    task.kill(signal.SIGSEGV)
    assert task.wait() == 7


@one_engine
def test_no_fatal_signal_but_sigterm_and_sigint_ends_the_pause(tasks):
    task = tasks.start("/pause", spec={"annotations": {"io.kubernetes.cri.container-type": "sandbox"}})
    for number in set(FATAL) - {signal.SIGKILL, signal.SIGTERM, signal.SIGINT}:
        task.kill(number)
    task.kill(signal.SIGTERM)
    assert task.wait() == 0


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
