"""What `make install` leaves: shims that work from any prefix, and a package that a separate project builds on."""

import pytest

from support.ctr import Ctr
from support.deps import BUILD, ROOT, shim_path
from support.guests import guest, wat
from support.images import Layer, rootfs_image, wasm_image
from support.kit import description
from support.projects import install
from support.tool import wherry

EXAMPLE = ROOT / "examples/greeter-shim"
SETTINGS = "application/vnd.example.greeter.settings.v1+toml"


@pytest.fixture
def greeter(greeter_shim, new_containerd):
    containerd = new_containerd()
    containerd.host.add_to_path(greeter_shim.parent)
    containerd.start()
    return Ctr(containerd, "greeter")


def test_example_is_under_100_lines():
    assert len((EXAMPLE / "main.cpp").read_text().splitlines()) < 100


def test_example_greets_from_its_toml_layer(greeter):
    module = guest(EXAMPLE / "guest.wat")
    settings = Layer((EXAMPLE / "settings.toml").read_bytes(), SETTINGS)
    done = greeter.run(wasm_image(settings, module, entrypoint=["guest.wasm"]), flags=["--env", "NAME=sailor"])
    assert (done.returncode, done.stdout) == (0, "Ahoy, sailor number 1\nAhoy, sailor number 2\n"), done.stderr

    done = greeter.run(rootfs_image({"guest.wasm": module}, ["/guest.wasm"]))
    assert (done.returncode, done.stdout) == (0, "Hello, world number 1\nHello, world number 2\n"), done.stderr


def test_example_has_an_option_of_its_own(greeter):
    image = wasm_image(guest(EXAMPLE / "guest.wat"))
    options = {"greeting": "Moin", "network": False, "preopens": []}
    assert greeter.run(image, options=options).stdout.startswith("Moin, world number 1\n")
    done = greeter.run(image, options=options, flags=["--annotation", "wherry/greeting=Hej"])
    assert done.stdout.startswith("Hej, world number 1\n")
    assert "it takes one value" in greeter.run(image, options={"greeting": ["a"]}).stderr


def test_the_tool_knows_what_the_example_can_run(greeter_shim):
    assert description(greeter_shim)["options"] == {"greeting": {"type": "text", "default": "Hello", "podMay": "set"}}
    inspect = "inspect", "--shim-dir", greeter_shim.parent
    assert "greeter    runs it" in wherry(*inspect, guest(EXAMPLE / "guest.wat"))
    assert 'Nothing provides these imports: "wasi_snapshot_preview1::' in wherry(*inspect, guest("probe.c"))


def test_example_reports_errors_and_traps(greeter):
    done = greeter.run(wasm_image(guest(EXAMPLE / "guest.wat"), Layer(b"greeting = ", SETTINGS)))
    assert done.returncode == 1
    assert "parse the settings layer" in done.stderr

    done = greeter.run(wasm_image(wat('(module (func (export "_start") unreachable))')))
    assert done.returncode == 134
    assert "unreachable" in done.stderr


def test_installed_shim_works_from_a_moved_prefix(engine, new_containerd):
    containerd = new_containerd()
    host = containerd.host
    install(BUILD, host.dir / "staged", "--component", "runtime")
    prefix = (host.dir / "staged").rename(host.dir / "moved")
    host.add_to_path(prefix / "bin")
    containerd.start()

    running = Ctr(containerd, engine).start(
        wasm_image(guest("probe.c")), "app.wasm", "idle", options={"wait_for_compile": True}
    )
    running.wait_for_output("ready")
    mapped = (host.proc(running.pid) / "maps").read_text()
    compiles = description(shim_path(engine))["compilation"] != "none"
    assert ('msg="compiled ' in containerd.log()) == compiles
    assert str(BUILD) not in mapped
    library = (prefix / "libexec/wherry/wasmedge-run/libwasmedge.so.0").resolve()
    assert (str(library) in mapped) == (engine == "wasmedge")
    running.kill()
    assert running.wait() == 143
