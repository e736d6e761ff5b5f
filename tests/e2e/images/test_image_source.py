"""Which Wasm of an image the shim runs, and when it refuses."""

import pytest
from image_kit import Archive, behind_index, import_archive, import_for_cri, output_in_pod, output_of, saying

from support.containerd import ADDRESS
from support.ctr import new_id
from support.deps import need, runtime_name
from support.guests import guest, native
from support.images import RUNWASI_LAYER, Image, Layer, digest, wasm_image
from support.protocols import RpcError
from support.tool import wherry

pytestmark = pytest.mark.one_engine

BARE_CONFIG = {
    "architecture": "wasm",
    "os": "wasip1",
    "config": {"Entrypoint": ["app.wasm"]},
    "rootfs": {"type": "layers", "diff_ids": []},
}


def new_name():
    return f"wherry.test/{new_id()}:1"


def pack(folder, name, words, *flags):
    for word in words:
        (folder / f"{word}.wasm").write_bytes(saying(word))
    return wherry("pack", *(folder / f"{word}.wasm" for word in words), "-t", name, "-o", "-", *flags, text=False)


def start_created(ctr, container):
    """Runs a container that was created earlier, with its output kept in full."""
    log = ctr.containerd.host.new_dir() / "log"
    done = ctr("tasks", "start", "--log-uri", f"file://{log}", container, check=False)
    return done, log.read_text().strip() if log.exists() else ""


def test_with_one_layer_the_path_does_not_matter_and_the_export_does(ctr):
    image = wasm_image(Layer(saying("only"), title="only.wasm"))
    assert output_of(ctr.run(image, "/no/such/file")) == "only"
    assert output_of(ctr.run(image, "")) == "only"
    assert output_of(ctr.run(image, "dummy#other")) == "other only"
    assert output_of(ctr.run(image, "#other")) == "other only"


def test_arg0_picks_one_of_several_modules_by_title(ctr, tmp_path):
    name = new_name()
    import_archive(ctr.containerd, pack(tmp_path, name, ["first", "second"]))
    assert output_of(ctr.run(name)) == "first"
    assert output_of(ctr.run(name, "second.wasm")) == "second"
    assert output_of(ctr.run(name, "/second.wasm#other")) == "other second"
    refused = ctr.run(name, "third.wasm")
    assert refused.returncode != 0
    assert "first.wasm" in refused.stderr
    assert "second.wasm" in refused.stderr


def test_packed_environment_arguments_and_export_reach_the_guest(ctr, tmp_path):
    name = new_name()
    flags = ["--env", 'GREETING=a "b"=c é', "--arg", "env", "--arg", "echo", "--arg=--two words"]
    import_archive(ctr.containerd, wherry("pack", guest("probe.c"), "-t", name, "-o", "-", *flags, text=False))
    lines = output_of(ctr.run(name)).splitlines()
    assert 'GREETING=a "b"=c é' in lines
    assert lines[-1] == "--two words"

    import_archive(ctr.containerd, pack(tmp_path, name, ["app"], "--export", "other"))
    assert output_of(ctr.run(name)) == "other app"


def test_a_layer_of_another_type_is_left_alone(ctr, tmp_path):
    name = new_name()
    (tmp_path / "spin.toml").write_text("x = 1")
    import_archive(ctr.containerd, pack(tmp_path, name, ["app"], "--layer", f"application/toml={tmp_path}/spin.toml"))
    assert output_of(ctr.run(name)) == "app"


def test_an_index_with_only_a_wasi_entry_runs_when_ctr_is_told_the_platform(ctr):
    name = new_name()
    archive = behind_index(name, {"wasip1/wasm": wasm_image(Layer(saying("indexed")))})
    import_archive(ctr.containerd, archive, "--local", "--platform", "wasip1/wasm")
    assert output_of(ctr.run(name, flags=["--platform", "wasip1/wasm"])) == "indexed"


def test_an_image_with_no_usable_layer_names_its_media_types(ctr):
    done = ctr.run(wasm_image(Layer(b"{}", "application/vnd.example.one"), Layer(b"[]", "application/vnd.example.two")))
    assert done.returncode != 0
    assert "application/vnd.example.one" in done.stderr
    assert "application/vnd.example.two" in done.stderr


@pytest.mark.parametrize("media_type", ["application/wasm", RUNWASI_LAYER])
def test_native_code_in_a_layer_is_refused(ctr, media_type):
    done = ctr.run(wasm_image(Layer(native("probe.c").read_bytes(), media_type)))
    assert done.returncode != 0
    assert "native" in done.stderr
    assert done.stdout == ""


def test_code_that_the_engine_itself_compiled_is_refused_as_a_layer(ctr, host):
    cache = host.new_dir("cache")
    assert output_of(ctr.run(wasm_image(Layer(saying("compiled"))), options={"cache_dir": str(cache)})) == "compiled"
    (entry,) = (cache / "entries").iterdir()
    done = ctr.run(wasm_image(Layer(entry.read_bytes())))
    assert done.returncode != 0
    assert "precompiled" in done.stderr
    assert done.stdout == ""


@pytest.mark.both_containerds
@pytest.mark.parametrize("maker", ["pack", "foreign"])
def test_a_moved_tag_never_runs_the_new_module(ctr, engine, tmp_path, maker):
    name, container = new_name(), new_id()

    def archive(word):
        if maker == "pack":
            return pack(tmp_path, name, [word])
        return Image([Layer(saying(word))], BARE_CONFIG, name=name).archive()

    import_archive(ctr.containerd, archive("old"))
    ctr("containers", "create", "--runtime", runtime_name(engine), name, container)
    import_archive(ctr.containerd, archive("new"))
    done, output = start_created(ctr, container)
    assert output == "old" or (output == "" and done.returncode != 0 and name in done.stderr)
    assert output_of(ctr.run(name)) == "new"


@pytest.mark.both_containerds
def test_a_pod_runs_what_it_was_created_from_after_the_tag_moved(cri, tmp_path):
    name = new_name()
    old, new = new_id(), new_id()
    import_for_cri(cri, pack(tmp_path, name, [old]), name)
    container = cri.create(cri.run_pod(), name)
    import_for_cri(cri, pack(tmp_path, name, [new]), name)
    cri.runtime.StartContainer(container_id=container)
    cri.wait_for_log(container, old)
    assert new not in cri.logs(container)


@pytest.mark.both_containerds
def test_images_that_cri_merged_are_never_taken_for_each_other(cri):
    config = BARE_CONFIG | {"author": new_id()}
    images = {word: Image([Layer(saying(word))], config, name=f"wherry.test/{word}-{new_id()}:1") for word in "az"}
    for image in images.values():
        cri.load(image)
    for word, image in images.items():
        try:
            assert output_in_pod(cri, image.name) == word
        except RpcError as refused:
            assert "config" in str(refused)


def test_a_config_made_for_other_layers_is_refused(ctr):
    done = ctr.run(Image([Layer(saying("swapped"))], BARE_CONFIG | {"layerDigests": [digest(saying("meant"))]}))
    assert done.returncode != 0
    assert "layers" in done.stderr
    assert done.stdout == ""


def test_an_unreachable_containerd_is_reported_as_that(ctr, engine, host):
    container = new_id()
    name = ctr.containerd.load(wasm_image(Layer(saying("app"))))
    ctr("containers", "create", "--runtime", runtime_name(engine), name, container)
    # The daemon still serves the socket under its new name, but tells the shim the old one.
    moved = f"{ADDRESS}.moved"
    host.path(ADDRESS).rename(host.path(moved))
    try:
        done = ctr("--address", moved, "tasks", "start", container, check=False)
    finally:
        host.path(moved).rename(host.path(ADDRESS))
    assert done.returncode != 0
    assert "containerd" in done.stderr.replace(ADDRESS, "")
    assert ADDRESS in done.stderr
    assert "app.wasm" not in done.stderr


@pytest.mark.engines("wasmtime")
def test_a_real_component_runs_as_an_artifact_and_once_converted(ctr, cri):
    name = new_name()
    flags = ["--format", "artifact", "--arg", "args", "--arg", "x"]
    archive = wherry("pack", need("rust-components") / "command.wasm", "-t", name, "-o", "-", *flags, text=False)
    interface = Archive(archive).config["component"]
    assert [each.partition("@")[0] for each in interface["exports"]] == ["wasi:cli/run"]
    assert "wasi:cli/stdout" in [each.partition("@")[0] for each in interface["imports"]]
    import_for_cri(cri, archive, name)
    assert output_in_pod(cri, name) == "command.wasm|args|x"
    import_archive(ctr.containerd, wherry("convert", input=archive, text=False))
    assert output_of(ctr.run(name)) == "command.wasm|args|x"
