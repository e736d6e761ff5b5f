"""A pod starts from each format of image."""

import pytest

from support.guests import guest
from support.images import WASM_LAYER, Image, Layer, wasm_image
from support.wait import wait_for
from support.workloads import container, pod

OLDER_LAYER = "application/vnd.wasm.content.layer.v1+wasm"
ARTIFACT_CONFIG = "application/vnd.wasm.config.v0+json"


@pytest.fixture(scope="module")
def containers(cluster):
    probe = guest("probe.c")
    images = {
        form: cluster.pack(probe, f"wherry.test/{form}:1", "--format", form) for form in ["wasm", "artifact", "rootfs"]
    }

    archive = cluster.host.new_dir() / "image.tar"
    names = ["--repo", "wherry.test", "--name", "runwasi", "--tag", "1"]
    cluster.host.run("oci-tar-builder", *names, "--module", probe, "--out-path", archive)
    images["runwasi"] = cluster.import_archive(archive, "wherry.test/runwasi:1")
    images["older"] = cluster.cri.load(wasm_image(Layer(probe.read_bytes(), OLDER_LAYER)))

    files = cluster.host.new_dir()
    (files / "note").write_text("files\n")
    with_files = cluster.pack(probe, "wherry.test/files:1", "--file", f"{files / 'note'}:/note")
    # As others publish it: with no entrypoint.
    config = {"architecture": "wasm", "os": "wasip1"}
    published = cluster.cri.load(Image([Layer(probe.read_bytes(), WASM_LAYER)], config, ARTIFACT_CONFIG))

    return [
        *(container(image, "echo", name, name=name) for name, image in images.items()),
        container(with_files, "cat", "/note", name="files"),
        container(published, "echo", "published", name="published", command=["anything"]),
        container(images["artifact"], "echo", "command", name="command", command=["anything"]),
        container(images["artifact"], name="hello"),
    ]


def test_every_format_runs(app, containers):
    app.create(pod(*containers))
    wait_for(lambda: app.pod()["status"]["phase"] in {"Succeeded", "Failed"}, app.describe)
    names = [each["name"] for each in containers]
    assert [app.logs(name) for name in names] == [f"{name}\n" for name in names], app.describe()
    assert app.pod()["status"]["phase"] == "Succeeded"
