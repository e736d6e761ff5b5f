"""The same specs under runc and under the jail: what the kernel reports of any thread of ours is never looser."""

import contextlib
import json

import pytest

from support import kernel, specs
from support.guests import guest
from support.images import wasm_image
from support.tasks import NATIVE, PROBE, Tasks

pytestmark = pytest.mark.kernel

RESOURCES = {
    "memory": {"limit": 200 << 20, "swap": 200 << 20, "reservation": 100 << 20},
    "cpu": {"shares": 256, "quota": 150_000, "period": 100_000, "cpus": "0"},
    "pids": {"limit": 200},
}
USER = {"uid": 1000, "gid": 1000, "additionalGids": [1000, 2000]}
PROCESSES = {
    "root": {"noNewPrivileges": False},
    "non-root": {"user": USER, "noNewPrivileges": False},
    "restricted": {"user": USER, "capabilities": specs.capabilities(""), "oomScoreAdj": 999},
}
CGROUP_FILES = {
    "memory": "limit_in_bytes memsw.limit_in_bytes soft_limit_in_bytes max swap.max low",
    "cpu": "shares cfs_quota_us cfs_period_us max weight",
    "cpuset": "cpus",
    "pids": "max",
}


@pytest.fixture
def default_seccomp(ctr, containerd):
    ctr("containers", "create", "--seccomp", containerd.load(wasm_image(guest("probe.c"))), "profile")
    return json.loads(ctr("containers", "info", "--spec", "profile").stdout)["linux"]["seccomp"]


def cgroup_settings(host, pid):
    settings = {}
    for controller, names in CGROUP_FILES.items():
        folder = kernel.cgroup(host, pid, controller)
        files = (folder / f"{controller}.{name}" for name in names.split())
        settings |= {file.name: file.read_text() for file in files if file.exists()}
    return settings


def device_rules(host, pid):
    """Under cgroup v2 the rules are a program, which test_jail.py tries instead."""
    if kernel.is_cgroup2(host):
        return set()
    return set((kernel.cgroup(host, pid, "devices") / "devices.list").read_text().splitlines())


def own_namespaces(host, thread):
    outside = kernel.namespaces(host.proc(1))
    return {kind for kind, name in kernel.namespaces(thread).items() if name != outside[kind]}


def assert_never_looser(host, our_pid, runc_pid):
    reference = host.proc(runc_pid)
    theirs = kernel.status(reference)
    for thread in (host.proc(our_pid) / "task").iterdir():
        ours = kernel.status(thread)
        for field in "Uid", "Gid", "Groups", "Cpus_allowed", "Umask":
            assert ours[field] == theirs[field], field
        for field in "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb":
            assert int(ours[field], 16) & ~int(theirs[field], 16) == 0, field
        for field in "NoNewPrivs", "Seccomp":
            assert int(ours[field]) >= int(theirs[field]), field
        assert own_namespaces(host, thread) >= own_namespaces(host, reference)
        assert (thread / "cgroup").read_text() == (host.proc(our_pid) / "cgroup").read_text()
        for name in "limits", "oom_score_adj":
            assert (thread / name).read_text() == (reference / name).read_text(), name
    assert cgroup_settings(host, our_pid) == cgroup_settings(host, runc_pid)
    assert device_rules(host, our_pid) <= device_rules(host, runc_pid)
    their_mounts = kernel.mounts(reference)
    for point, details in kernel.mounts(host.proc(our_pid)).items():
        assert set(details) >= set(their_mounts.get(point, [])) & {"ro", "nosuid", "nodev", "noexec"}, point


@pytest.mark.parametrize("kind", PROCESSES)
def test_the_jail_is_never_looser_than_runc(tasks, containerd, host, default_seccomp, kind):
    spec = {"process": PROCESSES[kind], "linux": {"resources": RESOURCES}}
    if kind != "root":
        spec = specs.merge(spec, {"root": {"readonly": True}, "linux": {"seccomp": default_seccomp}})
    with contextlib.closing(Tasks(containerd, "runc")) as runc:
        ours, theirs = tasks.idle(PROBE, spec=spec), runc.idle(NATIVE, spec=spec)
        assert_never_looser(host, ours.pid, theirs.pid)

        execs = ours.exec(PROBE, "idle"), theirs.exec(NATIVE, "idle")
        for each in execs:
            each.stdout.wait_for("ready")
        assert_never_looser(host, *(each.pid for each in execs))
