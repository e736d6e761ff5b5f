"""Repeats the tests marked `kernel` on what most nodes have: pure cgroup v2, systemd and AppArmor."""

import os
import sys

import pytest
from virtual_machine import boot

from support.deps import BUILD, built_engines, need

pytestmark = [pytest.mark.slow, pytest.mark.timeout(0)]

# The VM has no network, so these must be there before it starts.
NEEDS = ["test-host", "busybox", "containerd-1", "containerd-2", "oci-runtimes", "cni", "protocols", "guest-tools"]


@pytest.fixture(scope="module")
def vm(tmp_path_factory):
    for name in NEEDS:
        need(name)
    with boot(tmp_path_factory.mktemp("vm")) as machine:
        yield machine


@pytest.mark.parametrize("driver", ["cgroupfs", "systemd"])
def test_kernel_facilities(vm, driver):
    env = {
        "PATH": os.environ["PATH"],
        "WHERRY_BUILD": str(BUILD),
        "WHERRY_DEPS": str(need("vm").parent),
        "WHERRY_PATIENCE": "300",
    }
    vm.pass_tests(
        sys.executable, [f"--cgroup-driver={driver}", f"--engines={built_engines()[0]}"], ["-m", "kernel"], env
    )
