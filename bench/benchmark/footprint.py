"""What the processes that a measure started cost while they idle."""

import contextlib
import re
import time
from pathlib import Path

from support.host import Host


def field_sum(path: Path, *fields: str) -> int:
    return sum(map(int, re.findall(rf"^(?:{'|'.join(fields)}):\s+(\d+)", path.read_text(), re.MULTILINE)))


def memory_is_short() -> bool:
    meminfo = Path("/proc/meminfo")
    return field_sum(meminfo, "MemAvailable") < field_sum(meminfo, "MemTotal") / 2


class Footprint:
    """Covers every process of the host that starts after this object: shims, their helpers and containers."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._before = set(host.processes())
        self._until: set[int] | None = None

    def close(self) -> "Footprint":
        """Leaves out the processes that start from now on."""
        self._until = set(self._host.processes())
        return self

    def _sum(self, pattern: str, *fields: str) -> int:
        total = 0
        for pid in (self._until or set(self._host.processes())) - self._before:
            for path in self._host.proc(pid).glob(pattern):
                with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                    total += field_sum(path, *fields)
        return total

    def pss(self) -> float:
        """In MiB."""
        return self._sum("smaps_rollup", "Pss", "SwapPss") / 1024

    def anonymous(self) -> float:
        """In MiB."""
        return self._sum("status", "RssAnon") / 1024

    def wakeups(self, seconds: float) -> float:
        """Context switches of all threads, in a minute."""
        fields = "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"
        start, before = time.monotonic(), self._sum("task/*/status", *fields)
        time.sleep(seconds)
        elapsed = time.monotonic() - start
        # A thread that ends takes its count along.
        return max(0, self._sum("task/*/status", *fields) - before) * 60 / elapsed
