"""Configurations as `wherry install` of release 0.1.0 wrote them."""

import pytest
from test_install import BOTH, V2, contents, effective, write_files
from test_install_imports import IMPORTS, MAIN_2, MAIN_3, NVIDIA_2
from test_install_k3s import base, start_k3s

from support.containerd import NEWEST, OLDEST
from support.tool import wherry

V3 = 'plugins."io.containerd.cri.v1.runtime"'


def marked(*lines):
    return "".join(f"{line}  # added by wherry install\n" for line in lines)


def runtime(plugin, shim_dir):
    return marked(
        f"[{plugin}.containerd.runtimes.wasmtime]",
        '  runtime_type = "io.containerd.wasmtime.v1"',
        f'  runtime_path = "{shim_dir}/containerd-shim-wasmtime-v1"',
        '  pod_annotations = ["wherry/*"]',
        '  container_annotations = ["wherry/*"]',
    )


NEW_FILE = marked("# `wherry uninstall` removes this file, unless you add to it.")


def whole_file(shim_dir):
    runc = f"[{V2}.containerd.runtimes.runc]", '  runtime_type = "io.containerd.runc.v2"'
    return NEW_FILE + marked("version = 2", *runc) + runtime(V2, shim_dir)


def template(shim_dir):
    guard = marked('{{ template "base" . }}', '{{ if not (index .ExtraRuntimes "wasmtime").RuntimeType }}')
    return NEW_FILE + guard + runtime(V3, shim_dir) + marked("{{ end }}")


# The files before it, the one that it wrote to, and what it added.
RELEASED = {
    "new-file": ({}, "config.toml", whole_file),
    "version-2": ({"config.toml": MAIN_2}, "config.toml", lambda shims: runtime(V2, shims)),
    "version-3": ({"config.toml": IMPORTS + MAIN_3}, "config.toml", lambda shims: runtime(V3, shims)),
    "another-tools-file": (
        {"config.toml": MAIN_2, "conf.d/99-nvidia.toml": NVIDIA_2},
        "conf.d/99-nvidia.toml",
        lambda shims: runtime(V2, shims),
    ),
}


@pytest.mark.parametrize("case", RELEASED)
def test_it_counts_as_installed_and_can_be_taken_out(config, install, shim_dir, case):
    files, name, added = RELEASED[case]
    write_files(config.parent, files)
    original = contents(config.parent)
    write_files(config.parent, {name: files.get(name, "") + added(shim_dir)})
    assert "Nothing to change" in install()
    wherry("uninstall", "--config", config)
    assert contents(config.parent) == original


def test_a_drop_in_that_wiped_the_nodes_settings_is_replaced(config, install, shim_dir):
    write_files(config.parent, {config.name: MAIN_2, "conf.d/wherry.toml": whole_file(shim_dir)})
    assert "SystemdCgroup" not in effective(OLDEST, config)[1]["runc"].get("options", {})
    install()
    assert set(contents(config.parent)) == {config}
    for version in BOTH:
        rest, runtimes = effective(version, config)
        assert runtimes["runc"]["options"]["SystemdCgroup"] and "example.com/pause:1" in str(rest)
        assert runtimes["wasmtime"]["pod_annotations"] == ["wherry/*"]


@pytest.mark.parametrize("found", [[], ["wasmtime"]], ids=["off-the-path", "on-the-path"])
def test_its_k3s_template(tmp_path, shim_dir, found):
    folder = tmp_path / "k3s/agent/etc/containerd"
    write_files(folder, {"config-v3.toml.tmpl": template(shim_dir)})
    config = start_k3s(folder, base(3), *found)
    assert ("Nothing to change" in wherry("install", "--config", config, "--shim-dir", shim_dir)) == (not found)
    assert effective(NEWEST, start_k3s(folder, base(3), *found))[1]["wasmtime"]["pod_annotations"] == ["wherry/*"]
    wherry("uninstall", "--config", config)
    assert set(contents(folder)) == {config}


def test_a_drop_in_that_stops_k0s_is_rewritten(tmp_path, shim_dir):
    main, drop_in = tmp_path / "k0s/containerd.toml", tmp_path / "k0s/containerd.d/wherry.toml"
    managed = '# k0s_managed=true\nversion = 3\nimports = ["containerd.d/*.toml"]\n'
    write_files(tmp_path, {main: managed, drop_in: whole_file(shim_dir)})
    wherry("install", "--config", main, "--shim-dir", shim_dir)
    assert drop_in.read_text() == NEW_FILE + marked("version = 3") + runtime(V3, shim_dir)
