"""Waiting for a condition, with a deadline that holds on a loaded machine."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Seconds. Emulated machines set a longer one.
PATIENCE = float(os.environ.get("WHERRY_PATIENCE", "60"))


def wait_for(condition: Callable[[], T | None], what: str | Callable[[], str], timeout: float = PATIENCE) -> T:
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result
