"""A preview 1 module's timers run on the guest's own thread."""

import pytest

from support.guests import wat

pytestmark = pytest.mark.engines("wasmtime")

# Polls two monotonic clocks, 20 ms and over a minute away, and exits with the userdata of the one that fired.
TWO_TIMERS = """(module
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func $clock (param $at i32) (param $userdata i64) (param $nanoseconds i64)
    (i64.store (local.get $at) (local.get $userdata))
    (i32.store offset=16 (local.get $at) (i32.const 1))
    (i64.store offset=24 (local.get $at) (local.get $nanoseconds)))
  (func (export "_start")
    (call $clock (i32.const 0) (i64.const 6) (i64.const 100_000_000_000))
    (call $clock (i32.const 48) (i64.const 7) (i64.const 20_000_000))
    (drop (call $poll (i32.const 0) (i32.const 128) (i32.const 2) (i32.const 256)))
    (call $exit (i32.load (i32.const 128)))))"""


def test_timers_need_no_second_thread(tasks):
    one_thread = {"linux": {"resources": {"pids": {"limit": 1}}}}
    done = tasks.run("/app.wasm", files={"/app.wasm": wat(TWO_TIMERS)}, spec=one_thread)
    assert (done.returncode, done.stderr) == (7, "")
