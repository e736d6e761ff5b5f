"""Each component sees its own files, read-only at /."""

import random

import pytest
from locked_images import ARCHIVE, DATA, archive, by_digest, inlined, locked_image

from support.images import Layer, Link, rootfs_image
from support.spin import component, guest, manifest

LAYERS = {"layer.txt": b"from a layer", "deep/er/native": b"\x7fELF and no harm"}
ARCHIVED = {
    "archived.txt": b"from an archive",
    "deep/empty": b"",
    "deep/large": random.Random(1).randbytes(1 << 20).hex().encode(),
}
INLINED = {"inline.txt": b"from the locked app", "naïve name": b"kept"}
ALL = LAYERS | ARCHIVED | INLINED
LOCKED_DOWN = ["--read-only", "--user", "1234:1234"]


def image_with_files(**guests):
    """`all` has every kind of file, `other` one of its own, and `none` none."""
    files = {"all": [*by_digest(LAYERS | ARCHIVED), *inlined(INLINED)], "other": inlined({"layer.txt": b"another"})}
    layers = [*(Layer(content, DATA) for content in LAYERS.values()), archive(ARCHIVED | {"link": Link("/etc")})]
    return locked_image({name: guest(source).read_bytes() for name, source in guests.items()}, files, layers)


@pytest.fixture(scope="module")
def app(shared_spin):
    return shared_spin.start(image=image_with_files(all="sdk5", other="sdk7", none="sdk5"), flags=LOCKED_DOWN)


@pytest.mark.parametrize("path", ALL)
def test_a_file_has_its_content_each_time(app, path):
    assert [app.call("read", "/all", file=name) for name in (f"/{path}", path)] == [ALL[path].decode()] * 2


def test_folders_are_listed(app):
    assert app.call("list", "/all", file="/") == ["archived.txt", "deep", "inline.txt", "layer.txt", "naïve name"]
    assert app.call("list", "/all", file="/deep") == ["empty", "er", "large"]


def test_a_component_sees_no_other_files(app):
    assert app.call("list", "/other", file="/") == ["layer.txt"]
    assert app.call("read", "/other", file="/layer.txt") == "another"
    for path in "/inline.txt", "/../0/inline.txt", "../0/inline.txt", "/etc/hosts":
        assert app.call_error("read", "/other", file=path)
    assert app.call_error("list", "/none", file="/")


@pytest.mark.parametrize("path", ["/layer.txt", "/archived.txt", "/inline.txt", "/new", "/deep/new"])
def test_nothing_can_be_written(app, path):
    assert "Read-only" in app.call_error("write", "/all", file=path, text="changed")


@pytest.mark.slow
def test_status_and_seeking_are_those_of_ordinary_files(spin):
    app = spin.start(image=image_with_files(all="python"))
    code = """
        def look(path):
            with open(path, "rb") as first, open(path, "rb") as second:
                named, opened = os.stat(path), os.fstat(first.fileno())
                first.seek(-3, os.SEEK_END)
                is_dated = named.st_mtime == opened.st_mtime and 0 <= time.time() - named.st_mtime < 3600
                return [named.st_size, opened.st_size, is_dated, first.read(), second.read(3)]
        [look(path) for path in paths]
    """
    files = {path: content.decode() for path, content in ALL.items() if content}
    expected = [[len(text), len(text), True, text[-3:], text[:3]] for text in files.values()]
    assert app.run(code, "/all", paths=list(files)) == expected
    for change in "os.remove('/layer.txt')", "os.mkdir('/new')", "os.rename('/deep', '/x')", "os.utime('/layer.txt')":
        assert "Read-only" in str(app.run_error(change, "/all"))


def test_an_app_may_have_500_layers_under_a_low_descriptor_limit(spin):
    files = {f"static/{number}": f"file {number}".encode() for number in range(498)}
    layers = [Layer(content, DATA) for content in files.values()]
    image = locked_image({"a": guest("sdk5").read_bytes()}, {"a": by_digest(files)}, layers)
    app = spin.start(image=image, flags=["--rlimit-nofile", "256:256"])
    assert len(app.call("list", "/a", file="/static")) == 498
    assert [app.call("read", "/a", file=f"/static/{number}") for number in (0, 497)] == ["file 0", "file 497"]


def test_a_manifest_in_the_root_gives_only_the_files_that_it_names(spin, host):
    volume = host.new_dir()
    (volume / "live.txt").write_text("before")
    text = manifest(component("sdk5", files=["assets/*.txt", "data/*"]))
    root = {"spin.toml": text, "sdk5.wasm": guest("sdk5"), "assets/a.txt": "in the image", "assets/b.key": "secret"}
    app = spin.start(image=rootfs_image(root), mounts={"/data": volume}, flags=LOCKED_DOWN)
    assert app.call("list", "/sdk5", file="/") == ["assets", "data"]
    assert app.call("list", "/sdk5", file="/assets") == ["a.txt"]
    assert app.call("read", "/sdk5", file="/assets/a.txt") == "in the image"
    (volume / "live.txt").write_text("and after")
    assert app.call("read", "/sdk5", file="/data/live.txt") == "and after"


@pytest.mark.parametrize(
    ("files", "layers", "words"),
    [
        (by_digest({"lost.txt": b"lost"}), [], 'the file "lost.txt" of the component "a" is in no layer'),
        (inlined({"x": b"file", "x/y": b"beneath it"}), [], "both a file and a folder"),
        ([], [Layer(b"no archive" * 100, ARCHIVE)], "is not a tar archive"),
        ([], [archive({"zeros": bytes(8 << 20)})], "the limit for its size"),
    ],
    ids=["missing", "conflict", "damaged", "bomb"],
)
def test_faulty_files_are_refused_at_create(spin, files, layers, words):
    assert words in spin.refusal(image=locked_image({"a": guest("sdk5").read_bytes()}, {"a": files}, layers))
