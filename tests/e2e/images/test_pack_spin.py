"""`wherry pack spin.toml` writes what `spin registry push` does. None of this needs the Spin shim."""

import base64
import gzip
import json
import os

import pytest
from image_kit import CONTENT_LAYER, Archive, members, saying

from support.images import digest
from support.spin import component, manifest, write_app
from support.tool import refusal, run_tool, wherry

LOCKED_APP = "application/vnd.fermyon.spin.application.v1+config"
DATA = "application/vnd.wasm.content.layer.v1+data"
ARCHIVE = "application/vnd.wasm.content.bundle.v1.tar+gzip"
ALL_OF_STATIC = {"files": ["static/**/*"]}


@pytest.fixture
def write(tmp_path):
    def write(text, files=None):
        return write_app(tmp_path / "app", text, {"a.wasm": saying("a"), "b.wasm": saying("b"), **(files or {})})

    return write


def packed(path, *flags):
    archive = Archive(wherry("pack", path, "-t", "wherry.test/app:1", "-o", "-", *flags, text=False))
    (locked,) = (layer for layer in archive.layers if layer["mediaType"] == LOCKED_APP)
    return archive, json.loads(archive.blob(locked))


def types_of(archive):
    return [layer["mediaType"] for layer in archive.layers]


def test_the_image_has_spins_layers_config_and_annotations(write):
    small, large = b"s" * 128, b"l" * 129
    about = 'description = "A shop"\nauthors = ["One", "Two"]'
    text = manifest(about, component("b", **ALL_OF_STATIC), component("a"), component("again", "b", **ALL_OF_STATIC))
    archive, app = packed(write(text, {"static/small": small, "static/d/large": large, "static/same": large}))

    assert types_of(archive) == [CONTENT_LAYER, DATA, CONTENT_LAYER, LOCKED_APP]
    assert [archive.blob(layer) for layer in archive.layers[:3]] == [saying("b"), large, saying("a")]
    assert (archive.config["os"], archive.config["architecture"]) == ("wasip1", "wasm")
    assert archive.config["rootfs"] == {"type": "layers", "diff_ids": []}
    assert archive.config["config"]["Labels"]["com.fermyon.spin.lockedAppDigest"] == archive.layers[-1]["digest"]
    assert {key.removeprefix("org.opencontainers.image."): v for key, v in archive.manifest["annotations"].items()} == {
        "title": "test",
        "version": "1.2.3",
        "description": "A shop",
        "authors": "One, Two",
    }
    assert app["spin_lock_version"] == 0
    assert app["components"][0] == {
        "id": "b",
        "source": {"content_type": "application/wasm", "digest": digest(saying("b"))},
        "files": [
            {"path": "static/d/large", "digest": digest(large)},
            {"path": "static/same", "digest": digest(large)},
            {"path": "static/small", "digest": digest(small), "inline": base64.b64encode(small).decode().rstrip("=")},
        ],
    }


def test_files_are_archived_only_above_500_layers(write):
    files = {f"static/{number}": f"{number:200}".encode() for number in range(498)}
    text = manifest(component("a", **ALL_OF_STATIC))
    assert types_of(packed(write(text, files))[0]) == [CONTENT_LAYER, *[DATA] * 498, LOCKED_APP]

    files |= {"static/one/more": b"m" * 200, "static/small": b"s"}
    archive, app = packed(write(text, files))
    assert types_of(archive) == [CONTENT_LAYER, ARCHIVE, LOCKED_APP]
    assert members(gzip.decompress(archive.blob(archive.layers[1]))) == files
    assert {file["path"]: file["digest"] for file in app["components"][0]["files"]} == {
        path: digest(content) for path, content in files.items()
    }


def test_the_same_app_gives_the_same_bytes_wherever_it_is(write, tmp_path):
    folder = write(manifest(component("a", files=["**/*"])), {"static/x": "x" * 200}).parent
    wherry("pack", "spin.toml", "-t", "app", "-o", "app.tar", cwd=folder)
    first = (folder / "app.tar").read_bytes()
    moved = folder.rename(tmp_path / "moved")
    os.utime(moved / "static/x", (1, 1))
    wherry("pack", moved, "-t", "app", "-o", moved / "app.tar")
    assert (moved / "app.tar").read_bytes() == first


def test_flags_add_to_the_container(write, tmp_path):
    (tmp_path / "runtime-config.toml").write_text("# Empty.\n")
    flags = "--file", tmp_path / "runtime-config.toml", "--env", "SPIN_VARIABLE_A=b", "--annotation", "k=v"
    archive, _ = packed(write(manifest(component("a"))), *flags)
    assert (archive.config["os"], archive.config["config"]["Env"]) == ("linux", ["SPIN_VARIABLE_A=b"])
    assert archive.manifest["annotations"]["k"] == "v"
    files = gzip.decompress(archive.blob(archive.layers[-1]))
    assert members(files) == {"runtime-config.toml": b"# Empty.\n"}
    assert archive.config["rootfs"]["diff_ids"] == [digest(files)]


def test_an_app_that_only_spin_serves_is_packed_with_a_note(write, tmp_path):
    path = write(manifest(component("a"), '[[trigger.redis]]\nchannel = "news"\ncomponent = "a"'))
    done = run_tool("pack", path, "-t", "app", "-o", tmp_path / "app.tar")
    assert done.returncode == 0
    assert 'Wherry will refuse it as a whole: the trigger "a-redis-trigger" is of the type "redis"' in done.stderr


@pytest.mark.parametrize(
    ("tables", "flags", "words"),
    [
        (component("unbuilt"), [], "unbuilt.wasm for the component unbuilt; build it first"),
        (component("text"), [], "text.wasm is not a Wasm module or component"),
        (component("a", file=[]), [], "line 10: component.a.file is unknown"),
        (component("a", files=["absent"]), [], 'absent", which is no file or folder'),
        (component("a", files=["odd/*"]), [], "not UTF-8"),
        (component("a"), ["--format", "rootfs"], "leave out --format"),
        (component("a"), ["b.wasm"], "leave out the other files"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(write, tmp_path, tables, flags, words):
    path = write(manifest(tables), {"text.wasm": "words", os.fsdecode(b"odd/\xff"): ""})
    assert words in refusal("pack", path, *flags, "-t", "app", "-o", tmp_path / "app.tar")
    assert not (tmp_path / "app.tar").exists()


def test_no_component_is_overwritten(write):
    path = write(manifest(component("a")))
    assert "would overwrite its input" in refusal("pack", path, "-t", "app", "-o", path.with_name("a.wasm"))
