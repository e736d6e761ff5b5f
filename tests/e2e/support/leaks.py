"""Finds what a test left behind in its host."""

import contextlib
import os
import re
from collections.abc import Iterator

from support.host import Host
from support.wait import wait_for

# Parents that every runtime leaves for the next container.
_SHARED_CGROUPS = {"default", "k8s.io", "wherry.slice", "wherry-compilers"}


def descriptors(host: Host, pid: int) -> list[str]:
    targets = []
    with contextlib.suppress(OSError):
        for link in (host.proc(pid) / "fd").iterdir():
            with contextlib.suppress(OSError):
                targets.append(os.readlink(link))
    return targets


def _resources(host: Host) -> Iterator[str]:
    for pid, command in host.processes().items():
        if command[0] == "containerd":
            # It holds a shim's log open for as long as anything can write to it.
            yield from (
                f"descriptor {target}" for target in descriptors(host, pid) if "/log" in target and "task" in target
            )
        else:
            yield f"process {pid} {' '.join(command)}"
    for line in (host.proc(1) / "mountinfo").read_text().splitlines():
        yield f"mount {line.split()[4]}"
    for _, children, _ in os.walk(host.path("/sys/fs/cgroup")):
        yield from (f"cgroup {child}" for child in children if child not in _SHARED_CGROUPS)
    yield from (f"socket {path.name}" for path in host.path("/run/containerd/s").glob("*"))


def resources(host: Host) -> set[str]:
    """Processes, descriptors, mounts, cgroups and sockets."""
    found = set(_resources(host))
    # On a machine of its own, systemd's services come and go.
    return {each for each in found if not (host.direct and re.search(r"systemd-|\.service|\.mount|dbus", each))}


@contextlib.contextmanager
def no_leaks(host: Host) -> Iterator[None]:
    before = resources(host)
    yield
    wait_for(lambda: resources(host) <= before, lambda: f"these leaks to go: {sorted(resources(host) - before)}")
