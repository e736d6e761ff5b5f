"""What the kernel reports of a process in a test host."""

import contextlib
import os
import signal
from pathlib import Path

from support.host import Host
from support.wait import wait_for

NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")


def status(process: Path) -> dict[str, str]:
    """`process` is a folder of /proc: a process's or a thread's."""
    pairs = (line.partition(":") for line in (process / "status").read_text().splitlines())
    return {name: " ".join(value.split()) for name, _, value in pairs}


def namespaces(process: Path) -> dict[str, str]:
    return {kind: os.readlink(process / "ns" / kind) for kind in NAMESPACES}


def mounts(process: Path) -> dict[str, list[str]]:
    """For each mount point: its type, its options and its propagation tags."""
    found = {}
    for line in (process / "mountinfo").read_text().splitlines():
        fields, _, filesystem = line.partition(" - ")
        _, _, _, _, point, options, *tags = fields.split()
        found[point] = [filesystem.split()[0], *options.split(","), *(tag.partition(":")[0] for tag in tags)]
    return found


def is_cgroup2(host: Host) -> bool:
    return host.path("/sys/fs/cgroup/cgroup.controllers").exists()


def cgroup(host: Host, pid: int, controller: str) -> Path:
    # Paths are relative to the reader's cgroup namespace, so the reader has to be inside.
    for line in host.run("cat", f"/proc/{pid}/cgroup").stdout.splitlines():
        _, controllers, path = line.split(":", 2)
        if is_cgroup2(host):
            return host.path(f"/sys/fs/cgroup{path}")
        if controller in controllers.split(","):
            return host.path(f"/sys/fs/cgroup/{controllers}{path}")
    raise LookupError(f"no {controller} cgroup")


def cgroup_value(host: Host, pid: int, v1_file: str, v2_file: str) -> str:
    name = v2_file if is_cgroup2(host) else v1_file
    return (cgroup(host, pid, name.partition(".")[0]) / name).read_text().strip()


def memory_limit(host: Host, pid: int) -> int:
    return int(cgroup_value(host, pid, "memory.limit_in_bytes", "memory.max"))


def cpu_quota(host: Host, pid: int) -> int:
    return int(cgroup_value(host, pid, "cpu.cfs_quota_us", "cpu.max").split()[0])


def compilers(host: Host) -> list[int]:
    """The compilers that have finished confining themselves."""
    found = []
    for pid, command in host.processes().items():
        with contextlib.suppress(OSError):
            if command[0] == "wherry" and command[1].startswith("compile") and status(host.proc(pid))["Seccomp"] == "2":
                found.append(pid)
    return found


def compile_jobs(host: Host) -> list[int]:
    return [pid for pid, command in host.processes().items() if command[:2] == ["wherry", "job"]]


def end_compiles(host: Host) -> None:
    """Ends the node's compiles as failures, since they would outlive a test by minutes."""

    def ended() -> bool:
        for pid in compilers(host):
            with contextlib.suppress(OSError):
                host.kill(pid)
        return not compile_jobs(host)

    wait_for(ended, "the compile jobs to end")


def hold_compiler(host: Host) -> int:
    """Waits for a compiler and stops it, so that its compile lasts for as long as a test needs."""
    pid = wait_for(lambda: compilers(host), "a compiler")[0]
    host.kill(pid, signal.SIGSTOP)
    return pid
