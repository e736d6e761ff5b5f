from pathlib import Path

import pytest


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """The tests of inside/ and selinux/ need the VM, where test_vm.py and test_selinux.py run them."""
    if collection_path.name == "selinux":
        return True
    return (collection_path.name == "inside" and config.getoption("--cgroup-driver") != "systemd") or None
