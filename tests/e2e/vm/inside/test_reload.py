"""Limits that systemd knows under other names, and would undo at a reload."""

import pytest

from support import kernel
from support.tasks import PROBE

pytestmark = [pytest.mark.kernel, pytest.mark.one_engine]


def test_group_kill_idleness_and_a_unified_quota_outlive_a_reload(tasks, host):
    def limits():
        host.run("systemctl", "daemon-reload")
        # systemd applies a unit's limits after the reload has returned, and before it starts another unit.
        host.run("systemd-run", "--scope", "--quiet", "--property=DefaultDependencies=no", "true")
        return [(folder / name).read_text().strip() for name in ("memory.oom.group", "cpu.idle", "cpu.max")]

    unified = {"memory.oom.group": "1", "cpu.max": "30000 50000", "memory.high": "200M"}
    task = tasks.create(PROBE, spec={"linux": {"resources": {"cpu": {"idle": 1, "shares": 512}, "unified": unified}}})
    folder = kernel.cgroup(host, task.pid, "memory")
    seen = [limits()]
    task.update({"cpu": {"quota": 40_000}, "unified": {"memory.oom.group": "1"}})
    seen.append(limits())
    task.update({"cpu": {"idle": 0}})
    seen.append(limits())
    assert seen == [["1", "1", "30000 50000"], ["1", "1", "40000 50000"], ["1", "0", "40000 50000"]]
    assert (folder / "memory.high").read_text() == f"{200 << 20}\n"
