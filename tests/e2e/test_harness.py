"""The harness itself, against containerd's own shim."""

from pathlib import Path

import pytest

from support.ctr import Ctr
from support.guests import native
from support.images import busybox_image, rootfs_image
from support.leaks import resources
from support.tasks import NATIVE

pytestmark = pytest.mark.engines("runc")


def test_the_leak_check_sees_a_running_container(ctr, host):
    before = resources(host)
    running = ctr.start(rootfs_image({"probe": native("probe.c")}), "/probe", "idle")
    running.wait_for_output("ready")
    kinds = {each.split()[0] for each in resources(host) - before}
    assert kinds == {"process", "descriptor", "mount", "cgroup", "socket"}


def test_a_pod_runs(cri):
    container = cri.start(cri.run_pod(), busybox_image(), "sh", "-c", "echo hello; exit 3")
    assert cri.wait(container).exit_code == 3
    assert cri.logs(container) == "hello\n"


def test_the_task_driver_agrees_with_containerds_own_shim(tasks):
    task = tasks.idle(NATIVE)
    assert task.exec(NATIVE, "echo", "one", "exit", "3").finish().stdout == "one\n"
    task.kill()
    assert task.finish().returncode == 137
    assert tasks.events.topics(task.id)[0] == "create"


def test_hosts_run_side_by_side_and_leave_nothing(new_containerd):
    first, second = new_containerd(), new_containerd()
    cgroups = first.host.run("sh", "-c", "tr '\\0' '\\n' </proc/1/environ | grep ^WHERRY_HOST_CGROUPS=").stdout
    folders = [Path(name) for name in cgroups.partition("=")[2].split()]
    assert folders and all(folder.exists() for folder in folders)
    for containerd in first, second:
        containerd.start()
    frozen = Ctr(first, "runc").start(rootfs_image({"probe": native("probe.c")}), "/probe", "idle")
    frozen.wait_for_output("ready")
    first.ctr("tasks", "pause", frozen.id)
    assert second.ctr("tasks", "list", "--quiet").stdout == ""
    first.host.close()
    assert not any(folder.exists() for folder in [*folders, first.host.dir])
