"""Tells wasi-testsuite's runner how to run one test with `ctr run`."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from support import specs
from support.deps import runtime_name
from support.tiers import large

ENGINE = os.environ["WHERRY_ENGINE"]
IS_QUICK = os.environ["WHERRY_TIER"] == "quick"


def get_name() -> str:
    return "wherry"


def get_version() -> str:
    return ENGINE


def get_wasi_versions() -> list[str]:
    return ["wasm32-wasip1", "wasm32-wasip3"]


def get_wasi_worlds() -> list[str]:
    return ["wasi:cli/command", "wasi:http/service"]


def get_timeout_seconds() -> float:
    return 60


def compute_argv(
    test: str, invocation: tuple[list[str], dict[str, str], Path | None], proposals: list[str], world: str, version: str
) -> list[str]:
    args, env, root = invocation
    if world == "wasi:http/service":
        # The runner reads the port from the first line of stderr. A server that a failed test leaves keeps its own.
        env = env | {"WASMTIME_HTTP_PROXY_SOCKET_ADDR": "127.0.0.1:0"}
    bundle = Path(tempfile.mkdtemp(prefix="bundle", dir="/var/lib"))
    rootfs = bundle / "rootfs"
    # Preview 1's tests want their folder at `/`. The others want `..` to lead out of it, which a root's cannot.
    preopen = "/" if version == "wasm32-wasip1" else "/data"
    if root:
        shutil.copytree(root, rootfs / preopen.lstrip("/"), symlinks=True)
    rootfs.mkdir(exist_ok=True)
    (rootfs / Path(test).name).write_bytes(large(Path(test)) if IS_QUICK else Path(test).read_bytes())

    name = Path(test).stem.replace("_", "-")
    changes = {
        "root": {"path": str(rootfs)},
        "process": {"env": [f"{key}={value}" for key, value in env.items()]},
        "annotations": {
            "wherry/preopens": preopen if root else "",
            "wherry/wait_for_compile": str(not IS_QUICK).lower(),
        },
        # The runner's clients and servers are on the host's loopback.
        "linux": {"namespaces": [each for each in specs.namespaces() if each["type"] != "network"]},
    }
    (bundle / "spec.json").write_text(json.dumps(specs.merge(specs.default(Path(test).name, *args), changes)))
    return ["ctr", "run", "--rm", "--runtime", runtime_name(ENGINE), "--config", str(bundle / "spec.json"), name]
