"""What `make install` leaves: shims that work from any prefix, and a package that a separate project builds on."""

import shutil
import subprocess

import pytest

from support.ctr import Ctr
from support.deps import BUILD, ROOT, need
from support.guests import guest, wat
from support.images import Layer, rootfs_image, wasm_image

EXAMPLE = ROOT / "examples/greeter-shim"
SETTINGS = "application/vnd.example.greeter.settings.v1+toml"


def install(build, prefix, *flags):
    subprocess.run(["cmake", "--install", build, "--prefix", prefix, *flags], check=True)


@pytest.fixture(scope="module")
def example_prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    prefix, source, build = folder / "prefix", folder / "source", folder / "build"
    install(BUILD, prefix, "--component", "development")
    shutil.copytree(EXAMPLE, source)
    search = f"-DCMAKE_PREFIX_PATH={prefix};{need('wasmedge')}/run"
    launcher = f"-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_BASEDIR={folder};ccache"
    subprocess.run(["cmake", "-GNinja", "-S", source, "-B", build, search, launcher], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    install(build, prefix)
    return prefix


@pytest.fixture
def greeter(example_prefix, new_containerd):
    containerd = new_containerd()
    containerd.host.add_to_path(example_prefix / "bin")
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
    assert 'msg="compiled"' in containerd.log()
    assert str(BUILD) not in mapped
    library = (prefix / "libexec/wherry/wasmedge-run/libwasmedge.so.0").resolve()
    assert (str(library) in mapped) == (engine == "wasmedge")
    running.kill()
    assert running.wait() == 143
