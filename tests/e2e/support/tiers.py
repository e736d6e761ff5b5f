"""Guests that start on quick code the first time, and which code a guest got."""

import re
import uuid
from pathlib import Path

from support.guests import laborious, padded, section

PAST_THE_THRESHOLD = 600_000


def large(wasm: Path) -> bytes:
    """The same guest, large enough for the quick tier, as no cache has seen it."""
    return padded(wasm, uuid.uuid4().bytes + bytes(PAST_THE_THRESHOLD))


def slow_to_optimise(component: Path) -> bytes:
    """As `large`, with a module that it never uses. A test has time to get hold of its compiler."""
    return large(component) + section(1, laborious(8))


def quick_starts(log: str) -> int:
    """How many guests the shims' log shows to have started on quick code."""
    return len(re.findall(r"compiling .* to optimised code in the background", log))
