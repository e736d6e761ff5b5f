"""The systemd cgroup driver, which no option has to ask for, on pure cgroup v2."""

from pathlib import Path

import pytest

from support.guests import guest
from support.images import busybox_image, wasm_image
from support.wait import wait_for

pytestmark = [pytest.mark.kernel, pytest.mark.one_engine]

MIB = 1 << 20
POD_SLICE = "wherry-pod1.slice"


@pytest.fixture
def probe():
    return wasm_image(guest("probe.c"))


def cgroup_of(cri, container):
    (line,) = Path(f"/proc/{cri.pid(container)}/cgroup").read_text().splitlines()
    return Path("/sys/fs/cgroup" + line.removeprefix("0::"))


def scopes(host):
    return host.run("systemctl", "list-units", "--all", "--plain", "--no-legend", "cri-containerd-*").stdout


def test_containers_sit_inside_their_pods_slice(cri, host, probe):
    pod = cri.run_pod(linux={"cgroup_parent": POD_SLICE})
    wasm = cri.start(pod, probe, "app.wasm", "idle")
    native = cri.start(pod, busybox_image(), "sleep", "1000")
    for container in [pod.id, wasm, native]:
        scope = Path(f"/sys/fs/cgroup/wherry.slice/{POD_SLICE}/cri-containerd-{container}.scope")
        assert cgroup_of(cri, container).is_relative_to(scope)
        assert scope.name in scopes(host)
    cri.remove_pods()
    wait_for(lambda: not scopes(host), lambda: f"these to go: {scopes(host)}")
    host.run("systemctl", "stop", POD_SLICE)


def test_limits_outlive_a_reload_of_systemd(cri, host, probe):
    """On a reload systemd writes its own idea of each limit, so it has to be told of them."""

    def limits():
        host.run("systemctl", "daemon-reload")
        files = ["memory.max", "memory.swap.max", "cpu.max", "cpuset.cpus", "pids.max", "memory.high"]
        return [(cgroup_of(cri, container) / name).read_text().strip() for name in files]

    def resources(memory, quota, cpus):
        return {
            "memory_limit_in_bytes": memory,
            "memory_swap_limit_in_bytes": memory,
            "cpu_period": 100_000,
            "cpu_quota": quota,
            "cpuset_cpus": cpus,
            "unified": {"pids.max": "77", "memory.high": str(200 * MIB)},
        }

    container = cri.start(
        cri.run_pod(), probe, "app.wasm", "idle", linux={"resources": resources(64 * MIB, 50_000, "0")}
    )
    assert limits() == [str(64 * MIB), "0", "50000 100000", "0", "77", str(200 * MIB)]
    cri.runtime.UpdateContainerResources(container_id=container, linux=resources(96 * MIB, 80_000, "1"))
    assert limits() == [str(96 * MIB), "0", "80000 100000", "1", "77", str(200 * MIB)]


@pytest.mark.both_containerds
def test_guest_runs_under_its_memory_limit_and_is_killed_past_it(cri, host, probe):
    """systemd removes a scope as soon as it is empty, and with it the record of the kill."""
    pod = cri.run_pod()
    limit = {"resources": {"memory_limit_in_bytes": 32 * MIB, "memory_swap_limit_in_bytes": 32 * MIB}}
    within = cri.start(pod, probe, "app.wasm", "allocate", "8", "idle", linux=limit)
    cri.wait_for_log(within, "ready")
    stats = cri.runtime.ContainerStats(container_id=within).stats
    assert 8 * MIB <= stats.memory.working_set_bytes.value <= 32 * MIB
    assert stats.cpu.usage_core_nano_seconds.value > 0

    for _ in range(3):
        ended = cri.wait(cri.start(pod, probe, "app.wasm", "allocate", "256", linux=limit))
        assert (ended.exit_code, ended.reason) == (137, "OOMKilled")
    cri.remove_pods()
    wait_for(lambda: not scopes(host), lambda: f"these to go: {scopes(host)}")


def test_device_rules_outlive_a_reload_of_systemd(cri, host, probe):
    folder = host.new_dir()
    host.run("mknod", folder / "loop", "c", 10, 237)
    container = cri.start(
        cri.run_pod(),
        probe,
        *("app.wasm", "idle"),
        mounts=[{"container_path": "/volume", "host_path": str(folder)}],
        devices=[{"container_path": "/dev/given", "host_path": "/dev/kmsg", "permissions": "w"}],
    )
    host.run("systemctl", "daemon-reload")
    assert cri.exec(container, "app.wasm", "write", "/dev/given", "", "write", "/dev/null", "x").exit_code == 0
    for refused in ["/dev/given", "/volume/loop"]:
        assert b"Operation not permitted" in cri.exec(container, "app.wasm", "peek", refused).stderr


def test_an_error_from_before_the_scope_exists_is_not_hidden(ctr, probe):
    done = ctr.run(probe, flags=["--mount=type=bind,src=/no/such/volume,dst=/volume,options=rbind"])
    assert done.returncode == 1
    assert "/no/such/volume" in done.stderr
