"""Reading images that others made, whole or damaged."""

import gzip
import json
import subprocess
import tarfile

import pytest
from image_kit import (
    ARTIFACT_CONFIG,
    OCI_INDEX,
    Archive,
    archive_of,
    behind_index,
    blob_path,
    component,
    members,
    oras,
    oras_layout,
    saying,
)

from support.deps import built_engines
from support.guests import guest, native
from support.images import OCI_CONFIG, TAR_LAYER, Image, Layer, Link, digest, rootfs_image, tar, wasm_image
from support.tool import inspect, refusal, wherry

NAME = "example.com/app:1"


def artifact(module=None, name=NAME, **config):
    module = module or saying("app")
    config = {"architecture": "wasm", "os": "wasip1", "layerDigests": [digest(module)], **config}
    return Image([Layer(module)], config, ARTIFACT_CONFIG, name)


def config_of(image):
    return json.loads(image.blobs[json.loads(image.blobs[image.manifest["digest"]])["config"]["digest"]])


def convert(archive, *flags):
    return Archive(wherry("convert", *flags, input=archive, text=False))


@pytest.fixture
def saved(tmp_path):
    def save(data, name="input"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def objections(path):
    return [objection["id"] for image in inspect(path)["images"] for objection in image["objections"]]


def test_convert_keeps_the_blob_and_what_the_publisher_set(saved):
    settings = {"Env": ["A=b"], "Labels": {"team": "x"}}
    image = convert(artifact(author="someone", config=settings).archive())
    assert image.name == NAME
    assert [layer["digest"] for layer in image.layers] == [digest(saying("app"))]
    assert image.blob(image.layers[0]) == saying("app")
    assert image.manifest["config"]["mediaType"] == OCI_CONFIG
    assert image.config["author"] == "someone"
    assert image.config["config"]["Env"] == ["A=b"]
    assert image.config["config"]["Labels"]["team"] == "x"
    assert image.config["config"]["Entrypoint"] == image.titles == ["app.wasm"]
    assert objections(saved(tar(image.files))) == []


def test_every_form_of_the_input_converts_alike(tmp_path, saved):
    layout = oras_layout(tmp_path, saying("app"))
    archive = subprocess.check_output(["tar", "-C", layout, "-c", "."])
    wherry("convert", layout, "-t", NAME, "-o", tmp_path / "out.tar")
    expected = (tmp_path / "out.tar").read_bytes()
    assert Archive(expected).titles == ["published.wasm"]
    for data in archive, gzip.compress(archive), expected:
        assert wherry("convert", saved(data), "-t", NAME, text=False) == expected
        assert wherry("convert", "-", "-t", NAME, "-o", "-", input=data, text=False) == expected
    assert "choose one with -t" in refusal("convert", layout)


def test_convert_finds_wasm_that_oras_pushed_with_its_default_types(app, tmp_path):
    subprocess.run([oras(), "push", "--oci-layout", "layout:1", "app.wasm"], cwd=tmp_path, check=True)
    assert "no-wasm" in objections(tmp_path / "layout")
    wherry("convert", tmp_path / "layout", "-t", NAME, "-o", tmp_path / "out.tar")
    assert [(layer["mediaType"], layer["digest"]) for layer in Archive(tmp_path / "out.tar").layers] == [
        ("application/wasm", digest(app.read_bytes()))
    ]
    assert objections(tmp_path / "out.tar") == []


def test_convert_never_guesses_between_images(saved):
    images = [artifact(saying(word), f"example.com/{word}:1") for word in ("one", "two")]
    entries = [image.manifest | {"annotations": {"io.containerd.image.name": image.name}} for image in images]
    archive = archive_of(entries, images[0].blobs | images[1].blobs)
    message = refusal("convert", saved(archive))
    assert all(part in message for part in ("--select", "example.com/one:1", "example.com/two:1"))
    for choice in "example.com/two:1", images[1].manifest["digest"]:
        assert convert(archive, "--select", choice).layers[0]["digest"] == digest(saying("two"))


def test_convert_refuses_what_is_no_wasm_image(app, saved):
    assert "`wherry pack`" in refusal("convert", app)
    assert TAR_LAYER in refusal("convert", saved(rootfs_image({"a": "b"}).archive()))
    assert "native" in refusal("convert", saved(artifact(native("probe.c").read_bytes()).archive()))


def changed(path, data):
    return lambda files: tar(files | {path: data})


def special(kind, target):
    info = tarfile.TarInfo()
    info.type, info.linkname = kind, target
    return info


def layer_path():
    return blob_path({"digest": digest(saying("app"))})


def index_naming(files, **fields):
    index = json.loads(files["index.json"])
    index["manifests"][0] |= fields
    return tar(files | {"index.json": json.dumps(index)})


def nested(files, depth, width):
    blobs = {"sha256:" + path.rpartition("/")[2]: data for path, data in files.items() if path.startswith("blobs")}
    entry = json.loads(files["index.json"])["manifests"][0]
    for _ in range(depth):
        index = json.dumps({"manifests": [entry] * width}).encode()
        blobs[digest(index)] = index
        entry = {"mediaType": OCI_INDEX, "digest": digest(index), "size": len(index)}
    return archive_of([entry], blobs)


DAMAGE = {
    "empty": (lambda files: b"", "is empty"),
    "not-tar": (lambda files: b"x" * 5000, "not a tar archive"),
    "cut-gzip": (lambda files: gzip.compress(tar(files))[:-200], "truncated"),
    "wrong-digest": (lambda files: tar(files | {layer_path(): saying("bad")}), "is damaged: the blob sha256:"),
    "wrong-size": (lambda files: index_naming(files, size=7), "bytes, not 7"),
    "missing-blob": (lambda files: tar({k: v for k, v in files.items() if k != layer_path()}), "lacks the blob"),
    "dots": (changed("blobs/../../outside", "x"), '"../outside" points outside'),
    "symlink": (lambda files: tar(files | {layer_path(): Link("/etc/hostname")}), "points outside"),
    "relative-symlink": (changed("blobs/x", Link("../../outside")), "points outside"),
    "hard-link": (changed("blobs/x", special(tarfile.LNKTYPE, "../outside")), "points outside"),
    "path-as-digest": (lambda files: index_naming(files, digest="sha256:../../../outside"), "malformed digest"),
    "bad-json": (changed("index.json", "{"), "not valid JSON"),
    "huge-index": (changed("index.json", " " * (5 << 20)), "limit of 4.0 MiB"),
    "deep": (lambda files: nested(files, 10, 1), "8 levels"),
    "wide": (lambda files: nested(files, 7, 30), "1024 manifests"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_archive_gets_a_clear_error(saved, tmp_path, damage):
    make, message = DAMAGE[damage]
    path = saved(make(members(artifact().archive())))
    assert message in refusal("inspect", path)
    assert message in refusal("convert", path, "-o", tmp_path / "out.tar")
    assert list(tmp_path.iterdir()) == [path]


def test_an_archive_cut_anywhere_is_called_truncated(app, saved):
    whole = wherry("pack", app, "-t", NAME, "-o", "-", text=False)
    for size in range(128, whole.index(b'"manifests"'), 128):
        assert "truncated" in refusal("inspect", saved(whole[:size])), size


def test_a_layouts_link_to_the_outside_is_refused(app, tmp_path):
    layout = oras_layout(tmp_path, app.read_bytes())
    (layout / layer_path()).unlink()
    (layout / layer_path()).symlink_to(app)
    assert "points outside" in refusal("convert", layout, "-t", NAME)


def test_inspect_describes_a_module():
    path = guest("probe.c")
    report = inspect(path)
    assert (report["kind"], report["digest"]) == ("module", digest(path.read_bytes()))
    assert report["imports"] == ["wasi_snapshot_preview1"]
    assert {"_start", "health"} <= set(report["exports"])
    assert all(report["engines"][engine]["runs"] for engine in built_engines())
    assert "wasmtime   runs it" in wherry("inspect", path)


def test_inspect_describes_an_images_components(saved, tmp_path):
    main = saved(component(["example:math/add@1.0.0"], ["wasi:cli/run@0.2.0"]), "main.wasm")
    library = saved(component([], ["example:math/add@1.0.2"]), "math.wasm")
    wherry("pack", main, library, "-t", NAME, "-o", tmp_path / "app.tar")
    (image,) = inspect(tmp_path / "app.tar")["images"]
    assert [(wasm["kind"], wasm["imports"]) for wasm in image["wasm"]] == [
        ("component", ["example:math/add@1.0.0"]),
        ("component", []),
    ]


def test_inspect_looks_inside_an_ordinary_image(saved):
    files = {"bin/app.wasm": saying("app"), "etc/link": Link("/proc/mounts")}
    (image,) = inspect(saved(rootfs_image(files, ["app.wasm#other"], Env=["PATH=/bin"]).archive()))["images"]
    assert image["format"] == "rootfs"
    assert [(wasm["name"], wasm["exports"]) for wasm in image["wasm"]] == [
        ("/bin/app.wasm", ["memory", "_start", "other"])
    ]
    assert image["objections"] == []


def reconfigured(image, layers, **changes):
    config = {key: value for key, value in (config_of(image) | changes).items() if value is not None}
    return Image(layers, config, name=NAME).archive()


def objectionable(kind):
    layer = Layer(saying("app"))
    good = wasm_image(layer, name=NAME)
    files = {"app.wasm": layer.data}
    named = {"annotations": {"io.containerd.image.name": NAME}}
    return {
        "config-type": artifact(config={"Entrypoint": ["app.wasm"]}).archive(),
        "no-command": wasm_image(layer, entrypoint=[], name=NAME).archive(),
        "import-platform": archive_of(
            [good.manifest | named | {"platform": {"os": "wasip1", "architecture": "wasm"}}], good.blobs
        ),
        "index-platform": behind_index(NAME, {"wasip1/wasm": good}),
        "diff-ids": reconfigured(good, [layer], rootfs={"type": "layers", "diff_ids": [digest(layer.data)]}),
        "unpack-platform": reconfigured(
            rootfs_image(files, ["/app.wasm"]), [Layer(tar(files), TAR_LAYER)], os="wasip1", architecture="wasm"
        ),
        "shared-config": reconfigured(good, [layer], layerDigests=None),
        "no-name": archive_of([good.manifest], good.blobs),
        "other-layers": reconfigured(good, [Layer(saying("swapped"))]),
        "no-wasm": wasm_image(Layer(b"{}", "application/json")).archive(),
        "which-wasm": wasm_image(Layer(saying("a"), title="a.wasm"), Layer(saying("b"), title="b.wasm")).archive(),
        "not-wasm": wasm_image(Layer(b"\x7fELF....")).archive(),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    ["config-type", "no-command", "import-platform", "index-platform", "diff-ids", "unpack-platform", "shared-config"]
    + ["no-name"],
)
def test_inspect_objects_and_convert_mends(saved, kind):
    path = saved(objectionable(kind))
    assert objections(path) == [kind]
    assert "wherry convert" in wherry("inspect", path)
    assert objections(saved(wherry("convert", path, "-t", NAME, text=False))) == []


@pytest.mark.parametrize("kind", ["other-layers", "no-wasm", "which-wasm", "not-wasm"])
def test_inspect_objects_to_what_the_shim_refuses(saved, kind):
    assert objections(saved(objectionable(kind))) == [kind]


def test_convert_does_not_vouch_for_swapped_layers(saved):
    assert "made for other layers" in refusal("convert", saved(objectionable("other-layers")))


def test_an_images_text_cannot_drive_the_terminal(saved):
    path = saved(wasm_image(Layer(saying("app"), title="a\x1b[2J\nproblems none")).archive())
    shown = wherry("inspect", path)
    assert "\x1b" not in shown
    assert r"a\x1b[2J\x0aproblems none" in shown
