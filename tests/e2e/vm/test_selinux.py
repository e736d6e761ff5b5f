"""Runs selinux/test_labels.py in a VM that enforces Debian's policy."""

import os
import sys
from pathlib import Path

import pytest
from virtual_machine import boot

from support import components
from support.deps import BUILD, built_engines, need
from support.guests import exits_with, guest, native

pytestmark = [pytest.mark.slow, pytest.mark.timeout(0)]

FOLDER = Path(__file__).parent / "selinux"
KERNEL_ARGUMENTS = ["security=selinux", "log_buf_len=8M"]


def test_labelled_containers(tmp_path):
    # The VM has no network, and would be slow to build.
    for name in "test-host", "busybox", "containerd-2", "oci-runtimes", "cni", "protocols":
        need(name)
    guest("probe.c"), native("probe.c"), exits_with(7), components.rust("handler")
    env = {
        "PATH": os.environ["PATH"],
        "WHERRY_BUILD": str(BUILD),
        "WHERRY_DEPS": str(need("vm").parent),
        "WHERRY_PATIENCE": "300",
    }
    command = [FOLDER / "enforce", need("selinux-policy"), "dockerd_t", sys.executable, "-m", "pytest", "--direct"]
    command += [f"--engines={','.join(built_engines())}", "-v", "--timeout=900", FOLDER / "test_labels.py"]
    with boot(tmp_path, KERNEL_ARGUMENTS) as machine:
        code, output = machine.run(list(map(str, command)), env, timeout=3600)
    print(output)
    assert code == 0
