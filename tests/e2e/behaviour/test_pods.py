"""Pods through CRI: the built-in pause, and native containers beside Wasm."""

import shutil
import signal

import pytest

from support import kernel, specs
from support.containerd import CONFIG, CRI, OLDEST
from support.cri import Cri
from support.deps import need, runtime_name, shim_path
from support.guests import guest
from support.images import busybox_image, wasm_image
from support.marks import both_kinds, one_engine
from support.protocols import RpcError
from support.tasks import NATIVE, PROBE, RUNNING, SHELL
from support.wait import wait_for

SANDBOX = {"annotations": {"io.kubernetes.cri.container-type": "sandbox"}}


def joining(pid, *kinds):
    paths = {kind: f"/proc/{pid}/ns/{'net' if kind == 'network' else kind}" for kind in kinds}
    return {"linux": {"namespaces": specs.namespaces(**paths)}}


@pytest.mark.both_containerds
def test_a_pod_runs_wasm_beside_a_native_sidecar(cri, host, engine):
    pod = cri.run_pod()
    volume = [{"container_path": "/shared", "host_path": str(host.new_dir())}]
    waits_for_note = "await", "/shared/note", "cat", "/shared/note", "idle"
    wasm = cri.start(pod, wasm_image(guest("probe.c")), "probe", *waits_for_note, mounts=volume)
    script = "echo $WHO $(hostname) >/shared/draft; busybox mv /shared/draft /shared/note; sleep 1000"
    sidecar = cri.start(
        pod, busybox_image(), "sh", "-c", script, mounts=volume, envs=[{"key": "WHO", "value": b"sidecar"}]
    )
    cri.wait_for_log(wasm, f"sidecar {pod.config['hostname']}\nready\n")
    assert cri.exec(wasm, "#health").stdout == b"healthy\n"
    assert cri.exec(sidecar, "sh", "-c", "echo $WHO").stdout == b"sidecar\n"
    assert cri.runtime.ContainerStats(container_id=wasm).stats.memory.working_set_bytes.value > 0
    cri.runtime.StopContainer(container_id=wasm, timeout=600)
    assert cri.wait(wasm).exit_code == 143


@one_engine
@pytest.mark.kernel
@pytest.mark.both_containerds
def test_cri_reports_an_oom_kill(cri):
    limit = {"resources": {"memory_limit_in_bytes": 48 << 20, "memory_swap_limit_in_bytes": 48 << 20}}
    container = cri.start(cri.run_pod(), wasm_image(guest("probe.c")), "probe", "allocate", "200", linux=limit)
    assert cri.wait(container).exit_code == 137
    wait_for(lambda: cri.status(container).reason == "OOMKilled", "the reason OOMKilled")


@one_engine
def test_the_sandbox_is_the_built_in_pause(tasks, host, engine):
    pause = tasks.start("/pause", spec=SANDBOX, options={"allow_native": False})
    assert (host.proc(pause.pid) / "exe").samefile(shim_path(engine))
    pause.kill(signal.SIGTERM)
    assert pause.wait() == 0


@one_engine
def test_pause_reaps_orphans_and_cannot_be_traced(tasks, host):
    pause = tasks.start("/pause", spec=SANDBOX, pod="p")
    script = "(busybox sleep 0.01 &); busybox cat /proc/1/environ || echo refused; read line"
    sidecar = tasks.start(*SHELL, script, spec=joining(pause.pid, "pid"), pod="p")
    sidecar.stdout.wait_for("refused")

    def children():
        found = host.run(
            "grep", "-ls", f"^PPid:.{pause.pid}$", *(f"/proc/{pid}/status" for pid in host.processes()), check=False
        )
        return found.stdout

    wait_for(lambda: not children(), "pause to reap the orphan")
    assert pause.state().status == RUNNING


@one_engine
@pytest.mark.kernel
def test_a_guest_joins_the_pods_namespaces(tasks, host):
    pause = tasks.start("/pause", spec=SANDBOX, pod="p")
    task = tasks.idle(spec=joining(pause.pid, "pid", "ipc", "uts", "network"), pod="p")
    ours, pods = kernel.namespaces(host.proc(task.pid)), kernel.namespaces(host.proc(pause.pid))
    assert {kind for kind in ours if ours[kind] != pods[kind]} == {"mnt"}
    task.kill(signal.SIGTERM)
    assert task.wait() == 143


@one_engine
@both_kinds
def test_in_a_shared_pid_namespace_execs_end_with_their_container(tasks, program):
    pause = tasks.start("/pause", spec=SANDBOX, pod="p")
    task = tasks.idle(program, spec=joining(pause.pid, "pid"), pod="p")
    extra = task.exec(program, "idle")
    task.kill()
    assert (task.wait(), extra.wait()) == (137, 137)
    assert pause.state().status == RUNNING


@one_engine
# conda-forge's crun lacks systemd and eBPF, which the virtual machine needs.
@pytest.mark.parametrize("runtime", ["crun", pytest.param("runc", marks=pytest.mark.kernel)])
def test_a_native_container_runs_under_either_runtime(tasks, host, runtime):
    folder = host.new_dir()
    spy = folder / runtime
    spy.write_text(f'#!/bin/sh\necho >>{folder}/calls\nexec {need("oci-runtimes")}/bin/{runtime} "$@"\n')
    spy.chmod(0o755)
    task = tasks.idle(NATIVE, options={"oci_runtime": str(spy)})
    assert (folder / "calls").exists()
    assert task.exec(*SHELL, "echo $PATH; exit 3").finish().stdout == "/bin\n"
    task.update({"memory": {"limit": 64 << 20, "swap": 64 << 20}})
    assert kernel.memory_limit(host, task.pid) == 64 << 20
    task.api.Pause(id=task.id)
    task.api.Resume(id=task.id)
    assert task.stats().pids.current == 1
    task.kill(all=True)
    assert task.finish().returncode == 137


def fake_crun(host, version):
    """A folder with a crun that tells its version and runs nothing."""
    folder = host.new_dir()
    (folder / "crun").write_text(
        f'#!/bin/sh\n[ "$1" != --version ] || exec printf "crun version {version}\\n+SYSTEMD +EBPF\\n"\n'
        'echo "unknown version specified" >&2\nexit 1\n'
    )
    (folder / "crun").chmod(0o755)
    return folder


@one_engine
@pytest.mark.parametrize("version", ["1.8.1", "1.27"])
def test_no_crun_displaces_runc(tasks, host, version):
    tasks.env["PATH"] = f"{fake_crun(host, version)}:{host.env['PATH']}"
    assert tasks.run(NATIVE).stdout == "hello\n"


@one_engine
def test_a_sidecar_gets_a_recursive_read_only_mount(tasks, host):
    volume = host.new_dir()
    host.run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", volume / "inner")
    try:
        spec = {"mounts": [specs.bind(volume, "/volume", "rro")]}
        assert "Read-only file system" in tasks.run(*SHELL, "echo >/volume/inner/note", spec=spec).stderr
    finally:
        host.run("umount", volume / "inner")


@one_engine
def test_without_runc_a_crun_serves_unless_it_is_too_old(tasks, host):
    def only(folder):
        (folder / "timeout").symlink_to(shutil.which("timeout"))
        (folder / "nsenter").symlink_to(shutil.which("nsenter"))
        tasks.env["PATH"] = str(folder)

    only(fake_crun(host, "1.8.1"))
    with pytest.raises(RpcError, match="needs runc"):
        tasks.create(NATIVE)
    folder = host.new_dir()
    (folder / "crun").symlink_to(need("oci-runtimes") / "bin/crun")
    only(folder)
    assert tasks.run(NATIVE).stdout == "hello\n"


@one_engine
@pytest.mark.both_containerds
def test_the_sandbox_api_is_refused_with_the_remedy(new_containerd, containerd_version, engine):
    containerd = new_containerd()
    with containerd.host.path(CONFIG).open("a") as config:
        key = "sandbox_mode" if containerd_version == OLDEST else "sandboxer"
        config.write(f'[{CRI}.containerd.runtimes.own]\nruntime_type = "{runtime_name(engine)}"\n{key} = "shim"\n')
    containerd.start(env={"ENABLE_CRI_SANDBOXES": "1"})
    with pytest.raises(RpcError, match='set sandboxer = "podsandbox"'):
        Cri(containerd, "own").run_pod()
    assert not [command for command in containerd.host.processes().values() if "containerd-shim" in command[0]]


@one_engine
def test_a_script_is_native(tasks):
    task = tasks.bundle("/script", files={"script": "#!/bin/busybox sh\necho from a script\n"})
    (task.rootfs / "script").chmod(0o755)
    task.create()
    task.start()
    assert task.finish().stdout == "from a script\n"


@one_engine
@pytest.mark.parametrize(
    "ban",
    [{"options": {"allow_native": False}}, {"spec": {"annotations": {"wherry/allow_native": "false"}}}],
    ids=["node", "pod"],
)
def test_native_code_can_be_forbidden(tasks, ban):
    with pytest.raises(RpcError, match="allow_native"):
        tasks.create(NATIVE, **ban)
    assert tasks.run(PROBE, **ban).stdout == "hello\n"
