"""Each system call of the jail's set-up fails in turn. The container is refused, or is confined as fully as ever."""

import contextlib
import itertools
import signal
import subprocess

import pytest

from support import kernel, specs
from support.deps import need
from support.marks import one_engine
from support.protocols import RpcError
from support.specs import bind
from support.tasks import PROBE

pytestmark = one_engine

# Those that a jail makes only a few times, and those that it makes by the dozen.
RARE = "unshare setns mount pivot_root umount2 sethostname setgroups setresgid setresuid capset seccomp prlimit64"
FREQUENT = "open_tree mount_setattr move_mount fsopen fsconfig fsmount mknodat symlinkat mkdirat mkdir prctl openat"
CALLS = [*RARE.split(), "keyctl", *(pytest.param(call, marks=pytest.mark.slow) for call in FREQUENT.split())]


@contextlib.contextmanager
def failing(host, pid, call, turn):
    """Makes the call fail at that turn in each thread and child of a process. Yields a check for whether it did."""
    need("strace")
    trace = host.new_dir() / "trace"
    injection = f"--inject={call}:error=EIO:when={turn}"
    tracer = host.popen("strace", "-f", "-o", trace, f"--trace={call}", injection, "-p", pid, stderr=subprocess.PIPE)
    try:
        assert b"attached" in tracer.stderr.readline()
        yield lambda: "INJECTED" in trace.read_text()
    finally:
        tracer.send_signal(signal.SIGINT)
        tracer.communicate()


def confinement(host, task):
    process = host.proc(task.pid)
    status, outside = kernel.status(process), kernel.namespaces(host.proc(1))
    fields = "Uid Gid Groups CapPrm CapEff CapBnd NoNewPrivs Seccomp"
    return {
        **{field: status[field] for field in fields.split()},
        "namespaces": {kind for kind, name in kernel.namespaces(process).items() if name != outside[kind]},
        "mounts": kernel.mounts(process),
        "limits": (process / "limits").read_text(),
        "cgroups": (process / "cgroup").read_text().replace(task.id, "ID"),
        "memory": kernel.memory_limit(host, task.pid),
    }


@pytest.mark.parametrize("call", CALLS)
def test_a_failing_call_never_leaves_a_looser_jail(tasks, host, call):
    pod = tasks.idle(pod="p")
    spec = {
        "hostname": "inside",
        "root": {"readonly": True},
        "process": {"user": {"uid": 1000, "gid": 1000, "additionalGids": [5]}},
        "mounts": [bind(host.new_dir(), "/data", "ro")],
        "linux": {
            "namespaces": specs.namespaces(network=f"/proc/{pod.pid}/ns/net"),
            "maskedPaths": ["/probe"],
            "readonlyPaths": ["/dev/shm"],
            "resources": {"memory": {"limit": 64 << 20}},
            "seccomp": {
                "defaultAction": "SCMP_ACT_ALLOW",
                "syscalls": [{"names": ["bpf"], "action": "SCMP_ACT_ERRNO"}],
            },
        },
    }
    expected = confinement(host, tasks.idle(spec=spec, pod="p"))
    refusals = 0
    for turn in itertools.count(1):
        task = tasks.bundle(PROBE, "idle", spec=spec, pod="p")
        task.join(pod)
        with failing(host, pod.shim_pid, call, turn) as injected:
            try:
                task.create()
            except RpcError as error:
                print(turn, error)
                refusals += 1
        if task.pid:
            assert confinement(host, task) == expected, f"after the failure of call {turn}"
            task.delete()
        elif (task.bundle / "wherry.json").exists():
            # The same turn came up in the clean-up. containerd runs `delete` after every failed Create.
            pod.log.wait_for(f'Input/output error" container={task.id}')
            task.run_shim("delete")
        assert task.stdout.so_far() == ""
        tasks.forget(task)
        if not injected():
            assert task.pid, "the container was refused without a fault"
            break
    assert refusals > 0


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"root": {"path": "absent"}}, "absent"),
        ({"mounts": [bind("/absent-volume", "/data")]}, "absent-volume"),
        ({"mounts": [specs.mount("/data", "absentfs")]}, "absentfs"),
        ({"mounts": [specs.mount("/data", "tmpfs", "size=lots")]}, "size"),
        ({"mounts": [specs.mount("/probe/below", "tmpfs")]}, "/probe/below"),
        ({"linux": {"namespaces": specs.namespaces(network="/absent-namespace")}}, "absent-namespace"),
        ({"linux": {"devices": [{"path": "/dev/odd", "type": "x"}]}}, "/dev/odd"),
        ({"linux": {"resources": {"cpu": {"cpus": "4000"}}}}, "cpus"),
        ({"linux": {"resources": {"memory": {"limit": 4096, "swap": 4096}}}}, "memory"),
        ({"linux": {"sysctl": {"net.absent": "1"}}}, "net.absent"),
        ({"hostname": "x" * 100}, "hostname"),
        ({"process": {"cwd": "/probe"}}, "/probe"),
        ({"process": {"rlimits": [{"type": "RLIMIT_NOFILE", "soft": 200, "hard": 100}]}}, "RLIMIT_NOFILE"),
        ({"process": {"user": {"uid": 2**32 - 1}}}, "uid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_step_that_cannot_be_done_is_named(tasks, changes, named):
    with pytest.raises(RpcError, match=named):
        tasks.create(PROBE, spec=changes)


def test_a_root_that_cannot_be_mounted_whole_is_unmounted(tasks, host):
    task = tasks.bundle(PROBE)
    mounts = [{"type": "tmpfs", "source": "tmpfs"}, {"type": "bind", "source": "/absent-layer", "options": ["rbind"]}]
    with pytest.raises(RpcError, match="absent-layer"):
        task.create(rootfs=mounts)
    assert str(task.rootfs) not in kernel.mounts(host.proc(1))
