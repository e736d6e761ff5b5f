"""Where an app comes from, and what is compiled for it."""

import os
import re

import pytest
from locked_images import WASM, archive, by_digest, locked_image

from support.ctr import new_id
from support.guests import padded
from support.images import Layer, busybox_files, rootfs_image, wasm_image
from support.spin import HELLO, component, guest, manifest
from support.tiers import PAST_THE_THRESHOLD, large, quick_starts

WAITS = {"wait_for_compile": True}


def unseen():
    """A guest that no cache has seen."""
    return padded(guest("sdk5"), new_id().encode())


def start(spin, image, **settings):
    """The app, and the log's words on compiling it, in order."""
    seen = len(spin.containerd.log())
    app = spin.start(image=image, **settings)
    return app, re.findall(r'msg="(compiling|compiled) ', spin.containerd.log()[seen:])


def test_components_compile_together_and_then_only_those_that_change(spin, host):
    options = WAITS | {"cache_dir": str(host.new_dir("cache"))}
    same, files = unseen(), {"a.txt": b"archived"}

    def version(changing, name):
        return locked_image({name: same, "twin": same, "b": changing}, {"b": by_digest(files)}, [archive(files)])

    app, log = start(spin, version(unseen(), "a"), options=options)
    # The archive is done so soon that its line may come at any point.
    assert log[:2] == ["compiling"] * 2 and sorted(log) == ["compiled"] * 3 + ["compiling"] * 3
    assert [app.get(path).text for path in ("/a", "/twin", "/b")] == [HELLO] * 3

    app, log = start(spin, version(unseen(), "renamed"), options=options)
    assert log == ["compiling", "compiled"]
    assert app.call("read", "/b", file="/a.txt") == "archived"


def test_large_components_start_on_quick_code_and_change_over(spin):
    files = {"noise": os.urandom(PAST_THE_THRESHOLD)}
    image = locked_image({name: large(guest("sdk5")) for name in "ab"}, {"a": by_digest(files)}, [archive(files)])
    seen = len(spin.containerd.log())
    app = spin.start(image=image, options={"wait_for_compile": False})
    assert quick_starts(spin.containerd.log()[seen:]) == 2, "the archive is unpacked only once"
    assert [app.get(path).text for path in ("/a", "/b")] == [HELLO] * 2
    app.wait_for_log("with optimised code from now on")
    assert [app.get(path).text for path in ("/a", "/b")] == [HELLO] * 2
    assert app.call("list", "/a", file="/") == ["noise"]


def test_a_component_has_one_entry_in_the_cache_however_it_comes(spin, host):
    wasm = guest("sdk5").read_bytes()
    start(spin, locked_image({"a": wasm}), options=WAITS)
    volume = host.new_dir()
    (volume / "sdk5.wasm").write_bytes(wasm)
    text = manifest(component("a", "sdk5"), component("b", "data/sdk5"))
    sources = [
        (rootfs_image({"spin.toml": text, "sdk5.wasm": wasm}), {"mounts": {"/data": volume}}, ["/a", "/b"]),
        (wasm_image(Layer(wasm)), {}, ["/", "/any/path"]),
        (rootfs_image({"app.wasm": wasm}), {"args": ["/app.wasm"]}, ["/", "/any/path"]),
    ]
    for image, settings, paths in sources:
        app, log = start(spin, image, options=WAITS, **settings)
        assert log == [] and [app.get(path).text for path in paths] == [HELLO] * 2


def test_an_unserved_trigger_is_refused_before_its_imports_unless_it_is_not_retained(spin):
    subscriber = b'(component (import "unheard:of/thing" (instance (export "f" (func)))))'
    image = locked_image({"a": guest("sdk5").read_bytes(), "b": subscriber}, trigger_types={"b": "redis"})
    error = spin.refusal(image=image)
    assert "redis" in error and "unheard" not in error
    app = spin.start(image=image, env={"SPIN_COMPONENTS_TO_RETAIN": "a"})
    assert (app.get("/a").text, app.get("/b").status) == (HELLO, 404)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (rootfs_image({"spin.toml": manifest(component("a"))}), '"/spin.toml" names "/a.wasm", which is no file'),
        (rootfs_image({"spin.toml": "[unclosed"}), "spin.toml"),
        (rootfs_image({"other": ""}), "and no /spin.toml"),
        (wasm_image(Layer(b"(component)", WASM, "/"), Layer(b"(component )", WASM)), "has no locked app"),
    ],
    ids=["missing-wasm", "malformed", "no-manifest", "no-locked-app"],
)
def test_an_image_without_a_whole_app_is_refused(spin, image, words):
    assert words in spin.refusal(image=image)


def test_a_native_command_runs_although_its_image_has_a_manifest(spin):
    image = rootfs_image({**busybox_files(), "spin.toml": manifest(component("a"))})
    sidecar = spin.launch(image=image, args=["/bin/echo", "native"])
    assert (sidecar.wait(), sidecar.stdout) == (0, "native\n")


def test_an_exec_is_refused(spin):
    app = spin.start(image=locked_image({"a": guest("sdk5").read_bytes()}))
    done = spin.containerd.ctr("tasks", "exec", "--exec-id", "probe", app.container.id, "/", check=False)
    assert "cannot exec in a spin container" in done.stderr
    assert app.get("/a").text == HELLO


@pytest.mark.parametrize("kind", ["archive", "root", "name"])
def test_warming_compiles_all_that_a_start_needs(spin, host, kind):
    files = {"a.txt": new_id().encode()}
    image = locked_image({"a": unseen()}, {"a": by_digest(files)}, [archive(files)])
    if kind == "root":
        image = rootfs_image({"spin.toml": manifest(component("a", files=["a.txt"])), "a.wasm": unseen(), **files})
    target = host.new_dir() / "image.tar"
    target.write_bytes(image.archive())
    where = [spin.containerd.load(image), "--namespace", "default"] if kind == "name" else [target]
    done = host.run("wherry", "cache", "warm", "--config", os.devnull, *where)
    assert "compiled for spin" in done.stdout

    app, log = start(spin, image, options={"cache_dir": "/var/cache/wherry"})
    assert log == [] and app.call("read", "/a", file="/a.txt") == files["a.txt"].decode()
