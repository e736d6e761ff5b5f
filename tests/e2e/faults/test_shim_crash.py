"""The shim is killed, and its `delete` command cleans up."""

import pytest

from support import kernel
from support.guests import guest
from support.images import wasm_image
from support.marks import both_kinds, one_engine
from support.protocols import message
from support.tasks import PROBE, RUNNING
from support.wait import wait_for

pytestmark = one_engine


def kill_shim(task, host, shim):
    host.kill(shim)
    wait_for(lambda: shim not in host.processes(), "the shim to die")
    return message("containerd.task.v2.DeleteResponse").FromString(task.run_shim("delete"))


@pytest.mark.kernel
@both_kinds
@pytest.mark.parametrize("stage", ["created", "running", "paused"])
def test_delete_ends_the_task_and_spares_other_pods(tasks, host, program, stage):
    bystander = tasks.idle()
    task = tasks.bundle(program, "idle")
    lower = host.new_dir()
    task.rootfs.rename(lower / "root")
    task.rootfs.mkdir()
    task.create(rootfs=[{"type": "bind", "source": str(lower / "root"), "options": ["rbind", "rw"]}])
    pids = {task.pid}
    if stage != "created":
        task.start()
        pids.add(task.exec(program, "idle").pid)
    if stage == "paused":
        task.api.Pause(id=task.id)

    assert kill_shim(task, host, task.shim_pid).exit_status == 137
    wait_for(lambda: not pids & host.processes().keys(), "the task's processes to go")
    assert str(task.rootfs) not in kernel.mounts(host.proc(1))
    assert bystander.state().status == RUNNING


def test_delete_spares_a_living_shim_and_its_other_tasks(tasks):
    keeper, finished = tasks.idle(pod="p"), tasks.start(PROBE, pod="p")
    finished.finish()
    for _ in range(2):
        finished.run_shim("delete")
    keeper.client.close()
    keeper.connect()
    assert keeper.state().status == RUNNING


def test_a_new_shim_replaces_a_dead_ones_socket(tasks, host):
    first = tasks.create(PROBE, pod="p")
    shim = first.shim_pid
    host.kill(shim)
    wait_for(lambda: shim not in host.processes(), "the shim to die")
    assert tasks.run(PROBE, pod="p").stdout == "hello\n"


@pytest.mark.both_containerds
def test_containerd_cleans_up_after_a_killed_shim(ctr, containerd, host):
    running = ctr.start(wasm_image(guest("probe.c")), "probe", "idle")
    running.wait_for_output("ready")
    pid, seen = running.pid, len(containerd.log())
    host.kill(int(kernel.status(host.proc(pid))["PPid"]))
    assert running.wait() != 0
    wait_for(lambda: pid not in host.processes(), "the guest to be killed")
    assert "failed to clean up" not in containerd.log()[seen:]
