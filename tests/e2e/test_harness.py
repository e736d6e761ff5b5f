"""The harness itself, against containerd's own shim."""

import pytest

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
