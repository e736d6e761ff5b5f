"""`wherry inspect --check` succeeds exactly when the image's container starts, both under ctr and in a pod."""

import gzip
import json
import os
import tarfile

import pytest
from image_kit import (
    ARTIFACT_CONFIG,
    CONTENT_LAYER,
    OCI_INDEX,
    archive_of,
    behind_index,
    import_for_cri,
    members,
    output_in_pod,
    saying,
)

from support.components import assemble
from support.cri import NODE
from support.ctr import new_id
from support.guests import guest, module_text, native, wat
from support.images import (
    ARCHITECTURE,
    RUNWASI_LAYER,
    TAR_LAYER,
    Image,
    Layer,
    Link,
    digest,
    tar,
    wasm_image,
)
from support.protocols import RpcError
from support.registry import Registry
from support.tool import inspect, run_tool, wherry

pytestmark = pytest.mark.engines("wasmtime")

HERE = f"linux/{ARCHITECTURE}"
APP = "/app.wasm"


def app():
    return guest("probe.c").read_bytes()


def unlinkable():
    return wat('(module (import "no" "where" (func)) (func (export "_start")))').read_bytes()


def zstd(data):
    """A frame of blocks that are stored as they are."""
    blocks = [data[start : start + 65536] for start in range(0, len(data), 65536)] + [b""]
    return b"\x28\xb5\x2f\xfd\0\x58" + b"".join((len(b) << 3 | (not b)).to_bytes(3, "little") + b for b in blocks)


def entry(kind=tarfile.REGTYPE, **fields):
    info = tarfile.TarInfo()
    info.type = kind
    for key, value in fields.items():
        setattr(info, key, value)
    return info


def hard_link(target, **fields):
    return entry(tarfile.LNKTYPE, linkname=target, **fields)


def config_for(layers, name, platform=HERE, command=APP, **settings):
    system, architecture = platform.split("/")
    # The label keeps CRI from taking one test's image for another's.
    settings = {"Entrypoint": [command], "Labels": {"name": name}, **settings}
    rootfs = {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}
    return {"os": system, "architecture": architecture, "config": settings, "rootfs": rootfs}


def files(*layers, pack=bytes, media_type=TAR_LAYER, **config):
    """`layers` are functions, so that no guest is built before a test runs."""

    def make(name):
        first, *others = [layer() for layer in layers or [lambda: {APP: app()}]]
        # containerd would not unpack layers that it has seen.
        tars = [tar(first | {"name": name}), *map(tar, others)]
        packed = [Layer(pack(each), media_type) for each in tars]
        return Image(packed, config_for(tars, name, **config), name=name).archive()

    return make


def owned(user, accounts=None, **fields):
    """A hard link gives the file its owner and mode."""
    return files(lambda: {"file": app(), APP: hard_link("file", **fields), **(accounts or {})}, User=user)


def layers(make_layers, command="app.wasm"):
    return lambda name: wasm_image(*make_layers(), entrypoint=[command], name=name, Labels={"name": name}).archive()


def index(**contents):
    def make(name):
        images = {
            key.replace("_", "/"): wasm_image(Layer(each()), Labels={"name": name}) for key, each in contents.items()
        }
        return behind_index(name, images)

    return make


def index_entry(platform, config=HERE):
    def make(name):
        layer = tar({APP: app()})
        image = Image([Layer(layer, TAR_LAYER)], config_for([layer], name, config))
        listed = image.manifest | ({"platform": platform} if platform else {})
        document = json.dumps({"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": [listed]}).encode()
        top = {"mediaType": OCI_INDEX, "digest": digest(document), "size": len(document)}
        named = top | {"annotations": {"io.containerd.image.name": name}}
        return archive_of([named], {digest(document): document, **image.blobs})

    return make


def listed_as(system, architecture):
    def make(name):
        image = wasm_image(Layer(app()), Labels={"name": name})
        platform = {"os": system, "architecture": architecture}
        named = {"annotations": {"io.containerd.image.name": name}, "platform": platform}
        return archive_of([image.manifest | named], image.blobs)

    return make


def docker_save(pack=bytes, platform=HERE):
    def make(name):
        layer = tar({APP: app()})
        listing = [{"Config": "config.json", "RepoTags": [name], "Layers": ["1/layer.tar", "2/layer.tar"]}]
        config = json.dumps(config_for([layer, layer], name, platform))
        saved = {"1/layer.tar": pack(layer), "2/layer.tar": Link("../1/layer.tar")}
        return tar({"manifest.json": json.dumps(listing), "config.json": config, **saved})

    return make


def without(path, make):
    return lambda name: tar({key: data for key, data in members(make(name)).items() if key != path})


def other_platforms_layer_left_out(name):
    other = saying("other")
    make = index(**{"linux_s390x": lambda: other, f"linux_{ARCHITECTURE}": app})
    return without("blobs/" + digest(other).replace(":", "/"), make)(name)


def unpinned(name, config_type=None):
    config = config_for([], name, "wasip1/wasm")
    return Image([Layer(app())], config, *[config_type] * bool(config_type), name=name).archive()


def composed(library):
    uses = """(component (import "test:math/value" (instance (export "value" (func (result u32)))))
      (core module $m (func (export "go"))) (core instance $i (instantiate $m))
      (func (export "go") (canon lift (core func $i "go"))))"""
    gives = f"""(component {library[0]} (core module $m (func (export "v") (result i32) i32.const 1))
      (core instance $i (instantiate $m)) (func $v (result {library[1]}) (canon lift (core func $i "v")))
      (instance $o (export "value" (func $v))) (export "test:math/value" (instance $o)))"""
    return layers(lambda: [assemble(uses), assemble(gives, "library")], "app.wasm#go")


ACCOUNTS = {"etc/passwd": "web:x:7:8::/:\n", "etc/group": "staff:x:9:other,web\n"}
FOLDER = tarfile.DIRTYPE

STARTING = {
    "files": files(),
    "gzip": files(pack=gzip.compress, media_type=TAR_LAYER + "+gzip"),
    "zstd": files(pack=zstd, media_type=TAR_LAYER + "+zstd"),
    "zstd-called-gzip": files(pack=zstd, media_type=TAR_LAYER + "+gzip"),
    "empty-layer": files(lambda: {APP: app()}, dict),
    "link": files(lambda: {"lib/app-1.wasm": app(), APP: Link("lib/app-1.wasm")}),
    "link-in-a-later-layer": files(lambda: {"real": app()}, lambda: {APP: Link("../../real")}),
    "through-a-linked-folder": files(lambda: {"usr/bin/a": app(), "bin": Link("/usr/bin")}, command="/bin/a"),
    "written-through-a-link": files(lambda: {"usr/x": "", "bin": Link("/usr"), "bin/a": app()}, command="/usr/a"),
    "hard-link": files(lambda: {"real": app(), APP: hard_link("real")}),
    "on-the-path": files(lambda: {"b/a": app(), "c/a": unlinkable()}, command="a", Env=["PATH=/a:/b:/c"]),
    "on-the-default-path": files(lambda: {"usr/local/bin/a": app()}, command="a"),
    "in-the-working-folder": files(lambda: {"srv/a": app()}, command="a", WorkingDir="/srv"),
    "replaced": files(lambda: {APP: unlinkable()}, lambda: {APP: app()}),
    "put-back": files(lambda: {"d/a": unlinkable()}, lambda: {"d/a": app(), "d/.wh..wh..opq": ""}, command="/d/a"),
    "text": files(lambda: {APP: module_text('(func (export "_start"))')}),
    "export": files(command=APP + "#health"),
    "native": files(lambda: {APP: native("probe.c")}),
    "own-file": owned("7", uid=7, mode=0o400),
    "groups-file": owned("web", ACCOUNTS, gid=9, mode=0o040),
    "other-architecture": files(platform="linux/s390x"),
    "docker-save": docker_save(),
    "docker-save-gzip": docker_save(gzip.compress),
    "layer": layers(lambda: [Layer(app())]),
    "runwasi-layer": layers(lambda: [Layer(app(), RUNWASI_LAYER)]),
    "older-layer": layers(lambda: [Layer(app(), CONTENT_LAYER)]),
    "text-layer": layers(lambda: [Layer(module_text('(func (export "_start"))').encode())]),
    "beside-junk": layers(lambda: [Layer(b"junk", title="b.wasm"), Layer(app(), title="app.wasm")]),
    "composed": composed(("", "u32")),
    "shared-config": unpinned,
    "index": index(**{"linux_s390x": unlinkable, f"linux_{ARCHITECTURE}": app}),
    "index-in-part": other_platforms_layer_left_out,
    "index-without-platform": index_entry(None),
    "listed-for-here": listed_as("linux", ARCHITECTURE),
}

# Each with the id of its objection, or with none if it is the engine that refuses.
FAILING = {
    "gzip-called-tar": (files(pack=gzip.compress), "bad-layer"),
    "wrong-diff-id": (files(pack=lambda data: data + bytes(512)), "bad-layer"),
    "hard-link-to-a-lower-layer": (files(lambda: {"real": app()}, lambda: {APP: hard_link("real")}), "bad-layer"),
    "whiteout": (files(lambda: {APP: app()}, lambda: {".wh.app.wasm": ""}), "no-wasm"),
    "folder-whiteout": (files(lambda: {"d/a": app()}, lambda: {".wh.d": ""}, command="/d/a"), "no-wasm"),
    "opaque": (files(lambda: {"d/a": app()}, lambda: {"d/.wh..wh..opq": ""}, command="/d/a"), "no-wasm"),
    "dangling-link": (files(lambda: {APP: Link("/bin/sh")}), "no-wasm"),
    "link-loop": (files(lambda: {APP: Link("app.wasm")}), "no-wasm"),
    "off-the-path": (files(lambda: {"opt/a": app()}, command="a", Env=["PATH=/bin"]), "no-wasm"),
    "fifo": (files(lambda: {APP: entry(tarfile.FIFOTYPE)}), "no-wasm"),
    "junk": (files(lambda: {APP: "junk"}), "not-wasm"),
    "native-without-run-bit": (files(lambda: {APP: native("probe.c").read_bytes()}), "no-access"),
    "others-file": (owned("7", mode=0o640, gid=1), "no-access"),
    "closed-folder": (
        files(lambda: {"d": entry(FOLDER, mode=0o700), "d/a": app()}, command="/d/a", User="7"),
        "no-access",
    ),
    "unknown-user": (owned("nemo", ACCOUNTS), "no-user"),
    "unlinkable-file": (files(lambda: {APP: app()}, lambda: {APP: unlinkable()}), None),
    "absent-export": (files(command=APP + "#absent"), None),
    "unlinkable-layer": (layers(lambda: [Layer(unlinkable())]), None),
    "which-layer": (layers(lambda: [Layer(app(), title="a"), Layer(saying("b"), title="b")]), "which-wasm"),
    "beside-native": (layers(lambda: [Layer(app(), title="app.wasm"), Layer(b"\x7fELF....")]), "not-wasm"),
    "composed-wrongly": (composed(("", "s32")), None),
    "composed-with-a-lack": (composed(('(import "more" (func))', "u32")), None),
    "artifact": (lambda name: unpinned(name, ARTIFACT_CONFIG), "config-type"),
    "no-layout-file": (without("oci-layout", files()), "no-layout"),
    "docker-save-for-wasi": (docker_save(platform="wasip1/wasm"), "import-platform"),
    "listed-for-linux-wasm": (listed_as("linux", "wasm"), "import-platform"),
    "index-picks-the-bad-one": (index(**{"linux_s390x": app, f"linux_{ARCHITECTURE}": unlinkable}), None),
    "index-for-wasi": (index(wasip1_wasm=app), "index-platform"),
    "index-for-linux-wasm": (index(linux_wasm=app), "index-platform"),
    "index-for-another-cpu": (index(linux_s390x=app), "index-platform"),
    "index-for-a-later-cpu": (
        index_entry({"os": "linux", "architecture": ARCHITECTURE, "variant": "v9"}),
        "index-platform",
    ),
    "index-by-its-config": (index_entry(None, "linux/s390x"), "index-platform"),
}


def starts(ctr, cri, archive, name):
    if ctr("image", "import", "-", input=archive, text=False, check=False).returncode != 0:
        return False
    if ctr.run(name).returncode != 0:
        return False
    import_for_cri(cri, archive, name)
    return cri.wait(cri.start(cri.run_pod(network=NODE), name)).exit_code == 0


def checked(tmp_path, archive):
    """The exit code, and the ids of the objections that count."""
    (tmp_path / "image.tar").write_bytes(archive)
    (tmp_path / "scratch").mkdir()
    command = "inspect", "--check", "--json", "--engine", "wasmtime", tmp_path / "image.tar"
    done = run_tool(*command, env={"TMPDIR": tmp_path / "scratch"})
    assert done.stdout and not os.listdir(tmp_path / "scratch"), done.stderr
    images = json.loads(done.stdout)["images"]
    return done.returncode, [each["id"] for image in images for each in image["objections"] if each["fatal"]]


@pytest.mark.both_containerds
@pytest.mark.parametrize("shape", STARTING)
def test_an_image_that_starts_passes(ctr, cri, tmp_path, shape):
    name = f"example.com/{new_id()}:1"
    archive = STARTING[shape](name)
    assert starts(ctr, cri, archive, name)
    assert checked(tmp_path, archive) == (0, [])


@pytest.mark.both_containerds
@pytest.mark.parametrize("shape", FAILING)
def test_an_image_that_does_not_start_fails(ctr, cri, tmp_path, shape):
    name = f"example.com/{new_id()}:1"
    make, objection = FAILING[shape]
    archive = make(name)
    assert not starts(ctr, cri, archive, name)
    code, objections = checked(tmp_path, archive)
    assert (code, objections[:1]) == (1, [objection] if objection else [])


@pytest.mark.parametrize("platform", ["linux/wasm", "wasip1/wasm", "freebsd/amd64"])
def test_files_that_a_pull_does_not_unpack_fail(cri, registry, tmp_path, platform):
    name = f"{Registry.ADDRESS}/{new_id()}:1"
    archive = files(platform=platform)(name)
    registry.push(archive, name)
    try:
        cri.pull(name)
        has_started = output_in_pod(cri, name) == "hello"
    except RpcError:
        has_started = False
    assert has_started == platform.startswith("linux")
    assert checked(tmp_path, archive) == ((0, []) if has_started else (1, ["unpack-platform"]))


def test_a_layer_that_the_tool_cannot_read_is_not_said_to_lack_the_command(tmp_path):
    archive = files(media_type=TAR_LAYER + "+gzip+encrypted")("example.com/app:1")
    assert checked(tmp_path, archive) == (1, ["unread-layer"])


def test_no_layer_writes_outside_the_scratch_folder(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    links = {"absolute": Link(str(outside)), "relative": Link("../../outside"), "file": Link(f"{outside}/kept")}
    through = {"../../outside/a": "", "absolute/b": "", "relative/c": "", "absolute/.wh.kept": "", "file": "new"}
    through |= {"relative/.wh..wh..opq": "", APP: app()}
    for number, shape in enumerate([files(lambda: links, lambda: through), files(lambda: links | through)]):
        (tmp_path / "image.tar").write_bytes(shape("example.com/app:1"))
        (scratch := tmp_path / f"scratch{number}").mkdir()
        wherry("inspect", "--check", tmp_path / "image.tar", env={"TMPDIR": scratch})
        assert {path.name: path.read_text() for path in outside.iterdir()} == {"kept": "kept"}


@pytest.mark.parametrize("shape", ["zstd", "link", "docker-save", "index", "beside-junk", "composed"])
def test_warm_reads_what_inspect_reads(host, tmp_path, shape):
    (tmp_path / "image.tar").write_bytes(STARTING[shape]("example.com/app:1"))
    done = host.run("wherry", "cache", "warm", "--config", os.devnull, tmp_path / "image.tar")
    assert len(done.stdout.splitlines()) == 1 and "for wasmtime" in done.stdout


def test_a_whole_archive_may_be_compressed_with_zstd(tmp_path):
    (tmp_path / "image.tar.zst").write_bytes(zstd(files()("example.com/app:1")))
    assert inspect(tmp_path / "image.tar.zst")["starts"]
