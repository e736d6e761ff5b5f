"""`wherry install` on the files of each distribution, where that keeps them.

The distributions are not here. Each layout regenerates containerd's file as its source does, and the real containerd
reads the result.
"""

import subprocess
import tomllib

import pytest
from test_install import BOTH, RUNC, V2, V3, contents, effective
from test_install_k3s import base, start_k3s

from support.containerd import CONFIG, NEWEST
from support.deps import need, shim_path
from support.wait import wait_for

K0S, K0S_DROP_INS = "/etc/k0s/containerd.toml", "/etc/k0s/containerd.d"
SNAP = "/var/snap/microk8s"


def rancher(name, imports):
    folder = f"/var/lib/rancher/{name}/agent/etc/containerd"

    def start(host):
        host.path(folder).mkdir(parents=True, exist_ok=True)
        start_k3s(host.path(folder), base(3, f'imports = ["{folder}/config-v3.toml.d/*.toml"]' if imports else ""))

    return f"{folder}/config.toml", start


def start_k0s(host):
    """It checks its drop-ins before it starts."""
    for path in host.path(K0S_DROP_INS).glob("*.toml"):
        drop_in = tomllib.loads(path.read_text())
        assert drop_in["version"] == 3 and "io.containerd.grpc.v1.cri" not in drop_in["plugins"]
    pause = "[plugins.'io.containerd.cri.v1.images'.pinned_images]\nsandbox = 'example.com/pause:1'\n"
    host.write(K0S, f'# k0s_managed=true\nimports = ["{K0S_DROP_INS}/*.toml"]\nversion = 3\n{pause}')


def start_microk8s(host):
    template = host.path(f"{SNAP}/current/args/containerd-template.toml")
    if not template.exists():
        # /var/snap is the machine's.
        host.run("mkdir", "/run/upper", "/run/work")
        host.run("mount", "-t", "overlay", "-o", "lowerdir=/var,upperdir=/run/upper,workdir=/run/work", "none", "/var")
        host.write(f"{SNAP}/8000/args/extra.toml", "version = 2\noom_score = 5\n")
        host.path(f"{SNAP}/current").symlink_to("8000")
        template.write_text(
            f'version = 2\nimports = ["${{SNAP_DATA}}/args/extra.toml"]\n[{V2}.containerd]\n'
            'default_runtime_name = "${RUNTIME}"\n' + RUNC.replace("io.containerd.runc.v2", "${RUNTIME_TYPE}")
        )
    text = template.read_text()
    variables = {"SNAP_DATA": f"{SNAP}/8000", "RUNTIME": "runc", "RUNTIME_TYPE": "io.containerd.runc.v2"}
    for name, value in variables.items():
        text = text.replace(f"${{{name}}}", value)
    template.with_name("containerd.toml").write_text(text)


# The main file, what the distribution does at each start, and what install says of the restart.
LAYOUTS = {
    "k3s": (*rancher("k3s", True), "Restart k3s "),
    "k3s-without-drop-ins": (*rancher("k3s", False), "Restart k3s "),
    "rke2": (*rancher("rke2", True), "Restart rke2-agent "),
    "rke2-without-drop-ins": (*rancher("rke2", False), "Restart rke2-agent "),
    "k0s": (K0S, start_k0s, "k0s restarts containerd by itself"),
    "microk8s": (f"{SNAP}/current/args/containerd.toml", start_microk8s, "Restart snap.microk8s.daemon-containerd "),
}


def dump(host, config):
    """As `effective`, for a file of the host."""
    copy = host.dir / "dump.toml"
    copy.write_text(host.run(need(f"containerd-{NEWEST}") / "bin/containerd", "-c", config, "config", "dump").stdout)
    return effective(NEWEST, copy)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_shims_outlast_a_restart_and_uninstall_restores_the_bytes(bare_host, shim_dir, layout):
    host, (config, start, restart) = bare_host, LAYOUTS[layout]
    host.write("/etc/systemd/system/multi-user.target.wants/rke2-agent.service", "")
    start(host)
    folder = host.path(config).parent
    original, (rest, runtimes) = contents(folder), dump(host, config)

    assert restart in host.run("wherry", "install", "--shim-dir", shim_dir).stdout
    assert not host.path(CONFIG).exists()
    start(host)
    new_rest, new_runtimes = dump(host, config)
    ours = new_runtimes.pop("wasmtime")
    assert (ours["runtime_type"], ours["pod_annotations"]) == ("io.containerd.wasmtime.v1", ["wherry/*"])
    assert (new_rest, new_runtimes) == (rest, runtimes)
    assert "Nothing to change" in host.run("wherry", "install", "--shim-dir", shim_dir).stdout

    host.run("wherry", "uninstall")
    start(host)
    assert contents(folder) == original


def test_an_older_k0s_gets_a_drop_in_of_version_2_only_when_asked(bare_host, shim_dir):
    host, drop_in = bare_host, f"{K0S_DROP_INS}/wherry.toml"
    host.write(K0S, '\n# k0s_managed=true\nimports = ["/run/k0s/containerd-cri.toml"]\nversion = 2\n')
    original = contents(host.path("/etc/k0s"))
    done = host.run("wherry", "install", "--shim-dir", shim_dir, check=False)
    assert done.returncode == 1 and f"--config {drop_in}" in done.stderr

    host.run("wherry", "install", "--shim-dir", shim_dir, "--config", drop_in)
    written = tomllib.loads(host.path(drop_in).read_text())
    assert written["version"] == 2
    assert list(written["plugins"]["io.containerd.grpc.v1.cri"]["containerd"]["runtimes"]) == ["wasmtime"]
    host.run("wherry", "uninstall")
    assert contents(host.path("/etc/k0s")) == original


def test_a_file_that_k0s_does_not_manage_is_edited(bare_host, shim_dir):
    bare_host.write(K0S, "version = 3\n" + RUNC.replace(V2, V3))
    assert "Restart k0sworker" in bare_host.run("wherry", "install", "--shim-dir", shim_dir).stdout
    assert "wasmtime" in dump(bare_host, K0S)[1]


def test_with_no_containerd_or_with_two_it_refuses(bare_host, shim_dir):
    def refusal():
        done = bare_host.run("wherry", "install", "--shim-dir", shim_dir, check=False)
        assert done.returncode == 1 and not bare_host.path(CONFIG).exists()
        return done.stderr

    for folder in "/usr/bin", "/usr/local/bin":
        if bare_host.path(f"{folder}/containerd").exists():
            bare_host.run("mount", "--bind", "/dev/null", f"{folder}/containerd")
    assert "found no containerd" in refusal()
    start_k0s(bare_host)
    LAYOUTS["rke2"][1](bare_host)
    assert "several containerds" in refusal()


def run_containerd(host, config, version=NEWEST):
    """Starts one with folders and a socket of its own."""
    folder = host.new_dir("containerd")
    flags = ["-c", config, "-a", folder / "socket", "--root", folder / "root", "--state", folder / "state"]
    host.daemon("containerd", need(f"containerd-{version}") / "bin/containerd", *flags)
    wait_for((folder / "socket").exists, (host.dir / "containerd.log").read_text)


@pytest.mark.parametrize("version", BOTH)
def test_the_running_containerd_comes_before_files_that_are_left_over(bare_host, shim_dir, version):
    host = bare_host
    start_k0s(host)
    host.write("/etc/mine/containerd.conf", f"version = 2\n{RUNC}")
    run_containerd(host, "/etc/mine/containerd.conf", version=version)
    assert host.run("wherry", "install", "--shim-dir", shim_dir).stdout.startswith("/etc/mine/containerd.conf:")
    done = host.run("wherry", "install", "--shim-dir", shim_dir, "--config", K0S)
    assert "running reads /etc/mine/containerd.conf" in done.stderr


def test_another_users_containerd_does_not_count(bare_host, shim_dir):
    host = bare_host
    host.write(CONFIG, "version = 2\n")
    rootless = "exec -a containerd bash -c 'read -r _' - --config /run/theirs.toml"
    host.popen("setpriv", "--reuid=1000", "bash", "-c", rootless, stdin=subprocess.PIPE)
    wait_for(lambda: any(command[0] == "containerd" for command in host.processes().values()), "their process")
    assert host.run("wherry", "install", "--shim-dir", shim_dir).stdout.startswith(f"{CONFIG}:")


def test_dockers_containerd_gives_way_to_that_of_kubernetes(bare_host, shim_dir):
    host, dockers = bare_host, "/run/docker/containerd/containerd.toml"
    host.write(dockers, 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n')
    run_containerd(host, dockers)
    assert "needs no install" in host.run("wherry", "install", "--shim-dir", shim_dir, check=False).stderr
    start_k0s(host)
    assert host.run("wherry", "install", "--shim-dir", shim_dir).stdout.startswith(K0S_DROP_INS)


def test_doctor_and_warm_find_a_distributions_containerd(bare_host):
    host = bare_host
    config, start = rancher("rke2", False)
    start(host)
    host.run("cp", shim_path("wasmtime"), "/usr/local/bin")
    host.run("wherry", "install", "--shim-dir", "/usr/local/bin")
    start(host)
    run_containerd(host, config)
    done = host.run("wherry", "doctor", "--run", "--shim-dir", "/usr/local/bin")
    assert f"accepts {config}" in done.stdout and "wasmtime ran a guest" in done.stdout
    assert "absent:1" in (stderr := host.run("wherry", "cache", "warm", "absent:1", check=False).stderr)
    assert "cannot reach" not in stderr


def test_k3s_is_known_by_its_folder_if_it_hides_its_arguments(bare_host, shim_dir):
    host, data = bare_host, bare_host.new_dir("data")
    folder, program = data / "agent/etc/containerd", data / "data/0123/bin/containerd"
    folder.mkdir(parents=True)
    start_k3s(folder, base(3))
    program.parent.mkdir(parents=True)
    program.touch()
    host.run("mount", "--bind", need(f"containerd-{NEWEST}") / "bin/containerd", program)
    host.daemon("containerd", program)
    wait_for(host.path("/run/containerd/containerd.sock").exists, "containerd")
    assert f"{folder}/config-v3.toml.d/wherry.toml:" in host.run("wherry", "install", "--shim-dir", shim_dir).stdout
