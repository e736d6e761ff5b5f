"""`wherry run` on Spin apps, for which it chooses the shim by itself."""

import contextlib
import json
import signal

import pytest
from laptop import Laptop

from support import components, kernel
from support.images import rootfs_image
from support.leaks import no_leaks
from support.spin import action, component, guest, manifest, pack
from support.wait import wait_for


@pytest.fixture
def laptop(machine):
    with no_leaks(machine), contextlib.closing(Laptop(machine, None)) as own:
        yield own
        own.close()
        kernel.end_compiles(machine)


@pytest.fixture(scope="module")
def hello():
    return components.rust("hello").read_bytes()


def test_a_manifest_gets_its_files_variables_and_volumes(laptop):
    settings = {"files": ["static/*"], "key_value_stores": ["default"], "variables": {"motto": "be {{ mood }}"}}
    text = manifest("[variables]\nmood = { required = true }", component("sdk5", route="/...", **settings))
    for name, content in {"spin.toml": text.encode(), "sdk5.wasm": guest("sdk5"), "static/a": b"a" * 200}.items():
        laptop.put(f"app/{name}", content)
    laptop.put("state/.keep", b"")
    running = laptop.start("--listen", "0", "--env", "SPIN_VARIABLE_MOOD=calm", "--volume", "state:/.spin", "app")
    port = running.served_port()

    def call(do, **parameters):
        return json.loads(running.get(port, action(do, **parameters)))["ok"]

    assert call("read", file="/static/a") == "a" * 200
    assert call("variable", name="motto") == "be calm"
    call("kv-set", key="k", value="v")
    assert (laptop.folder / "state/sqlite_key_value.db").exists()
    running.process.send_signal(signal.SIGINT)
    assert running.process.wait() == 0


@pytest.mark.parametrize("form", ["packed", "root"])
def test_an_image_is_served_on_loopback(laptop, tmp_path, hello, form):
    text = manifest(component("hello", files=["static/*"]))
    files = {"hello.wasm": hello, **{f"static/{number}": f"{number:200}" for number in range(498)}}
    image = (
        pack(tmp_path, "app", text, files) if form == "packed" else rootfs_image({"spin.toml": text, **files}).archive()
    )
    running = laptop.start(laptop.put("app.tar", image))
    assert running.served_port() == 8080
    assert running.get(8080, "/hello") == "hello\n"


def test_watch_takes_up_a_rebuilt_component_and_an_edited_manifest(laptop, hello):
    def write_manifest(body):
        static = f'[[trigger.http]]\nroute = "/static"\nstatic_response = {{ body = {body} }}'
        return laptop.put("spin.toml", manifest(component("hello"), static).encode())

    laptop.put("hello.wasm", hello)
    running = laptop.start("--watch", "--listen", "0", write_manifest('"first"'))
    port = running.served_port()
    (laptop.folder / "hello.wasm").write_bytes(hello.replace(b"hello\n", b"howdy\n"))
    wait_for(lambda: running.get(port, "/hello") == "howdy\n", lambda: running.log)
    assert "hello.wasm has changed" in running.log

    write_manifest("1")
    running.wait_for("the last good version runs on")
    assert "static_response.body must be a string" in running.log
    assert running.get(port, "/static") == "first"
    write_manifest('"second"')
    wait_for(lambda: running.get(port, "/static") == "second", lambda: running.log)
    running.process.send_signal(signal.SIGINT)
    assert running.process.wait() == 0
