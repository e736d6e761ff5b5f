"""OCI images for tests, built without the project's own tool."""

import dataclasses
import functools
import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from support.deps import need

WASM_LAYER = "application/wasm"
RUNWASI_LAYER = "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm"
OCI_CONFIG = "application/vnd.oci.image.config.v1+json"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
TAR_LAYER = "application/vnd.oci.image.layer.v1.tar"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


@dataclasses.dataclass(frozen=True)
class Link:
    target: str


# A Path is copied with its mode. A TarInfo gives any other kind of file.
Files = Mapping[str, bytes | str | Path | Link | tarfile.TarInfo]


@dataclasses.dataclass(frozen=True)
class Layer:
    data: bytes
    media_type: str = WASM_LAYER
    title: str | None = None


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def tar(files: Files) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, content in files.items():
            info = content if isinstance(content, tarfile.TarInfo) else tarfile.TarInfo()
            info.name = name.lstrip("/")
            data = b""
            if isinstance(content, Link):
                info.type, info.linkname = tarfile.SYMTYPE, content.target
            elif isinstance(content, Path):
                data, info.mode = content.read_bytes(), content.stat().st_mode & 0o777
            elif not isinstance(content, tarfile.TarInfo):
                data = content.encode() if isinstance(content, str) else content
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return output.getvalue()


class Image:
    """An image with one manifest. Its default name follows its content, so equal images are imported once."""

    def __init__(
        self, layers: Sequence[Layer], config: Mapping[str, Any], config_type: str = OCI_CONFIG, name: str | None = None
    ) -> None:
        self.blobs: dict[str, bytes] = {}
        described = [self._add(layer.data, layer.media_type, layer.title) for layer in layers]
        manifest = {
            "schemaVersion": 2,
            "mediaType": OCI_MANIFEST,
            "config": self._add(json.dumps(config).encode(), config_type),
            "layers": described,
        }
        self.manifest = self._add(json.dumps(manifest).encode(), OCI_MANIFEST)
        self.name = name or f"wherry.test/image:{self.manifest['digest'][7:19]}"

    def _add(self, data: bytes, media_type: str, title: str | None = None) -> dict[str, Any]:
        key = digest(data)
        self.blobs[key] = data
        annotations = {"annotations": {"org.opencontainers.image.title": title}} if title else {}
        return {"mediaType": media_type, "digest": key, "size": len(data), **annotations}

    def archive(self) -> bytes:
        """An OCI layout as a tar file, which `ctr images import` takes."""
        entry = self.manifest | {"annotations": {"io.containerd.image.name": self.name}}
        return tar(
            {
                "oci-layout": json.dumps({"imageLayoutVersion": "1.0.0"}),
                "index.json": json.dumps({"schemaVersion": 2, "manifests": [entry]}),
                **{f"blobs/{key.replace(':', '/')}": data for key, data in self.blobs.items()},
            }
        )


def rootfs_image(
    files: Files | list[Files], entrypoint: Sequence[str] = (), name: str | None = None, **config: Any
) -> Image:
    """An ordinary Linux image, of one layer or a list of them. `config` adds keys such as Env, User or WorkingDir."""
    layers = [tar(layer) for layer in (files if isinstance(files, list) else [files])]
    document = {
        "architecture": ARCHITECTURE,
        "os": "linux",
        "config": {"Entrypoint": list(entrypoint), **config},
        "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]},
    }
    return Image([Layer(layer, TAR_LAYER) for layer in layers], document, name=name)


def wasm_image(
    *modules: Path | Layer, entrypoint: Sequence[str] = ("app.wasm",), name: str | None = None, **config: Any
) -> Image:
    """An image of Wasm layers, with no file system."""
    layers = [Layer(each.read_bytes(), title=each.name) if isinstance(each, Path) else each for each in modules]
    document = {
        "architecture": "wasm",
        "os": "wasip1",
        "config": {"Entrypoint": list(entrypoint), **config},
        "rootfs": {"type": "layers", "diff_ids": []},
        "layerDigests": [digest(layer.data) for layer in layers],
    }
    return Image(layers, document, name=name)


def busybox_files() -> Files:
    tools = "sh cat cp echo env grep head hostname id kill ls ps readlink sleep stat stty touch true tty wget"
    return {
        "bin/busybox": need("busybox") / "bin/busybox",
        **{f"bin/{tool}": Link("busybox") for tool in tools.split()},
    }


@functools.cache
def busybox_image() -> Image:
    return rootfs_image(busybox_files(), Env=["PATH=/bin"], Cmd=["sh"])


@functools.cache
def pause_image() -> Image:
    hold = "trap 'exit 0' TERM; sleep 1000000 & wait"
    return rootfs_image(busybox_files(), ["/bin/sh", "-c", hold], name="wherry.test/pause:1", Env=["PATH=/bin"])
