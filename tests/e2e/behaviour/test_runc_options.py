"""The options of runc's shim, which containerd's clients send to any shim."""

import contextlib
import json

import pytest

from support import kernel
from support.deps import need
from support.marks import one_engine
from support.protocols import pack
from support.tasks import NATIVE, PROBE, Tasks

pytestmark = one_engine


def with_options(task, **fields):
    task.options = pack("containerd.runc.v1.Options", **fields)
    return task


def test_root_holds_the_state_of_a_native_container(tasks, host):
    root = host.new_dir()
    task = with_options(tasks.bundle(NATIVE, "idle"), root=str(root))
    task.create()
    state = host.run("runc", "--root", root / "default", "state", task.id).stdout
    assert json.loads(state)["pid"] == task.pid == int((task.bundle / "init.pid").read_text())
    task.delete()
    assert list((root / "default").iterdir()) == []


def test_switches_reach_the_runtime(tasks, host):
    spy = host.new_dir() / "spy"
    spy.write_text(f'#!/bin/sh\necho "$@" >>{spy}.calls\nexec {need("oci-runtimes")}/bin/runc "$@"\n')
    spy.chmod(0o755)
    with_options(tasks.bundle(NATIVE), binary_name=str(spy), no_pivot_root=True, no_new_keyring=True).create()
    assert {"create", "--no-pivot", "--no-new-keyring"} <= set(spy.with_suffix(".calls").read_text().split())


def test_shim_cgroup_holds_the_shim_and_not_its_guest(new_containerd, engine):
    containerd = new_containerd()
    containerd.start()
    host = containerd.host
    folder = host.path("/sys/fs/cgroup/shims" if kernel.is_cgroup2(host) else "/sys/fs/cgroup/memory/shims")
    folder.mkdir()
    with contextlib.closing(Tasks(containerd, engine)) as tasks:
        task = with_options(tasks.bundle(PROBE), shim_cgroup="/shims")
        task.create()
        assert kernel.cgroup(host, task.shim_pid, "memory") == folder
        assert not kernel.cgroup(host, task.pid, "memory").is_relative_to(folder)


def test_a_shim_cgroup_that_is_missing_is_named(tasks):
    with pytest.raises(RuntimeError, match='ShimCgroup: there is no cgroup "/absent"'):
        with_options(tasks.bundle(PROBE), shim_cgroup="/absent").launch()
