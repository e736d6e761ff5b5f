"""What `wherry pack` and `oci-tar-builder` write, and what they refuse."""

import gzip
import hashlib
import io
import json
import os
import signal
import subprocess
import tarfile

import pytest
from image_kit import ARTIFACT_CONFIG, Archive, component, saying

from support.deps import BIN, need
from support.guests import native
from support.images import OCI_CONFIG, RUNWASI_LAYER, digest
from support.tool import refusal, wherry

LABEL = "containerd.runwasi.layers"
FORMATS = ["wasm", "artifact", "rootfs"]


def pack(*args, tag="example.com/app:1", **options):
    return wherry("pack", *args, "-t", tag, "-o", "-", text=False, **options)


def file_layer(image):
    return tarfile.open(fileobj=io.BytesIO(image.blob(image.layers[-1])))


def test_the_default_format(app):
    image = Archive(pack(app, "--annotation", "org.example.note=a=b"))
    assert image.name == "example.com/app:1"
    assert "platform" not in image.entry
    assert image.manifest["config"]["mediaType"] == OCI_CONFIG
    assert image.manifest["annotations"] == {"org.example.note": "a=b"}
    assert [layer["mediaType"] for layer in image.layers] == ["application/wasm"]
    assert image.titles == ["app.wasm"]
    assert image.blob(image.layers[0]) == app.read_bytes()
    assert image.config["config"]["Entrypoint"] == ["app.wasm"]
    assert image.config["rootfs"]["diff_ids"] == []


def test_an_artifact_lists_a_components_interface(tmp_path):
    imports, exports = ["wasi:cli/stdout@0.2.0", "wasi:io/streams@0.2.0"], ["wasi:cli/run@0.2.0"]
    (tmp_path / "c.wasm").write_bytes(component(imports, exports))
    image = Archive(pack(tmp_path / "c.wasm", "--format", "artifact"))
    assert image.manifest["config"]["mediaType"] == ARTIFACT_CONFIG
    assert image.config["component"] == {"imports": imports, "exports": exports}
    assert (image.config["os"], image.config["architecture"]) == ("wasip2", "wasm")
    assert image.config["layerDigests"] == [digest(component(imports, exports))]
    assert image.config["created"]


@pytest.mark.parametrize("form", FORMATS)
def test_the_config_depends_on_the_layers(app, form):
    first = Archive(pack(app, "--format", form))
    app.write_bytes(saying("changed"))
    second = Archive(pack(app, "--format", form))
    assert first.manifest["config"]["digest"] != second.manifest["config"]["digest"]
    # Files are pinned by diff_ids, so the label leaves their layer out.
    hexes = "" if form == "rootfs" else hashlib.sha256(app.read_bytes()).hexdigest()
    assert second.config["config"]["Labels"][LABEL] == hashlib.sha256(hexes.encode()).hexdigest()


def test_the_config_depends_on_the_titles(app, tmp_path):
    for name in "a.wasm", "b.wasm":
        (tmp_path / name).write_bytes(saying("same"))
    assert Archive(pack(app, tmp_path / "a.wasm")).config != Archive(pack(app, tmp_path / "b.wasm")).config


@pytest.mark.parametrize("flags", [[], ["--format", "rootfs"], ["--compress"]])
def test_the_same_input_gives_the_same_bytes(tmp_path, flags):
    def build(folder, names, mode, time, locale):
        (folder / "www").mkdir(parents=True)
        (folder / "app.wasm").write_bytes(saying("app"))
        for name in names:
            path = folder / "www" / name
            path.write_text(name)
            path.chmod(mode)
            os.utime(path, (time, time))
            os.chown(path, time, time)
        return pack("app.wasm", "--file", "www", *flags, cwd=folder, env={"LC_ALL": locale})

    one = build(tmp_path / "one", ["a", "é", "z"], 0o600, 1000, "C")
    assert one == build(tmp_path / "two", ["z", "a", "é"], 0o664, 2000, "C.UTF-8")


def test_files_land_where_they_were_sent(app, tmp_path):
    long_name = "é" * 100
    (tmp_path / "site/empty").mkdir(parents=True)
    (tmp_path / "site" / long_name).write_text("long")
    (tmp_path / "site/link").symlink_to("/etc/passwd")
    (tmp_path / "a:b.sh").write_text("script")
    (tmp_path / "a:b.sh").chmod(0o700)
    flags = ["-f", "site/:/srv/www", "-f", "a:b.sh", "-f", "a:b.sh:/bin/", "-f", "a:b.sh:/../etc/renamed"]
    image = Archive(pack(app, *flags, cwd=tmp_path))
    with file_layer(image) as layer:
        assert {each.name: (each.mode, each.linkname or each.size) for each in layer} == {
            **dict.fromkeys(["bin", "etc", "srv", "srv/www", "srv/www/empty"], (0o755, 0)),
            **dict.fromkeys(["a:b.sh", "bin/a:b.sh", "etc/renamed"], (0o755, 6)),
            "srv/www/link": (0o777, "/etc/passwd"),
            f"srv/www/{long_name}": (0o644, 4),
        }
    assert image.config["rootfs"]["diff_ids"] == [digest(gzip.decompress(image.blob(image.layers[-1])))]
    assert image.config["os"] == "linux"


def test_an_earlier_archive_is_not_packed_into_the_next(app, tmp_path):
    command = ["pack", app, "--file", ".:/data", "-t", "app", "-o", "app.tar"]
    wherry(*command, cwd=tmp_path)
    first = (tmp_path / "app.tar").read_bytes()
    wherry(*command, cwd=tmp_path)
    assert (tmp_path / "app.tar").read_bytes() == first


def test_compress_shrinks_the_files(app, tmp_path):
    (tmp_path / "zeros").write_bytes(bytes(1 << 20))
    plain, small = (Archive(pack(app, "-f", tmp_path / "zeros", *flags)) for flags in ([], ["--compress"]))
    assert small.layers[-1]["size"] < plain.layers[-1]["size"] / 100
    assert small.config["rootfs"] == plain.config["rootfs"]


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("app", "docker.io/library/app:latest"),
        ("team/app:V1", "docker.io/team/app:V1"),
        ("localhost:5000/app", "localhost:5000/app:latest"),
    ],
)
def test_names_are_stored_as_kubelet_asks_for_them(app, given, stored):
    assert Archive(pack(app, tag=given)).name == stored


@pytest.mark.parametrize("form", FORMATS)
def test_skopeo_reads_it(app, tmp_path, form):
    need("image-tools")
    wherry("pack", app, "--format", form, "-t", "example.com/app:1", "-o", tmp_path / "app.tar")
    image = Archive(tmp_path / "app.tar")
    source = f"oci-archive:{tmp_path}/app.tar"
    assert json.loads(subprocess.check_output(["skopeo", "inspect", "--raw", "--config", source])) == image.config
    subprocess.run(["skopeo", "copy", "--quiet", f"{source}:1", f"oci:{tmp_path}/copy:1"], check=True)
    (copied,) = json.loads((tmp_path / "copy/index.json").read_text())["manifests"]
    assert copied["digest"] == image.entry["digest"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["missing.wasm"], "missing.wasm: No such file"),
        (["."], "not a regular file"),
        (["fifo"], "not a regular file"),
        (["empty.wasm"], "empty.wasm is not a Wasm module or component"),
        (["text.wasm"], "text.wasm is text"),
        (["native.wasm"], "native.wasm is native"),
        (["cut.wasm"], "cut.wasm: malformed Wasm at byte"),
        (["app.wasm", "cut.wasm"], "cut.wasm: malformed Wasm"),
        (["app.wasm", "-l", "application/wasm=text.wasm"], "text.wasm is text"),
        (["app.wasm", "./app.wasm"], "two Wasm files would be called app.wasm"),
        (["a#b.wasm"], "# names an export"),
        (["app.wasm", "-l", "text.wasm"], "--layer takes TYPE=PATH"),
        (["app.wasm", "-l", "json=text.wasm"], "not a media type"),
        (["app.wasm", "-l", "application/vnd.oci.image.layer.v1.tar=text.wasm"], "--file"),
        (["app.wasm", *["-l", "a/b=text.wasm"] * 512], "limit of 512"),
        (["app.wasm", "-e", "NAME"], "--env takes NAME=VALUE"),
        (["app.wasm", "-e", "NAME=\udcff"], "not UTF-8"),
        (["app.wasm", "-f", "text.wasm:relative"], "SOURCE[:/DESTINATION]"),
        (["app.wasm", "-f", "fifo"], "not a file, a folder or a link"),
        (["app.wasm", "-f", "text.wasm:/x", "-f", "cut.wasm:/x/y"], "would both be /x"),
        (["app.wasm", "-f", "text.wasm:/.wh.x"], "deletes a file"),
        (["app.wasm", "-f", "text.wasm", "--format", "artifact"], "an artifact holds one Wasm file"),
        (["app.wasm", "-f", "out.tar"], "would overwrite its input"),
    ],
)
def test_bad_input_is_refused_and_the_old_archive_stays(app, tmp_path, args, message):
    files = {"empty.wasm": b"", "text.wasm": b"(module)", "cut.wasm": saying("app")[:-3], "a#b.wasm": saying("app")}
    for name, data in (files | {"out.tar": b"old"}).items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "native.wasm").symlink_to(native("probe.c"))
    os.mkfifo(tmp_path / "fifo")
    before = set(tmp_path.iterdir())
    assert message in refusal("pack", *args, "-t", "app", "-o", "out.tar", cwd=tmp_path)
    assert (tmp_path / "out.tar").read_bytes() == b"old"
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("tag", ["App", "a b", "app:", "app@sha256:" + "0" * 64, "a//b", "app\n", "a" * 300])
def test_a_bad_name_is_refused(app, tag):
    assert "is not an image name" in refusal("pack", app, "-t", tag, "-o", "-")


def test_the_input_is_never_overwritten(app):
    assert "would overwrite its input" in refusal("pack", app, "-t", "app", "-o", app)
    assert app.read_bytes() == saying("app")


@pytest.mark.parametrize("ending", ["killed", "error"])
def test_a_write_that_breaks_off_leaves_nothing(app, tmp_path, ending):
    # By programs, since Python code between fork and exec would upset gRPC's threads.
    handling = "--default-signal" if ending == "killed" else "--ignore-signal"
    limited = "prlimit", f"--fsize={1 << 19}", "--core=0", "env", f"{handling}=XFSZ", BIN / "wherry"
    (tmp_path / "big").write_bytes(bytes(1 << 20))
    (tmp_path / "out").mkdir()
    flags = ["-l", "a/b=big", "-t", "app", "-o", "out/app.tar"]
    done = subprocess.run([*limited, "pack", app, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == (-signal.SIGXFSZ if ending == "killed" else 1)
    assert ending == "killed" or "write out/app.tar: File too large" in done.stderr
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("flags", [["big.wasm"], pytest.param(["app.wasm", "-f", "big.wasm"], marks=pytest.mark.slow)])
def test_a_500_mb_layer_takes_under_32_mib(app, tmp_path, flags):
    need("image-tools")
    size = 500_000_000
    with open(tmp_path / "big.wasm", "wb") as big:
        # One custom section, whose size is a five-byte LEB128.
        big.write(app.read_bytes() + b"\0" + bytes(size >> 7 * i & 0x7F | 0x80 * (i < 4) for i in range(5)))
        big.truncate(big.tell() + size)
    command = ["/usr/bin/time", "-f", "%M", BIN / "wherry", "pack", *flags, "-t", "app", "-o", "-"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as packing:
        written = int(subprocess.check_output(["wc", "-c"], stdin=packing.stdout))
        peak_kib = int(packing.stderr.read().split()[-1])
    assert packing.returncode == 0
    assert written > size
    assert peak_kib < 32 << 10


def test_files_come_in_the_order_of_their_paths_from_whichever_source(app, tmp_path):
    for name in "one/a/x", "one/a-b", "one/a.txt", "one/a0", "two/a/w", "two/a/y/z", "two/é", "two/B":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    flags = ["-f", f"{tmp_path}/one:/", "-f", f"{tmp_path}/two:/", "-f", f"{app}:/a/xx/"]
    names = file_layer(Archive(pack(app, *flags))).getnames()
    assert names == ["B", "a", "a-b", "a.txt", "a/w", "a/x", "a/xx", "a/xx/app.wasm", "a/y", "a/y/z", "a0", "é"]


@pytest.mark.slow
@pytest.mark.parametrize("folders", [1, 1000])
def test_100_000_files_take_under_32_mib(app, tmp_path, folders):
    need("image-tools")
    names = sorted(f"files/{number % folders}/a-name-as-long-as-many-are-{number}.py" for number in range(100_000))
    for number in range(folders):
        (tmp_path / f"files/{number}").mkdir(parents=True)
    for name in names:
        os.mknod(tmp_path / name)
    command = ["/usr/bin/time", "-f", "%M", BIN / "wherry", "pack", app, "-f", "files", "-t", "app", "-o", "-"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    print("peak in KiB:", peak_kib := int(done.stderr.split()[-1]))
    assert peak_kib < 32 << 10
    image = Archive(done.stdout)
    listed = subprocess.check_output(["tar", "-tz"], input=image.blob(image.layers[-1])).decode().split()
    assert [name for name in listed if name.endswith(".py")] == names


def build(folder, *args):
    wherry("-r", "team/apps", "-n", "demo", "-t", "v1", *args, name="oci-tar-builder", cwd=folder)


def test_tar_builder_gives_runwasis_names_types_and_entrypoint(app, tmp_path):
    (tmp_path / "a=b.toml").write_text("x = 1")
    build(tmp_path, "--module", app, "--layer", "application/toml=a=b.toml", "--out-path", "dist/new/img.tar")
    image = Archive(tmp_path / "dist/new/img.tar")
    assert image.entry["annotations"] == {
        "io.containerd.image.name": "team/apps/demo:v1",
        "org.opencontainers.image.ref.name": "v1",
    }
    assert [layer["mediaType"] for layer in image.layers] == [RUNWASI_LAYER, "application/toml"]
    assert image.titles == ["demo.wasm", "a=b.toml"]
    assert image.config["config"]["Entrypoint"] == ["demo.wasm"]
    assert (image.config["os"], image.config["architecture"]) == ("wasip1", "wasm")
    assert json.loads(image.files["manifest.json"])[0]["RepoTags"] == ["team/apps/demo:v1"]


def test_tar_builder_takes_a_folder_of_components(tmp_path):
    (tmp_path / "parts").mkdir()
    for name in "z.wasm", "demo.wasm", "a.wasm", "notes.txt":
        (tmp_path / "parts" / name).write_bytes(component([], [name[0]]))
    build(tmp_path, "--components", "parts")
    image = Archive(tmp_path / "demo.tar")
    assert image.titles == ["demo.wasm", "a.wasm", "z.wasm"]
    assert image.blob(image.layers[0]) == component([], ["d"])

    build(tmp_path, "--as-artifact", "--components", "parts/z.wasm")
    assert Archive(tmp_path / "demo.tar").config["component"]["exports"] == ["z"]


@pytest.mark.parametrize("args", [[], ["-m", "app.wasm", "-c", "."]])
def test_tar_builder_wants_modules_or_components(args):
    assert "either --module or --components" in refusal("-r", "r", "-n", "n", "-t", "t", *args, name="oci-tar-builder")
