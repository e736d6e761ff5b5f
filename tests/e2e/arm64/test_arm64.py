"""What `make package ARCH=arm64` writes, and the behaviour tests on an arm64 machine that has installed it."""

import json
import os
import re
import shutil
import subprocess
import tarfile

import pytest
from arm64_machine import boot

from support import components
from support.deps import ROOT, need
from support.guests import guest, native
from support.packages import Packages, packages
from support.qemu import EXCHANGE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(0)]

ENV = {"PATH": "/usr/sbin:/usr/bin", "WHERRY_BUILD": "/usr/local", "WHERRY_PROVIDED": "/deps", "WHERRY_PATIENCE": "300"}
COMPONENTS = "tests/e2e/components"
SELECTIONS = {
    "kernel": ["-m", "kernel", "tests/e2e/behaviour"],
    "traps": ["tests/e2e/behaviour/test_endings.py", "-k", "trap"],
    "http": [
        f"{COMPONENTS}/test_http_requests.py::test_the_example_listens_on_port_8080",
        f"{COMPONENTS}/test_component_network.py::test_an_image_cannot_steer_an_allowed_name",
        # With 39-bit addresses, as here with fewer, Wasmtime's pool does not fit.
        f"{COMPONENTS}/test_http_pressure.py::test_serves_where_the_pool_cannot_be_reserved",
        *("-k", "not 0.3"),
    ],
    "spin": [
        "tests/e2e/spin/test_routing.py::test_each_sdk_gets_the_request_with_spins_headers[sdk5]",
        "tests/e2e/spin/test_key_value.py::test_a_default_store_is_made_at_its_first_use_and_outlives_the_container",
    ],
}


@pytest.fixture(scope="module")
def packaged():
    packages()  # For the index of both architectures.
    subprocess.run([ROOT / "scripts/build", "arm64"], env=os.environ | {"ENGINES": ""}, check=True)
    return Packages.of(ROOT / "build/arm64", packages().tarball.parent)


@pytest.fixture(scope="module")
def machine(packaged, tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm64")
    with boot(folder) as running:
        # The machine has no compiler, and no network.
        deps = folder / "exchange/deps"
        for built in guest("probe.c"), native("probe.c", "aarch64"):
            shutil.copytree(built.parent, deps / "built" / built.parent.name)
        shutil.copytree(components.rust("handler").parent, deps / "rust-components")
        for recipe in "protocols", "spin-rust":
            shutil.copytree(need(recipe), deps / recipe)
        shutil.unpack_archive(packaged.tarball, folder / "exchange/usr/local")
        code, output = running.run(["cp", "-r", f"{EXCHANGE}/deps", f"{EXCHANGE}/usr", "/"], ENV, timeout=600)
        assert code == 0, output
        yield running


def test_the_programs_are_static_and_fit_pages_of_64_kib(packaged, tmp_path):
    shutil.unpack_archive(packaged.tarball, tmp_path)
    for name in "wherry", "containerd-shim-wasmtime-v1", "containerd-shim-spin-v2":
        headers = subprocess.check_output(["readelf", "-W", "-hl", tmp_path / "bin" / name], text=True)
        assert "AArch64" in headers and "INTERP" not in headers
        assert set(re.findall(r"^ *LOAD .* (\w+)$", headers, re.MULTILINE)) == {"0x10000"}


def test_each_package_names_its_architecture(packaged):
    assert subprocess.check_output(["dpkg-deb", "--field", packaged.deb, "Architecture"], text=True) == "arm64\n"
    assert subprocess.check_output(["rpm", "-qp", "--queryformat", "%{ARCH}", packaged.rpm], text=True) == "aarch64"
    for resource in packaged.shim_resource, packaged.spin_resource:
        assert set(re.findall(r"arch: (\w+)", resource.read_text())) == {"amd64", "arm64"}


@pytest.mark.parametrize(("architecture", "machine_name"), [("amd64", "X86-64"), ("arm64", "AArch64")])
def test_the_installers_image_has_both_architectures(packaged, tmp_path, architecture, machine_name):
    need("image-tools")
    copy = ["skopeo", "--override-arch", architecture, "copy", f"oci-archive:{packaged.installer_index}"]
    subprocess.run([*copy, f"dir:{tmp_path}"], check=True)
    (layer,) = json.loads((tmp_path / "manifest.json").read_text())["layers"]
    with tarfile.open(tmp_path / layer["digest"].removeprefix("sha256:")) as files:
        for program in "./bin/busybox", "./wherry/bin/wherry":
            (tmp_path / "program").write_bytes(files.extractfile(program).read())
            assert machine_name in subprocess.check_output(["readelf", "-h", tmp_path / "program"], text=True)


def test_the_machine_is_arm64_with_large_pages(machine):
    report = "import os; print(os.uname().machine, os.sysconf('SC_PAGESIZE'))"
    assert machine.run(["python3", "-c", report], ENV, timeout=300) == (0, "aarch64 16384\n")


@pytest.mark.parametrize("selection", SELECTIONS)
def test_behaviour(machine, selection):
    # The harness reaches into the host's processes and namespaces, so pytest has to run there too.
    machine.pass_tests("python3", ["--direct", "--engines=wasmtime"], SELECTIONS[selection], ENV)
