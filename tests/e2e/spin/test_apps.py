"""The forms that an app comes in, and those that are refused at Create."""

import json

import pytest
from locked_images import DATA, LOCKED_APP, WASM

from support.cri import NAMESPACE, NODE, Cri
from support.images import Image, Layer, digest, rootfs_image, wasm_image
from support.spin import HELLO, Client, component, guest, manifest, pack
from support.wait import wait_for

PAGE = b"<p>" * 100

# Field by field as Spin 4 serialises it.
PUSHED = """{"spin_lock_version":1,"must_understand":["component_host_requirements"],
"metadata":{"authors":["Team"],"name":"shop","trigger":{"type":"http"},"triggers":{},"version":"0.1.0"},
"variables":{"colour":{"description":"Of the page","default":"red"},"token":{"secret":true}},
"triggers":[{"id":"web-http-trigger","trigger_type":"http","trigger_config":{"component":"web","route":"/..."}},
{"id":"http-trigger1","trigger_type":"http","trigger_config":{"route":"/old",
"static_response":{"body":"moved","headers":{"location":"/"},"status_code":301}}}],
"components":[{"id":"web","metadata":{"allowed_outbound_hosts":["http://web.spin.internal"],
"build":{"command":"cargo build"}},"source":{"content_type":"application/wasm","digest":"WASM"},"env":{"MODE":"on"},
"files":[{"inline":"aGk","digest":"SMALL","path":"d/small"},{"digest":"PAGE","path":"index.html"}],
"config":{"motto":"{{ colour }} {{ token }}"},"host_requirements":{"local_service_chaining":"required"}}]}"""


def pushed_image(old="", new=""):
    wasm = guest("sdk5").read_bytes()
    assert old in PUSHED
    text = PUSHED.replace(old, new)
    for name, content in {"WASM": wasm, "SMALL": b"hi", "PAGE": PAGE}.items():
        text = text.replace(name, digest(content))
    config = {
        "architecture": "wasm",
        "os": "Wasip1",
        "config": {"Labels": {"com.fermyon.spin.lockedAppDigest": digest(text.encode())}},
        "rootfs": {"type": "layers", "diff_ids": []},
    }
    return Image([Layer(wasm, WASM), Layer(PAGE, DATA), Layer(text.encode(), LOCKED_APP)], config)


def test_an_image_in_spins_own_shape_runs(spin):
    app = spin.start(image=pushed_image(), env={"SPIN_VARIABLE_TOKEN": "sesame"})
    assert app.get("/any").text == HELLO
    assert app.call("env")["MODE"] == "on"
    assert app.call("variable", name="motto") == "red sesame"
    assert [app.call("read", file=name) for name in ("/d/small", "/index.html")] == ["hi", PAGE.decode()]
    moved = app.get("/old")
    assert (moved.status, moved.headers["location"], moved.text) == (301, "/", "moved")
    assert json.loads(app.get("/.well-known/spin/info").body)["version"] == "0.1.0"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"components":[', '"components":[,', "the locked app is not valid JSON"),
        ("local_service_chaining", "teleport", "components[0].host_requirements.teleport is a requirement"),
        ('"path":"index.html"', '"path":"../index.html"', "components[0].files[1].path must be"),
        ('"route":"/..."', '"route":"/...","executor":{"type":"wagi"}', "has the executor wagi"),
    ],
)
def test_a_faulty_locked_app_is_refused_at_create(spin, old, new, words):
    error = spin.refusal(image=pushed_image(old, new), env={"SPIN_VARIABLE_TOKEN": "sesame"})
    assert "failed to create shim task" in error
    assert words in error


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        (component("a", key_value_store=["default"]), "spin.toml, line 10: component.a.key_value_store is unknown"),
        ('[[trigger.http]]\nroute = "/"\ncomponent.source = { url = "u", digest = "d" }', "download the file"),
        ("a." * 100_000 + "a = 1", "dots in the keys"),
    ],
    ids=["misspelt", "url", "deep"],
)
def test_a_faulty_manifest_in_the_root_is_refused_at_create(spin, tables, words):
    error = spin.refusal(image=rootfs_image({"spin.toml": manifest(tables)}))
    assert "failed to create shim task" in error
    assert words in error


def test_a_manifest_of_version_1_runs_as_windows_saves_it(spin):
    text = """\ufeffspin_manifest_version = "1"
        name = "old"
        trigger = { type = "http", base = "/" }
        [[component]]
        id = "old_one"
        source = "target/old.wasm"
        files = ["assets"]
        trigger = { route = "/old/..." }"""
    root = {"spin.toml": text.replace("\n", "\r\n"), "target/old.wasm": guest("sdk5"), "assets/a": "found"}
    assert spin.start(image=rootfs_image(root)).call("read", "/old", file="/assets/a") == "found"


def test_a_lone_component_gets_every_request(spin):
    app = spin.start(image=wasm_image(guest("sdk7")))
    assert [app.get(path).text for path in ("/", "/a/b")] == [HELLO] * 2


def test_only_the_retained_components_are_served(spin):
    image = spin.load(manifest(component("a", "sdk5"), component("b", "sdk5")))
    app = spin.start(image=image, env={"SPIN_COMPONENTS_TO_RETAIN": "b"})
    assert [app.get(path).status for path in ("/a", "/b")] == [404, 200]
    assert 'RETAIN names "c"' in spin.refusal(image=image, env={"SPIN_COMPONENTS_TO_RETAIN": "b,c"})


def test_a_packed_app_with_archived_files_runs(spin):
    files = {f"static/{number}": f"{number:200}" for number in range(600)} | {"static/small": "s"}
    app = spin.start(manifest(component("sdk5", files=["static/*"])), files)
    assert len(app.call("list", "/sdk5", file="/static")) == len(files)
    for name in "static/0", "static/599", "static/small":
        assert app.call("read", "/sdk5", file=name) == files[name]


@pytest.mark.parametrize("command", [["/"], []])
def test_a_packed_app_without_components_runs_in_a_pod(containerd, command):
    name = "wherry.test/packed:1"
    text = manifest('[[trigger.http]]\nroute = "/..."\nstatic_response = { body = "only this" }')
    cri = Cri(containerd, "spin")
    containerd.ctr("images", "import", pack(containerd.host.new_dir(), name, text), namespace=NAMESPACE)
    wait_for(lambda: cri.images.ImageStatus(image={"image": name}).image.id, "CRI to list the image")
    try:
        container = cri.start(cri.run_pod(network=NODE), name, *command)
        cri.wait_for_log(container, "Serving HTTP on http://0.0.0.0:80/")
        assert Client(containerd.host, ("127.0.0.1", 80)).get("/x").text == "only this"
    finally:
        cri.remove_pods()
