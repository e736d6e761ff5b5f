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


@pytest.mark.kernel
@pytest.mark.parametrize("stage", STAGES[:3])
@pytest.mark.parametrize("in_user_namespace", [False, True], ids=["plain", "userns"])
def test_a_hook_can_bind_over_a_file_of_proc_or_sys_which_the_guest_still_lacks(tasks, host, stage, in_user_namespace):
    """As NVIDIA's CDI hook disable-device-node-modification does, with a file on a tmpfs of its own."""
    task = tasks.bundle(PROBE, "idle", files={"scratch/keep": ""})
    script = (
        f"cd {task.rootfs} && mount -n -t tmpfs tmpfs scratch && echo changed >scratch/params && "
        "for path in proc/version sys/kernel/notes; do "
        "mount -n --bind scratch/params $path && grep changed $path || exit; done"
    )
    enter = "" if stage == "createContainer" else "nsenter -m -t $(sed 's/.*\"pid\": *\\([0-9]*\\).*/\\1/')"
    task.spec["hooks"] = {stage: [hook(f"{enter} sh -c '{script}'", env=[f"PATH={host.env['PATH']}"])]}
    if in_user_namespace:
        ids = [{"containerID": 0, "hostID": 0, "size": 65536}]
        task.spec["linux"] |= {"uidMappings": ids, "gidMappings": ids}
        task.spec["linux"]["namespaces"].append({"type": "user"})
    task.create()
    task.start()
    task.stdout.wait_for("ready")
    mounts = kernel.mounts(host.proc(task.pid))
    assert "/scratch" in mounts and not [path for path in mounts if path.startswith(("/proc", "/sys"))]
    done = task.exec(PROBE, "ls", "/proc", "ls", "/sys").finish()
    assert (done.returncode, done.stdout) == (0, "")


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
