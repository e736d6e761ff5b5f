"""Limits, their updates, metrics and OOM kills, for Wasm and native containers alike."""

import pytest

from support import kernel
from support.marks import both_kinds, one_engine
from support.tasks import PROBE
from support.wait import wait_for

MIB = 1 << 20
pytestmark = [pytest.mark.kernel, one_engine]


def limited(**resources):
    return {"linux": {"resources": resources}}


def memory(mebibytes):
    return {"limit": mebibytes * MIB, "swap": mebibytes * MIB}


def usage(metrics):
    """Memory in use, its limit, and CPU time."""
    if metrics.DESCRIPTOR.full_name == "io.containerd.cgroups.v2.Metrics":
        return metrics.memory.usage, metrics.memory.usage_limit, metrics.cpu.usage_usec
    return metrics.memory.usage.usage, metrics.memory.usage.limit, metrics.cpu.usage.total


@both_kinds
def test_limits_are_set_and_updated(tasks, host, program):
    cpu = {"quota": 50_000, "period": 100_000, "shares": 512, "cpus": "0"}
    task = tasks.idle(program, spec=limited(memory=memory(64), cpu=cpu, pids={"limit": 30}))

    def limits():
        pids = kernel.cgroup_value(host, task.pid, "pids.max", "pids.max")
        return kernel.memory_limit(host, task.pid) // MIB, kernel.cpu_quota(host, task.pid), int(pids)

    assert limits() == (64, 50_000, 30)
    assert kernel.status(host.proc(task.pid))["Cpus_allowed_list"] == "0"
    task.update({"memory": memory(128), "cpu": {"quota": 80_000, "period": 100_000}})
    assert limits() == (128, 80_000, 30)
    task.update({"memory": memory(32), "pids": {"limit": 40}})
    assert limits() == (32, 80_000, 40)


@both_kinds
def test_stats_answer_for_created_running_and_stopped_tasks(tasks, program):
    task = tasks.create(program, "allocate", "20", "idle", spec=limited(memory=memory(100)))
    assert usage(task.stats())[1] == 100 * MIB
    task.start()
    task.stdout.wait_for("ready")
    used, _, cpu = usage(task.stats())
    assert 20 * MIB < used < 100 * MIB and cpu > 0
    assert task.stats().pids.current >= 1
    task.kill()
    task.wait()
    assert usage(task.stats())[2] >= cpu


@both_kinds
def test_an_oom_kill_is_announced_before_the_exit(tasks, program):
    task = tasks.start(program, "allocate", "200", spec=limited(memory=memory(48)))
    assert task.finish().returncode == 137
    assert tasks.events.topics(task.id) == ["create", "start", "oom", "exit", "delete"]


@both_kinds
def test_a_plain_kill_is_no_oom(tasks, program):
    task = tasks.idle(program, spec=limited(memory=memory(48)))
    task.kill()
    task.finish()
    assert "oom" not in tasks.events.topics(task.id)


def test_an_exec_that_runs_out_of_memory_is_announced(tasks):
    task = tasks.idle(spec=limited(memory=memory(48)))
    assert task.exec(PROBE, "allocate", "200").wait() == 137
    wait_for(lambda: "oom" in dict(tasks.events.of(task.id)), "the OOM event")


def test_a_guest_runs_in_the_cgroup_that_its_spec_names(tasks, host):
    task = tasks.idle()
    folder = kernel.cgroup(host, task.pid, "memory")
    expected = ("wherry.slice", f"wherry-{task.id}.scope") if tasks.containerd.systemd else ("default", task.id)
    assert folder.parts[-2:] == expected
    assert kernel.cgroup(host, task.shim_pid, "memory") != folder


def test_a_pids_limit_of_0_allows_no_further_task(tasks, host):
    def limit(task):
        return kernel.cgroup_value(host, task.pid, "pids.max", "pids.max")

    assert limit(tasks.create(PROBE, spec=limited(pids={"limit": 0}))) == "1"
    task = tasks.idle()
    for pids, expected in ({"limit": 0}, "1"), ({}, "1"), ({"limit": -1}, "max"):
        task.update({"pids": pids})
        assert limit(task) == expected


def test_an_idle_cgroup_may_also_name_shares(tasks, host):
    """The kernel refuses a weight for as long as the cgroup is idle."""

    def priority():
        files = ("cpu.idle", "cpu.idle"), ("cpu.shares", "cpu.weight")
        return [kernel.cgroup_value(host, task.pid, *names) for names in files]

    task = tasks.create(PROBE, spec=limited(cpu={"idle": 1, "shares": 512}))
    task.update({"cpu": {"idle": 1, "shares": 256}})
    assert priority()[0] == "1"
    task.update({"cpu": {"idle": 0, "shares": 2}})
    assert priority() == ["0", "1" if kernel.is_cgroup2(host) else "2"]


def test_stats_carry_each_counter_in_containerds_field_for_it(tasks, host):
    task = tasks.idle(first=["allocate", "20"], spec=limited(memory=memory(100), pids={"limit": 30}))
    task.api.Pause(id=task.id)

    def counters():
        lines = kernel.cgroup_value(host, task.pid, "memory.stat", "memory.stat").splitlines()
        return {name.replace("_", "").replace("memsw", "swap"): int(value) for name, value in map(str.split, lines)}

    def differences():
        expected, reported = counters(), task.stats().memory
        fields = {field.name.replace("_", ""): getattr(reported, field.name) for field in reported.DESCRIPTOR.fields}
        shared = (fields.keys() & expected.keys()) - {"swap"}  # containerd means another thing by it.
        assert len(shared) >= 25
        return {name: (fields[name], expected[name]) for name in shared if fields[name] != expected[name]}

    # The kernel sums its counters up a little later.
    wait_for(lambda: not differences(), lambda: f"these to agree: {differences()}")
    assert task.stats().pids.limit == 30
