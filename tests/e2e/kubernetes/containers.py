"""Containers of the two images that the cluster starts with."""

from typing import Any

from support.workloads import Object, container

PROBE = "wherry.test/probe:1"
BUSYBOX = "wherry.test/busybox:1"
# As a container's first process, a shell ignores SIGTERM unless told otherwise.
UNTIL_STOPPED = "trap 'exit 0' TERM; sleep 1000000 & wait"


def wasm(*commands: str, **fields: Any) -> Object:
    """Takes the commands of tests/guests/probe.c."""
    return container(PROBE, *commands, **fields)


def native(script: str, name: str, **fields: Any) -> Object:
    return container(BUSYBOX, "sh", "-c", script, name=name, **fields)
