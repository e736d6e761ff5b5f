"""The shim's command line, and the states and events of the Task API."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import kernel
from support.deps import runtime_name, shim_path
from support.leaks import descriptors
from support.marks import both_kinds, one_engine
from support.protocols import (
    ALREADY_EXISTS,
    FAILED_PRECONDITION,
    NOT_FOUND,
    UNIMPLEMENTED,
    RpcError,
    Service,
    message,
    unpack,
)
from support.tasks import CREATED, NATIVE, PAUSED, PROBE, RUNNING, STOPPED, status_of
from support.wait import wait_for


def test_the_shim_prints_its_version(host, engine):
    output = host.run(shim_path(engine), "-v").stdout
    assert engine in output and "Version" in output


@pytest.mark.engines("wasmtime")
def test_the_shim_loads_only_the_c_library(host, engine):
    linked = host.run("ldd", shim_path(engine), check=False).stdout  # It fails for a static program.
    assert set(re.findall(r"(\S+) =>", linked)) <= {"libc.so.6", "libm.so.6"}


def test_the_shim_describes_itself(host, engine):
    output = host.run(shim_path(engine), "-info", text=False).stdout
    info = message("containerd.types.RuntimeInfo").FromString(output)
    assert info.name == runtime_name(engine)
    assert info.version.version
    assert b'"idmap"' in info.features.value


@one_engine
def test_start_prints_only_an_address_that_only_root_can_use(tasks, host):
    task = tasks.bundle(PROBE)
    task.launch()
    assert task.address.startswith("unix:///") and not task.address.endswith("\n")
    assert (task.bundle / "address").read_text() == task.address
    assert host.path(task.address.removeprefix("unix://")).stat().st_mode & 0o077 == 0


@one_engine
@both_kinds
def test_a_task_goes_through_its_states_and_events(tasks, host, program):
    task = tasks.create(program, "line", "exit", "9")
    pid = task.pid
    assert kernel.status(host.proc(pid))["NSpid"] == f"{pid} 1"
    assert task.api.Connect(id=task.id).task_pid == pid
    state = task.state()
    assert (state.id, state.bundle, state.pid, state.status) == (task.id, str(task.bundle), pid, CREATED)
    assert state.stdout == str(task.stdout.path)

    task.start()
    assert (task.pid, task.state().status) == (pid, RUNNING)
    assert [each.pid for each in task.api.Pids(id=task.id).processes] == [pid]

    task.stdin.write("\n")
    assert task.wait() == task.wait() == 9
    state = task.state()
    assert (state.status, state.exit_status) == (STOPPED, 9)
    deleted = task.delete()
    assert (deleted.pid, deleted.exit_status, deleted.exited_at) == (pid, 9, state.exited_at)

    assert tasks.events.topics(task.id) == ["create", "start", "exit", "delete"]
    events = dict(tasks.events.of(task.id))
    assert {event.pid for event in events.values()} == {pid}
    assert (events["exit"].id, events["exit"].exit_status, events["exit"].exited_at) == (task.id, 9, state.exited_at)


@one_engine
def test_the_exit_of_a_brief_task_follows_its_start(tasks):
    for _ in range(10):
        task = tasks.start(PROBE, pod="brief")
        task.finish()
        assert tasks.events.topics(task.id) == ["create", "start", "exit", "delete"]


@one_engine
@both_kinds
def test_calls_in_the_wrong_state_get_containerds_codes(tasks, program):
    task = tasks.idle(program)
    assert status_of(task.api.State, id="absent") == NOT_FOUND
    assert status_of(task.api.State, id=task.id, exec_id="absent") == NOT_FOUND
    assert status_of(task.create) == ALREADY_EXISTS
    assert status_of(task.start) == FAILED_PRECONDITION
    assert status_of(task.delete) == FAILED_PRECONDITION
    assert task.state().status == RUNNING
    task.kill()
    assert task.wait() == 137
    assert status_of(task.kill) == NOT_FOUND
    task.delete()
    assert status_of(task.delete) == NOT_FOUND


@one_engine
@both_kinds
def test_a_created_task_is_killed_without_running(tasks, program):
    task = tasks.create(program)
    task.kill()
    done = task.finish()
    assert (done.returncode, done.stdout) == (137, "")


@one_engine
@both_kinds
def test_a_created_task_is_deleted_without_running(tasks, program):
    task = tasks.create(program)
    task.delete()
    assert task.stdout.all() == ""


@one_engine
def test_waits_do_not_block_the_connection(tasks):
    task = tasks.create(PROBE, "exit", "4")
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(task.api.Wait, id=task.id) for _ in range(3)]
        assert task.state().status == CREATED
        task.start()
        assert [each.result().exit_status for each in waits] == [4, 4, 4]


@one_engine
def test_both_names_of_the_task_service_answer(tasks):
    task = tasks.create(PROBE)
    assert Service("containerd.task.v3.Task", task.client.call).State(id=task.id).pid == task.pid
    assert status_of(task.client.call, "containerd.task.v2.Task", "Juggle", b"") == UNIMPLEMENTED


@one_engine
def test_checkpoint_is_unimplemented_and_says_why(tasks):
    task = tasks.idle()
    with pytest.raises(RpcError, match="(?i)checkpoint") as refusal:
        task.api.Checkpoint(id=task.id, path="/run/checkpoint")
    assert refusal.value.code == UNIMPLEMENTED


@pytest.mark.kernel
@both_kinds
def test_a_sleeping_guest_survives_a_pause(tasks, program):
    task = tasks.start(program, "echo", "asleep", "sleep", "300", "echo", "awake", "line")
    task.stdout.wait_for("asleep")
    task.api.Pause(id=task.id)
    assert task.state().status == PAUSED
    task.api.Resume(id=task.id)
    assert task.state().status == RUNNING
    task.stdin.write("\n")
    done = task.finish()
    assert (done.returncode, done.stdout) == (0, "asleep\nawake\n\n")
    assert tasks.events.topics(task.id) == ["create", "start", "paused", "resumed", "exit", "delete"]


@one_engine
@pytest.mark.kernel
@both_kinds
def test_a_paused_task_is_frozen_and_can_be_killed(tasks, host, program):
    task = tasks.idle(program)
    task.api.Pause(id=task.id)
    assert kernel.cgroup_value(host, task.pid, "freezer.state", "cgroup.freeze") in ("FROZEN", "1")
    task.kill(signal.SIGKILL, all=True)
    assert task.wait() == 137


@one_engine
def test_a_pod_has_one_shim_which_ends_with_its_last_task(tasks, host):
    first, second, other = (tasks.idle(pod=pod) for pod in ("a", "a", "b"))
    shim = first.shim_pid
    assert shim == second.shim_pid != other.shim_pid
    first.close()
    assert second.state().status == RUNNING
    second.close()
    wait_for(lambda: shim not in host.processes(), "the shim to exit")


@one_engine
def test_an_idle_shim_has_one_thread(tasks, host):
    threads = host.proc(tasks.idle().shim_pid) / "task"
    wait_for(lambda: len(list(threads.iterdir())) == 1, "the shim's workers to end")


@one_engine
def test_pids_tells_an_exec_from_the_container(tasks):
    task = tasks.idle()
    extra = task.exec(PROBE, "idle")
    listed = {each.pid: each.info for each in task.api.Pids(id=task.id).processes}
    assert listed.keys() == {task.pid, extra.pid}
    assert unpack(listed[extra.pid]).exec_id == extra.ids["exec_id"]


@one_engine
def test_a_pods_shim_keeps_no_descriptor_of_a_deleted_task(tasks, host):
    keeper = tasks.idle(pod="long")

    def churn():
        for program in PROBE, NATIVE:
            for terminal in False, True:
                task = tasks.idle(program, pod="long", spec={"process": {"terminal": terminal}})
                task.exec(program).finish()
                task.close()
        failed = tasks.bundle("/absent.wasm", pod="long")
        assert status_of(failed.create) != 0
        failed.close()

    def held():
        return [target for target in descriptors(host, keeper.shim_pid) if not target.startswith("anon_inode:[event")]

    wait_for(lambda: len(tasks.events.of(keeper.id)) == 2, "the shim's connection for events")
    before = held()
    churn()
    # The shim may keep one connection to containerd.
    wait_for(lambda: len(held()) <= len(before) + 1, lambda: f"{held()} to shrink to {before}")


@one_engine
@both_kinds
@pytest.mark.parametrize("path", [{}, {"cgroupsPath": "relative"}], ids=["none", "relative"])
def test_a_task_without_an_absolute_cgroup_path_still_gets_its_limits(tasks, host, program, path):
    task = tasks.bundle(program, "idle")
    del task.spec["linux"]["cgroupsPath"]
    task.spec["linux"] |= path | {"resources": {"memory": {"limit": 64 << 20}}}
    task.create()
    assert kernel.memory_limit(host, task.pid) == 64 << 20
    assert task.stats().pids.current >= 1
