"""Every format runs: from an archive and from a registry, on both containerds, under ctr and in a pod."""

import dataclasses
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from image_kit import (
    CONTENT_LAYER,
    Archive,
    behind_index,
    import_archive,
    import_for_cri,
    oras,
    oras_layout,
    output_in_pod,
    output_of,
    saying,
)

from support.containerd import OLDEST
from support.ctr import new_id
from support.guests import guest
from support.images import ARCHITECTURE, TAR_LAYER, Image, Layer, digest, tar, wasm_image
from support.protocols import RpcError
from support.registry import Registry
from support.tool import wherry

pytestmark = [pytest.mark.one_engine, pytest.mark.both_containerds]


@dataclasses.dataclass
class Job:
    """An image to make: it is called `name` and prints `word`, which no other test's does."""

    folder: Path
    word: str = dataclasses.field(default_factory=new_id)

    @property
    def name(self) -> str:
        return f"{Registry.ADDRESS}/{self.word}:1"

    @property
    def module(self) -> Path:
        (self.folder / "app.wasm").write_bytes(saying(self.word))
        return self.folder / "app.wasm"


def packed(*flags):
    return lambda job: wherry("pack", job.module, "-t", job.name, "-o", "-", *flags, text=False)


def with_files(job):
    (job.folder / "word").write_text(job.word + "\n")
    flags = ["--file", f"{job.folder}/word:/data/", "--arg", "cat", "--arg", "/data/word"]
    return wherry("pack", guest("probe.c"), "-t", job.name, "-o", "-", *flags, text=False)


def tar_builder(*flags):
    def make(job):
        names = ["--repo", Registry.ADDRESS, "--name", job.word, "--tag", "1"]
        wherry(*names, "--module", job.module, "-o", job.folder / "out.tar", *flags, name="oci-tar-builder")
        return (job.folder / "out.tar").read_bytes()

    return make


def older_layer_type(job):
    return wasm_image(Layer(saying(job.word), CONTENT_LAYER), name=job.name).archive()


def indexed(job):
    images = {"linux/s390x": wasm_image(Layer(saying("wrong"))), f"linux/{ARCHITECTURE}": wasm_image(job.module)}
    return behind_index(job.name, images)


def converted(job):
    return wherry("convert", oras_layout(job.folder, saying(job.word)), "-t", job.name, text=False)


FORMATS: dict[str, Callable[[Job], bytes]] = {
    "default": packed(),
    "with-files": with_files,
    "rootfs": packed("--format", "rootfs"),
    "artifact": packed("--format", "artifact"),
    "tar-builder": tar_builder(),
    "tar-builder-artifact": tar_builder("--as-artifact"),
    "older-layer-type": older_layer_type,
    "index": indexed,
    "converted": converted,
}


def check_it_runs(ctr, cri, job, form):
    done = ctr.run(job.name)
    if form.endswith("artifact"):
        # ctr itself refuses, before any shim is involved.
        assert "unknown image config media type" in done.stderr
    else:
        assert output_of(done) == job.word
    assert output_in_pod(cri, job.name) == job.word


@pytest.mark.parametrize("form", FORMATS)
def test_from_an_archive(ctr, cri, tmp_path, form):
    job = Job(tmp_path)
    archive = FORMATS[form](job)
    import_archive(ctr.containerd, archive)
    import_for_cri(cri, archive, job.name)
    check_it_runs(ctr, cri, job, form)


@pytest.mark.parametrize("form", FORMATS)
def test_from_a_registry(ctr, cri, registry, tmp_path, form):
    job = Job(tmp_path)
    registry.push(FORMATS[form](job), job.name)
    cri.pull(job.name)
    ctr("image", "pull", job.name)
    check_it_runs(ctr, cri, job, form)


def test_by_digest(ctr, cri, registry, tmp_path):
    job = Job(tmp_path)
    archive = packed()(job)
    registry.push(archive, job.name)
    name = f"{job.name.removesuffix(':1')}@{Archive(archive).entry['digest']}"
    ctr("image", "pull", name)
    assert output_of(ctr.run(name)) == job.word
    cri.pull(name)
    assert output_in_pod(cri, name) == job.word


def test_an_artifact_that_oras_published(ctr, cri, registry, tmp_path):
    job = Job(tmp_path)
    layout = oras_layout(tmp_path, saying(job.word))
    registry.host.run(oras(), "cp", "--from-oci-layout", f"{layout}:1", job.name)
    cri.pull(job.name)
    with pytest.raises(RpcError, match="no command specified"):
        output_in_pod(cri, job.name)
    assert output_in_pod(cri, job.name, "dummy") == job.word
    assert output_in_pod(cri, job.name, "") == job.word

    registry.host.run(oras(), "cp", job.name, "--to-oci-layout", f"{tmp_path}/pulled:1")
    pulled = subprocess.run(["tar", "-C", tmp_path / "pulled", "-c", "."], check=True, capture_output=True).stdout
    import_archive(ctr.containerd, wherry("convert", "-t", job.name, input=pulled, text=False))
    assert output_of(ctr.run(job.name)) == job.word


def test_convert_repairs_an_index_with_no_entry_for_linux(ctr, cri, registry, tmp_path):
    job = Job(tmp_path)
    archive = behind_index(job.name, {"wasip1/wasm": wasm_image(job.module)})
    registry.push(archive, job.name)
    with pytest.raises(RpcError, match="no match for platform"):
        cri.pull(job.name)
    registry.push(wherry("convert", input=archive, text=False), job.name)
    cri.pull(job.name)
    assert output_in_pod(cri, job.name) == job.word


def test_convert_repairs_files_that_are_labelled_for_wasi(ctr, cri, registry, tmp_path, containerd_version):
    job = Job(tmp_path)
    files = tar({"app.wasm": job.module})
    config = {
        "architecture": "wasm",
        "os": "wasip1",
        "config": {"Entrypoint": ["/app.wasm"]},
        "rootfs": {"type": "layers", "diff_ids": [digest(files)]},
    }
    archive = Image([Layer(files, TAR_LAYER)], config, name=job.name).archive()
    registry.push(archive, job.name)
    cri.pull(job.name)
    if containerd_version == OLDEST:
        assert output_in_pod(cri, job.name) == job.word
    else:
        with pytest.raises(RpcError, match="parent snapshot .* does not exist"):
            output_in_pod(cri, job.name)
    ctr("image", "pull", job.name)
    assert output_of(ctr.run(job.name)) == job.word

    (tmp_path / "converted.tar").write_bytes(wherry("convert", input=archive, text=False))
    registry.host.run(oras(), "cp", "--from-oci-layout", f"{tmp_path}/converted.tar:1", job.name)
    cri.pull(job.name)
    assert output_in_pod(cri, job.name) == job.word
