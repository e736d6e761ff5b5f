"""OCI hooks around a Wasm container."""

import json

import pytest

from support import kernel
from support.marks import one_engine
from support.protocols import RpcError
from support.specs import bind
from support.tasks import PROBE, SHELL

pytestmark = one_engine
STAGES = ["prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"]


def hook(script, **fields):
    return {"path": "/bin/sh", "args": ["sh", "-c", script], **fields}


@pytest.mark.kernel
def test_every_hook_runs_in_order_with_its_state_in_its_namespace(tasks, host):
    folder = host.new_dir()

    def record(stage, out=folder, tools=""):
        return f'echo "{stage} $WORD $({tools}uname -n) $({tools}cat)" >>{out}/calls'

    hooks = {stage: [hook(record(stage), env=["WORD=given", "PATH=/bin"])] for stage in STAGES}
    inside = record("startContainer", "/out", "/bin/busybox ")
    hooks["startContainer"] = [{"path": SHELL[0], "args": ["sh", "-c", inside], "env": ["WORD=given"]}]
    spec = {"hooks": hooks, "hostname": "inside", "mounts": [bind(folder, "/out")], "annotations": {"a": "b"}}

    def calls():
        return [line.split(" ", 3) for line in (folder / "calls").read_text().splitlines()]

    task = tasks.create(PROBE, "idle", spec=spec)
    assert [call[0] for call in calls()] == STAGES[:3]
    task.start()
    assert [call[0] for call in calls()] == STAGES[:5]
    task.kill()
    task.finish()
    task.close()
    assert [call[:2] for call in calls()] == [[stage, "given"] for stage in STAGES]
    assert [call[0] for call in calls() if call[2] == "inside"] == ["createContainer", "startContainer"]
    states = [json.loads(call[3]) for call in calls()]
    assert [state["status"] for state in states] == ["creating"] * 3 + ["created", "running", "stopped"]
    assert all(
        (state["id"], state["bundle"], state["annotations"]) == (task.id, str(task.bundle), {"a": "b"})
        for state in states
    )
    assert states[1]["pid"] == task.pid


def test_a_hook_can_set_up_the_containers_network(tasks, host):
    script = "nsenter -n -t $(sed 's/.*\"pid\": *\\([0-9]*\\).*/\\1/') ip link add made-by-hook type bridge"
    task = tasks.idle(spec={"hooks": {"createRuntime": [hook(script, env=[f"PATH={host.env['PATH']}"])]}})
    assert "made-by-hook" in (host.proc(task.pid) / "net/dev").read_text()
    assert kernel.namespaces(host.proc(task.pid))["net"] != kernel.namespaces(host.proc(task.shim_pid))["net"]


@pytest.mark.parametrize("stage", STAGES[:3])
def test_a_failing_hook_fails_the_container_with_its_words(tasks, host, stage):
    folder = host.new_dir()
    hooks = {stage: [hook("echo no address left >&2; exit 1")], "poststop": [hook(f"echo >{folder}/stopped")]}
    task = tasks.bundle(PROBE, spec={"hooks": hooks})
    with pytest.raises(RpcError, match="no address left"):
        task.create()
    task.close()
    assert (folder / "stopped").exists()


def test_a_failing_start_hook_keeps_the_guest_from_running(tasks):
    task = tasks.create(PROBE, spec={"hooks": {"startContainer": [{"path": SHELL[0], "args": ["false"]}]}})
    with pytest.raises(RpcError, match="startContainer"):
        task.start()
    assert task.stdout.all() == ""


def test_a_hook_is_ended_at_its_time_out(tasks):
    with pytest.raises(RpcError, match="(?i)time"):
        tasks.create(PROBE, spec={"hooks": {"createRuntime": [hook("exec /bin/sleep 1000", timeout=1)]}})


def test_a_failing_poststop_hook_does_not_fail_delete(tasks):
    assert tasks.run(PROBE, spec={"hooks": {"poststop": [hook("exit 1")]}}).returncode == 0
