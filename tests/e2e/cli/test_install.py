"""`wherry install` and `uninstall`, judged by what the real containerds make of the result."""

import os
import shutil
import subprocess
import tomllib

import pytest

from support.containerd import CONFIG, NEWEST, OLDEST
from support.cri import Cri
from support.deps import need, shim_path
from support.guests import guest
from support.images import wasm_image
from support.tool import refusal, run_tool, wherry

V2 = 'plugins."io.containerd.grpc.v1.cri"'
V3 = "plugins.'io.containerd.cri.v1.runtime'"
RUNC = f"""[{V2}.containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"  # Für alle Pods.
[{V2}.containerd.runtimes.runc.options]
  SystemdCgroup = true
"""
RUNWASI = f'[{V2}.containerd.runtimes.wasmtime]\n  runtime_type = "io.containerd.wasmtime.v1"\n'
TYPICAL = f"# Our nodes.\nversion = 2\n\n[{V2}]\n  max_container_log_line_size = 999\n\n{RUNC}"
BOTH = (OLDEST, NEWEST)

# Each is the main file or a folder of files, and the containerds that read it.
CONFIGS = {
    "empty": ("", BOTH),
    "only-comments": ("# Nothing yet.", BOTH),
    "version-1": ("oom_score = 5\n[plugins.cri]\nmax_container_log_line_size = 999\n", BOTH),
    "version-2-bare": ("version = 2\n", BOTH),
    "version-2": (TYPICAL, BOTH),
    "crlf": (TYPICAL.replace("\n", "\r\n"), BOTH),
    "no-last-newline": (TYPICAL.rstrip(), BOTH),
    "byte-order-mark": ("\ufeff" + TYPICAL, (OLDEST,)),
    "single-quotes": (TYPICAL.replace('"', "'"), BOTH),
    "version-3": ("version = 3\n" + RUNC.replace(V2, V3), (NEWEST,)),
    "version-4": ("version = 4\n" + RUNC.replace(V2, V3), (NEWEST,)),
    "new-name-in-version-2": ("version = 2\n" + RUNC.replace(V2, V3), (NEWEST,)),
    "runwasi": (f"version = 2\n{RUNWASI}{RUNC}", BOTH),
    "commented-out": (TYPICAL + RUNWASI.replace("[", "# [").replace("  r", "# r"), BOTH),
    "own-annotations": (
        f'{TYPICAL}{RUNWASI}  pod_annotations = ["é/*"] # Ours.\n  container_annotations = [\n    "b/*",\n  ]\n',
        BOTH,
    ),
    "options-first": (f"version = 2\n[{V2}.containerd.runtimes.wasmtime.options]\nnetwork = false\n{RUNC}", BOTH),
    "dotted-keys": (
        f'{TYPICAL}[{V2}.containerd.runtimes]\n"wasmtime" . runtime_type = "io.containerd.wasmtime.v1"\n',
        (NEWEST,),
    ),
    "import-with-cri": (
        {
            "config.toml": f'imports = ["cri.toml", "conf.d/*"]\n{TYPICAL}',
            "cri.toml": f"version = 2\n[{V2}]\nmax_container_log_line_size = 5\n",
            "conf.d/b.toml": "version = 2\noom_score = 5\n",
        },
        BOTH,
    ),
    "import-with-runwasi": (
        {
            "config.toml": 'version = 3\nimports = ["wasm.toml"]\n',
            "wasm.toml": RUNWASI.replace(V2, V3) + 'pod_annotations = ["a/*"]\n',
        },
        (NEWEST,),
    ),
}


def containerd_says(version, *args):
    return subprocess.run(
        [need(f"containerd-{version}") / "bin/containerd", *args], check=True, capture_output=True, text=True
    ).stdout


def effective(version, path):
    """containerd's whole configuration but for the runtimes, and the runtimes."""
    config = tomllib.loads(containerd_says(version, "--config", path, "config", "dump"))
    plugin = config["plugins"]["io.containerd.grpc.v1.cri" if version == OLDEST else "io.containerd.cri.v1.runtime"]
    config.pop("imports", None)
    return config, plugin["containerd"].pop("runtimes")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".bak"}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def check_install_and_uninstall(config, install, versions):
    original = contents(config.parent)
    before = {version: effective(version, config if original else os.devnull) for version in versions}
    install()
    for version in versions:
        (rest, runtimes), (old_rest, old_runtimes) = effective(version, config), before[version]
        ours, old = runtimes["wasmtime"], old_runtimes.get("wasmtime", {})
        assert ours["runtime_type"] == "io.containerd.wasmtime.v1"
        for key in "pod_annotations", "container_annotations":
            assert sorted(ours[key]) == sorted(["wherry/*", *old.get(key, [])])
        assert ours.get("options", {}) == old.get("options", {})
        assert rest == old_rest
        assert runtimes["runc"]["runtime_type"] == "io.containerd.runc.v2"
        # Options that are all zero are the same as none.
        used = [{k: v for k, v in each["runc"].get("options", {}).items() if v} for each in (runtimes, old_runtimes)]
        assert used[0] == used[1]

    installed = contents(config.parent)
    assert "Nothing to change" in install()
    assert contents(config.parent) == installed
    wherry("uninstall", "--config", config)
    assert contents(config.parent) == original
    return installed


@pytest.mark.parametrize("case", CONFIGS)
def test_install_adds_only_the_runtime_and_uninstall_restores_every_byte(config, install, case):
    files, versions = CONFIGS[case]
    write_files(config.parent, files if isinstance(files, dict) else {config.name: files})
    installed = check_install_and_uninstall(config, install, versions)[config]
    if case == "crlf":
        assert installed.count(b"\n") == installed.count(b"\r\n")


@pytest.mark.parametrize("version", BOTH)
def test_containerds_own_default_file(config, install, version):
    config.write_text(containerd_says(version, "config", "default").replace("/etc/containerd/conf.d", "conf.d"))
    check_install_and_uninstall(config, install, [version])


def test_a_missing_file_is_made_and_removed(config, install):
    check_install_and_uninstall(config, install, BOTH)
    assert not config.exists()


def test_a_dry_run_shows_the_lines_and_touches_nothing(config, install):
    config.write_text(TYPICAL)
    shown = install("--dry-run")
    assert list(config.parent.iterdir()) == [config]
    assert config.read_text() == TYPICAL
    install()
    added = config.read_text().removeprefix(TYPICAL).splitlines()
    assert [line[2:] for line in shown.splitlines() if line.startswith("+ ")] == added
    assert f"- {added[0]}" in wherry("uninstall", "--dry-run", "--config", config)
    assert config.read_text().endswith(added[-1] + "\n")


def test_backups_link_owner_and_mode_are_kept(config, install, tmp_path):
    real = tmp_path / "real.toml"
    real.write_text(TYPICAL)
    real.chmod(0o640)
    shutil.chown(real, 12, 34)
    config.symlink_to(real)
    install()
    installed = real.read_text()
    wherry("uninstall", "--config", config)
    assert config.is_symlink()
    assert (real.stat().st_mode & 0o777, real.stat().st_uid, real.stat().st_gid) == (0o640, 12, 34)
    backups = sorted(config.parent.glob("*.bak"))
    assert [backup.read_text() for backup in backups] == [TYPICAL, installed]
    assert all(backup.stat().st_mode & 0o077 == 0 for backup in backups)


def test_uninstall_keeps_what_the_operator_added_since(config, install):
    install()
    own = f'  snapshotter = "native"\n[{V2}.containerd.runtimes.runc.options]\n  SystemdCgroup = true\n'
    config.write_text(config.read_text() + own)
    wherry("uninstall", "--config", config)
    for version in BOTH:
        _, runtimes = effective(version, config)
        assert runtimes["runc"]["runtime_type"] == "io.containerd.runc.v2"
        assert runtimes["runc"]["options"]["SystemdCgroup"] is True
        assert runtimes["runc"]["snapshotter"] == ""
        assert (runtimes["wasmtime"]["runtime_type"], runtimes["wasmtime"]["snapshotter"]) == ("", "native")
    assert "Nothing to change" in wherry("uninstall", "--config", config)


def test_uninstall_never_takes_the_default_runtime_away(config, install):
    config.write_text(f'{TYPICAL}[{V2}.containerd]\ndefault_runtime_name = "wasmtime"\n')
    install()
    installed = config.read_text()
    assert "change default_runtime_name first" in refusal("uninstall", "--config", config)
    assert config.read_text() == installed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2\n[unclosed\n", "config.toml:2: this is not TOML"),
        (TYPICAL.encode("utf-16"), "not TOML in UTF-8"),
        ('version = "2"\n', "config.toml:1: version must be an integer"),
        ("version = 5\n", "knows only 1 to 4"),
        ('version = 2\nimports = ["gone.toml"]\n', "gone.toml, which is missing"),
        (f"version = 3\n{RUNC}", "version 2's name"),
        (TYPICAL + RUNWASI.replace("wasmtime.v1", "runc.v2"), "already has a runtime wasmtime that runs io.c"),
        (f'{TYPICAL}{RUNWASI}runtime_path = "/opt/kwasm/shim"\n', "that runs /opt/kwasm/shim"),
        (f'{TYPICAL}{RUNWASI}pod_annotations = "a"\n', "pod_annotations must be an array of strings"),
        (f"version = 2\n[{V2}.containerd]\nruntimes = {{ runc = {{ runtime_type = 'x' }} }}\n", "written inline"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone(config, shim_dir, text, message):
    data = text if isinstance(text, bytes) else text.encode()
    config.write_bytes(data)
    assert message in refusal("install", "--config", config, "--shim-dir", shim_dir)
    assert list(config.parent.iterdir()) == [config]
    assert config.read_bytes() == data


def test_other_makers_shims_are_not_registered(config, tmp_path):
    other = tmp_path / "containerd-shim-wasmtime-v1"
    other.symlink_to(shim_path("runc"))
    assert "found no Wherry shim" in refusal("install", "--config", config, "--shim-dir", tmp_path)


def test_a_folders_name_stays_text(config, shim_dir):
    odd = shim_dir.rename(shim_dir.with_name("a\"b\\c\né # 'd"))
    wherry("install", "--config", config, "--shim-dir", odd)
    for version in BOTH:
        assert effective(version, config)[1]["wasmtime"]["runtime_path"] == f"{odd}/containerd-shim-wasmtime-v1"


def test_install_says_when_cri_is_off(config, shim_dir):
    config.write_text('disabled_plugins = ["cri"]\n')
    assert "turns CRI off" in run_tool("install", "--config", config, "--shim-dir", shim_dir).stderr


@pytest.mark.both_containerds
def test_a_node_set_up_by_install_runs_pods_with_their_annotations(new_containerd):
    containerd = new_containerd()
    host = containerd.host
    host.write(CONFIG, host.path(CONFIG).read_text().partition(f"[{V2}.containerd.runtimes")[0])
    host.run("cp", shim_path("wasmtime"), "/usr/local/bin")
    host.run("wherry", "install", "--shim-dir", "/usr/local/bin")
    assert "runtime_path" not in host.path(CONFIG).read_text()
    containerd.start()

    cri = Cri(containerd, "wasmtime")
    image = wasm_image(guest("probe.c"))
    write = "probe.wasm", "write", "/file", "text"
    assert cri.wait(cri.start(cri.run_pod(), image, *write)).exit_code == 0
    assert cri.wait(cri.start(cri.run_pod(annotations={"wherry/preopens": "/:ro"}), image, *write)).exit_code == 1
    cri.remove_pods()

    # The operator's own options outlive the runtime, and must not keep CRI from starting.
    host.write(CONFIG, f"{host.path(CONFIG).read_text()}[{V2}.containerd.runtimes.wasmtime.options]\nnetwork = false\n")
    host.run("wherry", "uninstall")
    containerd.restart()
    cri = Cri(containerd, "runc")
    cri.run_pod()
    cri.remove_pods()
