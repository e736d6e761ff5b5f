"""`wherry install` among imported files: its own drop-in, other tools', and what an earlier release wrote."""

import pytest
from test_install import (
    BOTH,
    RUNC,
    RUNWASI,
    TYPICAL,
    V2,
    V3,
    check_install_and_uninstall,
    contents,
    effective,
    write_files,
)

from support.containerd import CONFIG, NEWEST, OLDEST
from support.deps import need
from support.tool import refusal, wherry

IMPORTS = 'imports = ["conf.d/*.toml"]\n'
MAIN_2 = f'{IMPORTS}version = 2\n[{V2}]\nsandbox_image = "example.com/pause:1"\n{RUNC}'
MAIN_3 = f"version = 3\n{RUNC.replace(V2, V3)}"
NVIDIA = f'[{V2}.containerd.runtimes.nvidia]\nruntime_type = "io.containerd.runc.v2"\n'
NVIDIA_2, NVIDIA_3 = f"version = 2\n{RUNC}{NVIDIA}", f"version = 3\n{NVIDIA.replace(V2, V3)}"


def changed(folder, original):
    return {str(path.relative_to(folder)) for path, data in contents(folder).items() if original.get(path) != data}


@pytest.mark.parametrize(
    ("pattern", "theirs", "written"),
    [
        ("conf.d/*.toml", "conf.d/99-nvidia.toml", "conf.d/wherry.toml"),
        ("conf.d/*", "conf.d/.hidden", "conf.d/wherry.toml"),
        ("./x/../conf.d//*.toml/", "conf.d/a.toml", "conf.d/wherry.toml"),
        ("*.toml", "nvidia.toml", "wherry.toml"),
        ("runtime_*.toml", "runtime_nvidia.toml", "runtime_wherry.toml"),
        ("conf.d/[0-9][0-9]-*.toml", "conf.d/10-nvidia.toml", "conf.d/99-wherry.toml"),
        ("conf.d/[^w9]*.toml", "conf.d/nvidia.toml", "config.toml"),
        ("conf.d/[!n]*.toml", "conf.d/nvidia.toml", "config.toml"),
        ("*/*.toml", ".hidden/nvidia.toml", "config.toml"),
        ("conf.d/a\\*b*", "conf.d/a*b.toml", "config.toml"),
        ("conf.d/[a]?.toml", "conf.d/[a]?.toml", "config.toml"),
    ],
)
def test_it_reads_each_pattern_as_containerd_does_and_prefers_its_own_file(config, install, pattern, theirs, written):
    # Only a tool that has read their file knows of the runtime there.
    wasm = RUNWASI.replace(V2, V3).replace("runtimes.wasmtime", "runtimes.wasm")
    write_files(config.parent, {config.name: f"imports = ['{pattern}']\n{MAIN_3}", theirs: NVIDIA_3 + wasm})
    original = contents(config.parent)
    check_install_and_uninstall(config, install, [NEWEST])
    install()
    assert changed(config.parent, original) == {written}
    runtimes = effective(NEWEST, config)[1]
    assert runtimes["nvidia"]["runtime_type"] == "io.containerd.runc.v2"
    assert runtimes["wasm"]["pod_annotations"] == ["wherry/*"]


def test_a_backup_is_never_imported(bare_host, shim_dir):
    bare_host.write(CONFIG, f'imports = ["/etc/containerd/*"]\n{TYPICAL}')
    bare_host.run("wherry", "install", "--shim-dir", shim_dir)
    assert [path.name for path in bare_host.path("/etc/containerd").iterdir()] == ["config.toml"]
    assert bare_host.path("/var/lib/wherry/backups/config.toml.wherry-1.bak").read_text().endswith(TYPICAL)


@pytest.mark.parametrize("free_pages", range(8))
def test_a_full_disk_leaves_whole_files_or_none(bare_host, shim_dir, free_pages):
    text = TYPICAL + "# A long file.\n" * 600
    bare_host.run("mount", "--mkdir", "-t", "tmpfs", "-o", f"nr_blocks={3 + free_pages}", "none", "/etc/containerd")
    bare_host.write(CONFIG, text)
    done = bare_host.run("wherry", "install", "--shim-dir", shim_dir, check=False)
    files = {path.name: path.read_text() for path in bare_host.path("/etc/containerd").iterdir()}
    if done.returncode == 0:
        assert files.pop("config.toml").startswith(text) and files == {"config.toml.wherry-1.bak": text}
    else:
        assert "No space left" in done.stderr and files == {"config.toml": text}


@pytest.mark.parametrize("existing", [None, "version = 2\n"])
def test_on_version_2_a_named_drop_in_cannot_wipe_the_nodes_settings(config, shim_dir, existing):
    write_files(config.parent, {config.name: MAIN_2, **({"conf.d/wherry.toml": existing} if existing else {})})
    original = contents(config.parent)
    named = config.parent / "conf.d/wherry.toml"
    assert "lose the node's own" in refusal("install", "--config", named, "--shim-dir", shim_dir)
    assert contents(config.parent) == original


def test_on_version_2_the_main_file_is_edited_and_not_a_drop_in(config, install):
    write_files(config.parent, {config.name: MAIN_2})
    assert set(check_install_and_uninstall(config, install, BOTH)) == {config}


def test_a_drop_in_that_nothing_imports_is_refused(config, shim_dir):
    config.write_text(MAIN_3)
    named = config.parent / "conf.d/wherry.toml"
    assert "no main file is known to import it" in refusal("install", "--config", named, "--shim-dir", shim_dir)


def test_on_version_3_a_named_drop_in_is_written(config, shim_dir):
    config.write_text(IMPORTS + MAIN_3)
    named = config.parent / "conf.d/50-wasm.toml"

    def install():
        return wherry("install", "--config", named, "--shim-dir", shim_dir)

    assert set(check_install_and_uninstall(config, install, [NEWEST])) == {config, named}


@pytest.mark.parametrize("version", BOTH)
def test_another_tools_drop_in_on_version_2(bare_host, shim_dir, version):
    folder, theirs = bare_host.path("/etc/containerd"), "conf.d/99-nvidia.toml"
    write_files(folder, {"config.toml": MAIN_2, theirs: NVIDIA_2})
    original = contents(folder)
    bare_host.add_to_path(need(f"containerd-{version}") / "bin")
    command = "wherry", "install", "--shim-dir", shim_dir
    done = bare_host.run(*command, check=False)
    if version == OLDEST:
        assert done.returncode == 1 and f"{theirs}, which may be another tool's" in done.stderr
        assert contents(folder) == original
        bare_host.run(*command, "--config", f"/etc/containerd/{theirs}")
    assert changed(folder, original) == {theirs if version == OLDEST else "config.toml"}
    runtimes = effective(version, folder / "config.toml")[1]
    assert {"runc", "nvidia", "wasmtime"} <= runtimes.keys() and runtimes["runc"]["options"]["SystemdCgroup"]
    bare_host.run("wherry", "uninstall")
    assert contents(folder) == original


def test_another_tools_annotations_are_kept_or_it_refuses(config, install, shim_dir):
    theirs = f'version = 3\n{RUNWASI.replace(V2, V3)}pod_annotations = ["a/*"]\n'
    write_files(config.parent, {config.name: IMPORTS + MAIN_3, "conf.d/a.toml": theirs})
    installed = check_install_and_uninstall(config, install, [NEWEST])
    assert installed[config.parent / "conf.d/a.toml"] == theirs.encode()

    (config.parent / "conf.d/a.toml").rename(config.parent / "conf.d/z.toml")
    assert "z.toml, which may be another tool's" in refusal("install", "--config", config, "--shim-dir", shim_dir)
    assert not (config.parent / "conf.d/wherry.toml").exists()


@pytest.mark.parametrize("runs", ["type", "runtime_path", "absolute-type"])
def test_a_runtime_of_any_name_gains_the_annotations(config, install, shim_dir, runs):
    shim = shim_dir / "containerd-shim-wasmtime-v1"
    lines = {
        "type": 'runtime_type = "io.containerd.wasmtime.v1"',
        "runtime_path": f'runtime_type = "io.containerd.mine.v1"\nruntime_path = "{shim}"',
        "absolute-type": f'runtime_type = "{shim}"',
    }
    config.write_text(f"{TYPICAL}{NVIDIA}[{V2}.containerd.runtimes.wasm]\n{lines[runs]}\n")
    check_install_and_uninstall(config, install, BOTH)
    install()
    for version in BOTH:
        runtimes = effective(version, config)[1]
        assert runtimes["wasm"]["pod_annotations"] == runtimes["wasm"]["container_annotations"] == ["wherry/*"]
        assert runtimes["nvidia"]["pod_annotations"] == []


def test_an_edit_is_undone_if_containerd_would_lose_a_setting(bare_host, shim_dir):
    # It stands for a release that merges its files in a way that the tool does not expect.
    bare_host.write(
        "/usr/local/bin/containerd",
        "#!/bin/sh\nif [ -e /etc/containerd/conf.d/wherry.toml ]; then echo oom_score = 0; else echo oom_score = 5; fi",
    )
    bare_host.run("chmod", "+x", "/usr/local/bin/containerd")
    bare_host.write(CONFIG, IMPORTS + MAIN_3)
    original = contents(bare_host.path("/etc/containerd"))
    done = bare_host.run("wherry", "install", "--shim-dir", shim_dir, check=False)
    assert done.returncode == 1 and "would change oom_score" in done.stderr
    assert contents(bare_host.path("/etc/containerd")) == original
