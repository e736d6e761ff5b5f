"""What the library promises about prepare(), load() and helpers. tests/engine/main.cpp explains the commands."""

import os

import pytest

from support import kernel, specs
from support.protocols import RpcError
from support.scripted import COMPILED, user_namespace
from support.tasks import PROBE, RUNNING

pytestmark = pytest.mark.engines("scripted")

UNKNOWN, INVALID_ARGUMENT, UNAVAILABLE, DATA_LOSS = 2, 3, 14, 15
USER = {"user": {"uid": 1000, "gid": 1000}}


@pytest.fixture(params=["plain", "shared-pids", "user-namespace"])
def place(request):
    return request.param


@pytest.fixture(params=["container", "exec"])
def results(request, tasks, host, place):
    """Performs commands in each kind of process that a jail can be, and returns their results."""

    def perform(*commands, process=None, ids=65536):
        spec = {"process": process or {}}
        if place == "shared-pids":
            spec["linux"] = {"namespaces": specs.namespaces(pid=f"/proc/{tasks.idle().pid}/ns/pid")}
        elif place == "user-namespace":
            spec["linux"] = user_namespace(ids)
        is_exec = request.param == "exec"
        task = tasks.bundle(PROBE, *(["idle"] if is_exec else commands), spec=spec, options=COMPILED)
        if place == "user-namespace":
            host.run("chown", "-R", "100000:100000", task.rootfs)
        task.create()
        task.start()
        done = (task.exec(PROBE, *commands) if is_exec else task).finish()
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return perform


def test_load_runs_confined(results):
    prepared, loaded, seen, running = results(
        "prepare:identity", "load:identity", "load:list=/", "run:list=/", process=USER
    )
    assert prepared.startswith("uid=0 ")
    assert loaded.startswith("uid=1000 capabilities=0 ")
    assert seen == running and "probe.wasm" in seen


@pytest.mark.parametrize("needs", ["needs:blob_paths", "needs:relative_blob_paths"])
def test_blob_paths_resolve_in_load_and_leave_nothing_behind(results, needs):
    commands = "load:identity", "load:read-path", "load:write-paths", "run:code", "run:arenas", "run:cwd", "run:list=/"
    identity, by_path, writable, code, arenas, cwd, root = results(needs, *commands, process=USER | {"cwd": "/bin"})
    assert identity.startswith("uid=1000 capabilities=0 ")
    assert code == f"whole({by_path})"
    assert (writable, arenas, cwd) == ("false false", "1", "/bin")
    assert "probe.wasm" in root and "proc" not in root.split()


@pytest.mark.parametrize("needs", ["needs:blob_paths", "needs:relative_blob_paths"])
def test_the_folder_of_blob_paths_leads_nowhere_even_for_root(results, needs):
    writable, seen = results(needs, "load:write-paths", "load:climb")
    assert writable == "false false"
    assert seen.startswith("0 1 ") and all(name.isdigit() for name in seen.split())


def test_a_working_directory_that_only_root_may_enter_fails_no_load(tasks):
    commands = "needs:relative_blob_paths", "run:cwd"
    task = tasks.bundle(PROBE, *commands, spec={"process": USER | {"cwd": "/closed"}}, options=COMPILED)
    (task.rootfs / "closed").mkdir(0o700)
    task.create()
    task.start()
    assert task.finish().stdout == "/\n"


def test_only_confined_threads_and_no_folder_remain(tasks, host):
    task = tasks.start(PROBE, "needs:blob_paths", "prepare:thread", "idle", spec={"process": USER}, options=COMPILED)
    task.stdout.wait_for("ready")
    process = host.proc(task.pid)
    assert [kernel.status(thread)["Uid"].split()[0] for thread in (process / "task").iterdir()] == ["1000"] * 2
    assert not [link for link in (process / "fd").iterdir() if link.is_dir()]


def test_a_pids_limit_of_one_is_named_only_if_a_thread_is_needed(tasks):
    spec = {"linux": {"resources": {"pids": {"limit": 1}}}}
    assert tasks.run(PROBE, "needs:relative_blob_paths", "load:read-path", spec=spec, options=COMPILED).returncode == 0
    for command in "needs:blob_paths", "prepare:confined=identity":
        with pytest.raises(RpcError, match="raise the container's pids limit"):
            tasks.create(PROBE, command, spec=spec, options=COMPILED)


@pytest.mark.parametrize("needs", [[], ["needs:blob_paths"]], ids=["plain", "blob-paths"])
def test_an_error_in_load_fails_create_and_exec(tasks, needs):
    failing = PROBE, *needs, f"load:fail={INVALID_ARGUMENT}"
    with pytest.raises(RpcError, match="failed as told") as failure:
        tasks.create(*failing, options=COMPILED)
    assert failure.value.code == INVALID_ARGUMENT
    with pytest.raises(RpcError, match="failed as told"):
        tasks.idle(options=COMPILED).exec(*failing)


@pytest.mark.parametrize("method", ["prepare", "load"])
def test_data_loss_compiles_afresh_once(tasks, host, method):
    options = COMPILED | {"cache_dir": str(host.new_dir())}
    task = tasks.bundle(PROBE, f"{method}:fail={DATA_LOSS}", options=options)
    with pytest.raises(RpcError, match="failed as told"):
        task.create()
    assert task.shut_down().count('msg="compiled ') == 2


def test_a_guest_that_cannot_be_interpreted_waits_for_its_one_compile(tasks, host):
    options = {"cache_dir": str(host.new_dir())}
    task = tasks.start(PROBE, f"load:without-code=fail={UNAVAILABLE}", options=options)
    assert task.finish().stdout == "has code\n"
    log = task.shut_down()
    assert "waiting for the compile" in log and log.count('msg="compiled ') == 1


@pytest.mark.parametrize("forged", ["pid", "hooks", "success", "nothing"])
def test_code_in_load_cannot_steer_the_shim(tasks, host, forged):
    neighbour = tasks.idle(pod="p", options=COMPILED)
    count = host.new_dir() / "count"
    hooks = {"prestart": [{"path": "/bin/sh", "args": ["sh", "-c", f"echo ran >>{count}"]}]}
    command = f"load:forge={neighbour.pid if forged == 'pid' else forged}"
    with pytest.raises(RpcError, match={"success": "forged", "nothing": "signal 9"}.get(forged, "handshake")):
        tasks.create(PROBE, command, pod="p", spec={"hooks": hooks}, options=COMPILED)
    assert neighbour.state().status == RUNNING
    assert count.read_text() == "ran\n"


def test_a_confined_helper_has_no_privilege_file_or_network(results):
    commands = "identity", "list=/", "cwd", "climb"
    assert results(*(f"prepare:confined={command}" for command in commands)) == [
        "uid=65534 capabilities=0 sockets=false",
        "tmp",
        "/tmp",
        "tmp",
    ]


@pytest.mark.parametrize("place", ["user-namespace"])
def test_a_helper_is_confined_where_nobody_has_no_id(results):
    assert results("prepare:confined=identity", ids=1) == ["uid=0 capabilities=0 sockets=false"]


def test_a_trusted_helper_sees_the_host_and_leaves_no_trace(tasks, host):
    folder = host.new_dir()
    (folder / "seen").touch()
    task = tasks.start(PROBE, f"prepare:trusted=list={folder}", "prepare:trusted=thread", "idle", options=COMPILED)
    task.stdout.wait_for("seen\nstarted\nready")
    assert len(os.listdir(host.proc(task.pid) / "task")) == 1


@pytest.mark.parametrize("kind", ["confined", "trusted"])
@pytest.mark.parametrize(
    ("command", "message", "code"),
    [("fail=7", "failed as told", 7), ("fail=99", "failed as told", UNKNOWN), ("crash", "help: ", INVALID_ARGUMENT)],
)
def test_a_helpers_failure_reaches_the_user(tasks, kind, command, message, code):
    with pytest.raises(RpcError, match=message) as failure:
        tasks.create(PROBE, f"prepare:{kind}={command}", options=COMPILED)
    assert failure.value.code == code


def test_an_exec_gets_the_limits_that_update_left(tasks):
    resources = {"memory": {"limit": 64 << 20}, "cpu": {"quota": 25_000, "period": 50_000}, "pids": {"limit": 20}}
    task = tasks.idle(spec={"linux": {"resources": resources}}, options=COMPILED)
    assert task.exec(PROBE, "run:limits").finish().stdout == f"{64 << 20} 0.5 20\n"
    task.update({"memory": {"limit": 96 << 20}, "cpu": {"quota": 75_000}})
    assert task.exec(PROBE, "run:limits").finish().stdout == f"{96 << 20} 1.5 20\n"
    task.update({"memory": {"limit": -1}, "pids": {"limit": -1}})
    assert task.exec(PROBE, "run:limits").finish().stdout == "0 1.5 0\n"
