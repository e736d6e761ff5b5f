"""Chooses the tests that suit a shim, by what it says of itself.

A test that is left out is deselected and reported with its reason. That holds for Wherry's own shims, and for any other
that scripts/test-shim is given.
"""

import fnmatch
import functools
import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

import pytest

from support import deps

# What a test may need, and what to say of a shim that lacks it.
WASI = "it does not provide WASI preview 1"
LIBRARY_WASI = "its WASI lacks wasi_unstable, and so is not the library's"
COMPILER = "it compiles nothing"
BACKGROUND = "it does not compile in the background"
PREOPENS = "it does not enforce preopens"
NETWORK = "it does not enforce network"
ALLOWED_HOSTS = "it does not enforce allowed_hosts"
TOOL = "they need a build of the wherry tool"

# What the tests under tests/e2e need. The first pattern that matches counts. With --shim, a test that is named here in
# full runs whichever engines it is marked for.
NEEDS: dict[str, set[str]] = {
    "behaviour/test_cache.py::test_a_background_compile_serves_the_next_start": {BACKGROUND},
    "behaviour/test_cache.py::*": {WASI, COMPILER},
    "behaviour/test_endings.py::test_endless_recursion_is_a_trap": set(),
    "behaviour/test_endings.py::test_a_hardware_fault_is_a_trap": set(),
    "behaviour/test_endings.py::test_an_invalid_module_is_named": set(),
    "behaviour/test_endings.py::test_a_missing_file_is_named": set(),
    "behaviour/test_module_access.py::test_a_packed_*": {WASI, TOOL},
    "behaviour/test_jail.py::test_allowed_hosts_*": {WASI, ALLOWED_HOSTS},
    "behaviour/test_listen.py::*": {LIBRARY_WASI, NETWORK},
    "behaviour/test_options.py::test_a_mistake_is_named": set(),
    "behaviour/test_options.py::*preopen*": {WASI, PREOPENS},
    "behaviour/test_options.py::test_an_annotation_narrows_*": {WASI, PREOPENS},
    "behaviour/test_options.py::test_ctr_passes_*": {WASI, PREOPENS},
    "behaviour/test_options.py::test_cri_passes_*": {WASI, PREOPENS},
    "behaviour/test_pods.py::*pause*": set(),
    "behaviour/test_task_api.py::test_the_shim_*": set(),
    "behaviour/test_wasi.py::*preopen*": {LIBRARY_WASI, PREOPENS},
    "behaviour/test_wasi.py::test_relative_paths_*": {LIBRARY_WASI, PREOPENS},
    "behaviour/test_wasi.py::test_network_options": {LIBRARY_WASI, NETWORK, ALLOWED_HOSTS},
    "behaviour/test_wasi.py::*": {LIBRARY_WASI},
    "behaviour/*": {WASI},
    "cli/test_cache_commands.py::*": {COMPILER},
    "faults/test_hostile.py::test_compiled_code_is_not_taken_as_a_module": {COMPILER},
    "images/test_image_source.py::test_code_that_the_engine_itself_compiled_*": {COMPILER},
    "tracing/test_tracing.py::test_the_compile_span_*": {COMPILER},
}


@functools.cache
def description(shim: Path) -> Any:
    return json.loads(subprocess.check_output([shim, "describe"]))


def abilities(described: Any) -> set[str]:
    imports = [provided["name"] for provided in described["imports"] if "plugin" not in provided]
    enforces = described["enforces"]

    def provides(module: str) -> bool:
        return any(fnmatch.fnmatchcase(module, pattern) for pattern in imports)

    has = {
        WASI: provides("wasi_snapshot_preview1"),
        LIBRARY_WASI: provides("wasi_unstable"),
        COMPILER: described["compilation"] != "none",
        BACKGROUND: described["compilation"] == "background",
        PREOPENS: enforces["preopens"],
        NETWORK: enforces["network"],
        ALLOWED_HOSTS: enforces["allowed_hosts"],
        TOOL: not deps.outside_shims,
    }
    return {ability for ability, present in has.items() if present}


def adopt(shim: Path) -> str:
    """Makes the tests use a shim from outside the build, and returns its engine's name."""
    named = re.fullmatch(r"containerd-shim-([a-z0-9-]+)-v1", shim.name)
    if not named or not shim.is_file():
        raise pytest.UsageError(f"{shim} is not a file named containerd-shim-NAME-v1")
    # Given -v, a shim that lacks the action prints its version and does nothing else.
    ask = [deps.ROOT / "scripts/test-host", "env", "-i", shim, "-v", "describe"]
    done = subprocess.run(list(map(str, ask)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise pytest.UsageError(
            f"{shim} does not run in the private test host, which hides /opt, /run and most of /var, "
            f"and sets no LD_LIBRARY_PATH:\n{done.stderr}"
        )
    if not done.stdout.startswith("{"):
        raise pytest.UsageError(f"{shim} does not describe itself; build it with this release of Wherry's library")
    if (name := description(shim)["name"]) != named[1]:
        raise pytest.UsageError(f"{shim} calls its engine {name}, so the file must be containerd-shim-{name}-v1")
    deps.outside_shims[name] = shim
    return str(name)


def name_of(item: pytest.Item) -> str:
    """The test's name as NEEDS has it, without its parameters."""
    return f"{item.path.relative_to(deps.ROOT / 'tests/e2e')}::{item.name.partition('[')[0]}"


def pattern_for(name: str) -> str | None:
    return next((pattern for pattern in NEEDS if fnmatch.fnmatchcase(name, pattern)), None)


def _engine_of(item: pytest.Item) -> str | None:
    callspec = getattr(item, "callspec", None)
    return callspec.params.get("engine") if callspec else None


def _reason_to_leave_out(item: pytest.Item, engine: str) -> str | None:
    name = name_of(item)
    only = item.get_closest_marker("engines")
    if only and engine not in only.args and name not in NEEDS:
        return f"they are for {' and '.join(only.args)} alone"
    if not (needs := NEEDS.get(pattern_for(name) or "")) or engine == "runc":
        return None
    try:
        described = description(deps.shim_path(engine))
    except FileNotFoundError:
        return None  # The test runs, and fails for want of its shim.
    return min(needs - abilities(described), default=None)


class Selection:
    """A pytest plugin."""

    def __init__(self) -> None:
        self._left_out: dict[tuple[str, str], list[str]] = defaultdict(list)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        kept, dropped = [], []
        for item in items:
            if (engine := _engine_of(item)) and (reason := _reason_to_leave_out(item, engine)):
                self._left_out[engine, reason].append(name_of(item))
                dropped.append(item)
            else:
                kept.append(item)
        config.hook.pytest_deselected(items=dropped)
        items[:] = kept

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for (engine, reason), names in sorted(self._left_out.items()):
            terminalreporter.line(f"Left out {len(names)} for {engine}, because {reason}")
            for name in sorted(set(names)) if terminalreporter.verbosity > 0 else []:
                terminalreporter.line(f"  {name}")
