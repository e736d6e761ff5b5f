"""The corrections that the Wasmer shim makes to Wasmer's WASI."""

import os

import pytest

from support.deps import ROOT
from support.guests import guest, wat
from support.specs import bind
from support.tasks import PROBE

pytestmark = [pytest.mark.slow, pytest.mark.engines("wasmer")]


def test_descriptor_3_is_the_real_root(tasks):
    module = wat("""(module
      (import "wasi_snapshot_preview1" "path_create_directory" (func $mkdir (param i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
      (memory (export "memory") 1) (data (i32.const 0) "made")
      (func (export "_start") (call $exit (call $mkdir (i32.const 3) (i32.const 0) (i32.const 4)))))""")
    task = tasks.start("/app.wasm", files={"app.wasm": module})
    assert task.finish().returncode == 0
    assert (task.rootfs / "made").is_dir()


def test_a_read_only_volume_can_be_read(tasks, host):
    volume = host.new_dir()
    (volume / "note").write_text("kept\n")
    done = tasks.run(PROBE, "cat", "/data/note", spec={"mounts": [bind(volume, "/data", "ro")]})
    assert (done.returncode, done.stdout) == (0, "kept\n")


def test_a_read_only_preopen_stays_unchanged(tasks):
    files = {
        "app.wasm": guest(ROOT / "tests/e2e/plugins/sources/read_only.c"),
        "data/sub/file": "kept",
        "scratch/a": "",
    }
    task = tasks.start("/app.wasm", files=files, options={"preopens": ["/data:ro", "/scratch"]})
    assert task.finish().stdout.startswith("kept\n")
    assert {path.name: path.read_text() for path in (task.rootfs / "data/sub").iterdir()} == {"file": "kept"}


def test_a_read_only_preopen_that_cannot_be_protected_is_refused(tasks):
    done = tasks.run(PROBE, options={"preopens": ["/:ro", "/bin"]})
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot keep it read-only" in done.stderr


def test_a_write_just_before_the_exit_reaches_the_file(tasks):
    one_cpu = {"linux": {"resources": {"cpu": {"cpus": str(min(os.sched_getaffinity(0)))}}}}
    for _ in range(30):
        task = tasks.start(PROBE, "write", "/note", "last words", spec=one_cpu)
        assert task.finish().returncode == 0
        assert (task.rootfs / "note").read_text() == "last words"
