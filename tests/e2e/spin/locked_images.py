"""Images as `spin registry push` writes them, built without the project's own tool."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any

from support.images import Files, Image, Layer, digest, tar

LOCKED_APP = "application/vnd.fermyon.spin.application.v1+config"
WASM = "application/vnd.wasm.content.layer.v1+wasm"
DATA = "application/vnd.wasm.content.layer.v1+data"
ARCHIVE = "application/vnd.wasm.content.bundle.v1.tar+gzip"


def archive(files: Files) -> Layer:
    return Layer(gzip.compress(tar(files), mtime=0), ARCHIVE)


def by_digest(files: Mapping[str, bytes]) -> list[dict[str, str]]:
    return [{"path": path, "digest": digest(content)} for path, content in files.items()]


def inlined(files: Mapping[str, bytes]) -> list[dict[str, str]]:
    return [{"path": path, "inline": base64.b64encode(content).decode().rstrip("=")} for path, content in files.items()]


def locked_image(
    components: Mapping[str, bytes],
    files: Mapping[str, Sequence[Mapping[str, str]]] | None = None,
    layers: Sequence[Layer] = (),
    trigger_types: Mapping[str, str] | None = None,
) -> Image:
    """Each component is served at /ID/..., and has the `files` of its id."""
    app: dict[str, Any] = {"spin_lock_version": 1, "metadata": {"name": "test"}, "triggers": [], "components": []}
    for name, wasm in components.items():
        kind = (trigger_types or {}).get(name, "http")
        config = {"component": name, **({"route": f"/{name}/..."} if kind == "http" else {"channel": "news"})}
        app["triggers"].append({"id": f"{name}-trigger", "trigger_type": kind, "trigger_config": config})
        source = {"content_type": "application/wasm", "digest": digest(wasm)}
        app["components"].append({"id": name, "source": source, "files": list((files or {}).get(name, ()))})
    locked = json.dumps(app).encode()
    image_config = {
        "architecture": "wasm",
        "os": "wasip1",
        "config": {"Labels": {"com.fermyon.spin.lockedAppDigest": digest(locked)}},
        "rootfs": {"type": "layers", "diff_ids": []},
    }
    return Image(
        [*(Layer(wasm, WASM) for wasm in components.values()), *layers, Layer(locked, LOCKED_APP)], image_config
    )
