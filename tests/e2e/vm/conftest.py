from pathlib import Path

import pytest


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """The tests of inside/ need the VM, where test_vm.py runs them."""
    return (collection_path.name == "inside" and config.getoption("--cgroup-driver") != "systemd") or None
