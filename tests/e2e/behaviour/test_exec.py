"""Exec: another instance in a Wasm container, or another program in a native one."""

import signal

import pytest

from support import kernel
from support.guests import exits_with, guest
from support.images import Layer, wasm_image
from support.marks import both_kinds, one_engine
from support.protocols import RpcError
from support.tasks import CREATED, NATIVE, PROBE, RUNNING, SHELL, status_of


@pytest.mark.parametrize("arg0", ["#health", f"{PROBE}#health"])
def test_an_exec_calls_an_export(tasks, arg0):
    task = tasks.idle()
    done = task.exec(arg0).finish()
    assert (done.returncode, done.stdout) == (0, "healthy\n")
    assert task.state().status == RUNNING


def test_an_exec_runs_another_module_of_the_container(tasks):
    task = tasks.idle(files={"bin/other": exits_with(17)})
    assert task.exec("other").finish().returncode == 17


@pytest.mark.both_containerds
def test_ctr_execs_the_containers_own_layer(ctr):
    running = ctr.start(wasm_image(guest("probe.c")), "app.wasm", "idle")
    running.wait_for_output("ready")
    for number, arg0 in enumerate(["#health", "app.wasm#health", "probe.wasm#health"]):
        assert ctr("tasks", "exec", "--exec-id", f"e{number}", running.id, arg0).stdout == "healthy\n"
    refused = ctr("tasks", "exec", "--exec-id", "shell", running.id, "sh", check=False)
    assert refused.returncode != 0 and "kubectl debug" in refused.stderr
    assert "ready" not in refused.stdout and "hello" not in refused.stdout


@one_engine
def test_an_exec_picks_a_layer_by_its_title_even_after_the_image_is_gone(ctr):
    other = Layer(exits_with(17), title="other.wasm")
    image = wasm_image(guest("probe.c"), other, name="wherry.test/removed-while-running:1")
    running = ctr.start(image, "probe.wasm", "idle")
    running.wait_for_output("ready")
    ctr("images", "remove", "--sync", image.name)
    assert ctr("tasks", "exec", "--exec-id", "e", running.id, "other.wasm", check=False).returncode == 17


@one_engine
@pytest.mark.parametrize("arg0", ["sh", NATIVE, "/script"])
def test_native_code_is_refused_with_a_pointer(tasks, arg0):
    task = tasks.idle(files={"script": "#!/bin/busybox sh\n"})
    with pytest.raises(RpcError, match="kubectl debug"):
        task.exec(arg0)
    assert [each.pid for each in task.api.Pids(id=task.id).processes] == [task.pid]


@one_engine
@both_kinds
def test_an_exec_has_its_own_states_streams_and_events(tasks, program):
    task = tasks.idle(program)
    extra = task.add_exec(program, "env", "stdin", "warn", "bye", "exit", "6", env=["ONLY=here", "HOME=/"])
    assert extra.state().status == CREATED
    extra.start()
    assert (extra.state().status, extra.state().pid) == (RUNNING, extra.pid)
    extra.stdin.write("typed\n")
    extra.close_stdin()
    done = extra.finish()
    assert (done.returncode, done.stderr) == (6, "bye\n")
    assert sorted(done.stdout.split()) == ["HOME=/", "ONLY=here", "typed"]
    assert tasks.events.topics(task.id, "exit") == ["create", "start", "exec-added", "exec-started", "exit"]
    assert tasks.events.of(task.id)[-1][1].id == extra.ids["exec_id"]
    assert task.stdout.so_far() == "ready\n"


@one_engine
@both_kinds
def test_an_exec_that_ends_at_once_closes_its_output_and_exits_after_its_start(tasks, program):
    task = tasks.idle(program)
    assert task.exec(program).finish().stdout == "hello\n"
    assert tasks.events.topics(task.id, "exit")[-2:] == ["exec-started", "exit"]


@one_engine
@both_kinds
def test_an_exec_gets_a_terminal(tasks, program):
    extra = tasks.idle(program).exec(program, "tty", terminal=True)
    assert extra.wait() == 0
    assert extra.stdout.all() == "terminal\r\n"


@one_engine
@pytest.mark.kernel
@both_kinds
def test_an_exec_shares_the_containers_namespaces_cgroup_and_files(tasks, host, program):
    task = tasks.idle(program, ["write", "/dev/shm/note", "shared"])
    extra = task.exec(program, "cat", "/dev/shm/note", "idle")
    extra.stdout.wait_for("sharedready")
    assert kernel.namespaces(host.proc(extra.pid)) == kernel.namespaces(host.proc(task.pid))
    assert kernel.cgroup(host, extra.pid, "memory") == kernel.cgroup(host, task.pid, "memory")
    extra.kill(signal.SIGTERM)
    assert extra.wait() == 143
    assert task.state().status == RUNNING


@one_engine
@both_kinds
def test_execs_end_before_their_container(tasks, program):
    task = tasks.idle(program)
    extra = task.exec(program, "idle")
    task.kill()
    assert (task.wait(), extra.wait()) == (137, 137)
    assert status_of(task.exec, program) != 0
    task.delete()
    tasks.events.topics(task.id)
    assert [event.id for topic, event in tasks.events.of(task.id) if topic == "exit"] == [extra.ids["exec_id"], task.id]


@one_engine
def test_a_native_exec_that_cannot_start_is_named_and_can_be_deleted(tasks):
    task = tasks.start(*SHELL, "read line")
    extra = task.add_exec("/absent")
    with pytest.raises(RpcError, match="/absent"):
        extra.start()
    extra.delete()
    assert task.state().status == RUNNING


@one_engine
@both_kinds
def test_an_exec_that_never_started_is_deleted_with_status_0(tasks, program):
    deleted = tasks.idle(program).add_exec(program, "exit", "6").delete()
    assert (deleted.pid, deleted.exit_status) == (0, 0)


@one_engine
@both_kinds
@pytest.mark.parametrize("requested", [True, False])
def test_the_request_decides_whether_an_exec_has_a_terminal(tasks, program, requested):
    extra = tasks.idle(program).exec(program, "tty", terminal=not requested, request={"terminal": requested})
    assert extra.wait() == 0
    assert (extra.stdout.all() == "terminal\r\n") == requested
