"""The harness itself, against containerd's own shim."""

import pytest

from support.guests import native
from support.images import busybox_image, rootfs_image
from support.leaks import resources

pytestmark = [pytest.mark.engines("runc"), pytest.mark.both_containerds]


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
