"""What the image tests share: tiny guests, and archives taken apart and put together."""

import io
import json
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from support.containerd import Containerd
from support.cri import NAMESPACE, NODE, Cri
from support.deps import need
from support.guests import wat
from support.host import Arg
from support.images import Image, digest, tar
from support.wait import wait_for

ARTIFACT_CONFIG = "application/vnd.wasm.config.v0+json"
CONTENT_LAYER = "application/vnd.wasm.content.layer.v1+wasm"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
TITLE = "org.opencontainers.image.title"
BLANK = "?" * 32


def saying(word: str) -> bytes:
    """A module that prints `word`, or from its export `other`, that with "other " before it."""
    template = wat(f"""(module
      (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
      (memory (export "memory") 1)
      (data (i32.const 10) "other {BLANK}")
      (func $print (param $from i32)
        (i32.store (i32.const 0) (local.get $from))
        (i32.store (i32.const 4) (i32.sub (i32.const 48) (local.get $from)))
        (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 100))))
      (func (export "_start") (call $print (i32.const 16)))
      (func (export "other") (call $print (i32.const 10))))""")
    assert len(word) < len(BLANK)
    return template.read_bytes().replace(BLANK.encode(), f"{word:31}\n".encode())


def component(imports: Sequence[str], exports: Sequence[str]) -> bytes:
    """A valid component that imports and exports empty instances."""

    def section(kind: int, items: Sequence[bytes]) -> bytes:
        content = bytes([len(items)]) + b"".join(items)
        return bytes([kind, len(content) & 0x7F | 0x80, len(content) >> 7]) + content

    def name(text: str) -> bytes:
        return bytes([0, len(text)]) + text.encode()

    return (
        b"\0asm\x0d\0\1\0"
        + section(7, [b"\x42\0"])
        + section(5, [b"\1\0"])
        + section(10, [name(each) + b"\5\0" for each in imports])
        + section(11, [name(each) + b"\5\0\0" for each in exports])
    )


def members(archive: bytes) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
        return {each.name: file.read() for each in opened if each.isfile() and (file := opened.extractfile(each))}


def blob_path(descriptor: Mapping[str, Any]) -> str:
    return f"blobs/{descriptor['digest'].replace(':', '/')}"


class Archive:
    """The one image of an OCI archive, read without the project's code."""

    def __init__(self, source: Path | bytes) -> None:
        self.files = members(source.read_bytes() if isinstance(source, Path) else source)
        (self.entry,) = json.loads(self.files["index.json"])["manifests"]
        self.name = self.entry["annotations"]["io.containerd.image.name"]
        self.manifest = json.loads(self.blob(self.entry))
        self.config = json.loads(self.blob(self.manifest["config"]))
        self.layers = self.manifest["layers"]
        self.titles = [layer.get("annotations", {}).get(TITLE) for layer in self.layers]

    def blob(self, descriptor: Mapping[str, Any]) -> bytes:
        data = self.files[blob_path(descriptor)]
        assert (digest(data), len(data)) == (descriptor["digest"], descriptor["size"])
        return data


def archive_of(entries: Sequence[Mapping[str, Any]], blobs: Mapping[str, bytes]) -> bytes:
    return tar(
        {
            "oci-layout": json.dumps({"imageLayoutVersion": "1.0.0"}),
            "index.json": json.dumps({"schemaVersion": 2, "manifests": entries}),
            **{blob_path({"digest": key}): data for key, data in blobs.items()},
        }
    )


def behind_index(name: str, images: Mapping[str, Image]) -> bytes:
    """An archive whose image is an index of these, by their OS/ARCHITECTURE."""
    entries = [
        image.manifest | {"platform": dict(zip(("os", "architecture"), platform.split("/"), strict=True))}
        for platform, image in images.items()
    ]
    index = json.dumps({"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": entries}).encode()
    entry = {
        "mediaType": OCI_INDEX,
        "digest": digest(index),
        "size": len(index),
        "annotations": {"io.containerd.image.name": name},
    }
    blobs = {key: data for image in images.values() for key, data in image.blobs.items()}
    return archive_of([entry], {digest(index): index, **blobs})


def oras() -> Path:
    return need("image-tools") / "bin/oras"


def oras_layout(folder: Path, module: bytes) -> Path:
    """The CNCF artifact as its specification has it, assembled by oras under the tag `1`."""
    (folder / "published.wasm").write_bytes(module)
    config = {"created": "2024-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip1"}
    (folder / "config.json").write_text(json.dumps(config | {"layerDigests": [digest(module)]}))
    push: list[str | Path] = [oras(), "push", "--oci-layout", "layout:1", "--config", f"config.json:{ARTIFACT_CONFIG}"]
    subprocess.run([*push, "published.wasm:application/wasm"], cwd=folder, check=True, capture_output=True)
    return folder / "layout"


def import_archive(containerd: Containerd, archive: bytes, *flags: Arg, namespace: str = "default") -> None:
    containerd.ctr("image", "import", *flags, "-", input=archive, text=False, namespace=namespace)


def import_for_cri(cri: Cri, archive: bytes, name: str, *flags: Arg) -> None:
    import_archive(cri.containerd, archive, *flags, namespace=NAMESPACE)
    wait_for(lambda: cri.images.ImageStatus(image={"image": name}).image.id, f"CRI to list {name}")


def output_in_pod(cri: Cri, name: str, *command: str) -> str:
    container = cri.start(cri.run_pod(network=NODE), name, *command)
    assert cri.wait(container).exit_code == 0, cri.logs(container)
    return wait_for(lambda: cri.logs(container), "the container's output").strip()


def output_of(done: subprocess.CompletedProcess[str]) -> str:
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
