"""`wherry doctor` on a healthy node, and on nodes with one fault each."""

import os
import platform
import re

import pytest

from support.containerd import CONFIG
from support.deps import BIN, shim_path

OPTIONS = "/etc/wherry/wasmtime.toml"


@pytest.fixture
def node(new_containerd):
    """A started containerd, on a host where the Wasmtime shim is installed."""
    containerd = new_containerd()
    containerd.host.run("cp", shim_path("wasmtime"), "/usr/local/bin")
    containerd.start()
    return containerd


def doctor(host, *prefix, shim_dir="/usr/local/bin", flags=()):
    return host.run(*prefix, "wherry", "doctor", "--shim-dir", shim_dir, *flags, check=False)


def finding(done, verdict):
    """The one finding with this verdict, and its fix."""
    (found,) = re.findall(rf"^{verdict} +\w+ +(.*\n +Fix: .*)$", done.stdout, re.MULTILINE)
    assert done.returncode == (1 if verdict == "FAULT" else 0), done.stdout
    return found


def with_mount(script):
    """Runs the doctor in a mount namespace that `script` has changed."""
    return "unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "-"


@pytest.mark.both_containerds
def test_a_healthy_node(node):
    done = doctor(node.host)
    assert done.returncode == 0, done.stdout
    topics = re.findall(r"^(\w+) +(\w+)  *", done.stdout.removesuffix("This node can run Wasm.\n"), re.MULTILINE)
    assert topics == [
        ("ok", topic) for topic in ("kernel", "cgroups", "containerd", "shim", "config", "runtime", "native", "cache")
    ]
    assert not node.host.path("/var/cache/wherry").exists()


def test_faults_of_the_machine(node):
    host = node.host
    assert "5.12" in finding(doctor(host, "setarch", platform.machine(), "--uname-2.6"), "FAULT")
    assert "cpu, memory, pids" in finding(doctor(host, *with_mount("mount -t tmpfs none /sys/fs/cgroup")), "FAULT")
    read_only = with_mount("mount -t tmpfs -o ro none /var/cache")
    assert "/var/cache/wherry is mounted read-only" in finding(doctor(host, *read_only), "FAULT")
    assert "free" in finding(doctor(host, *with_mount("mount -t tmpfs -o size=1m none /var/cache")), "warning")

    host.run("install", "-d", "-m", "777", "/var/cache/wherry/entries")
    assert "others may write" in finding(doctor(host), "FAULT")
    host.run("rm", "-r", "/var/cache/wherry")

    host.run("cp", shim_path("runc"), "/usr/local/sbin/containerd-shim-wasmtime-v1")
    assert "/usr/local/sbin/containerd-shim-wasmtime-v1 is not Wherry's" in finding(doctor(host), "FAULT")
    assert "found no Wherry shim" in finding(doctor(host, shim_dir="/usr/local/sbin"), "FAULT")


def test_faults_of_containerd(node):
    host = node.host
    assert "start containerd" in finding(doctor(host, *with_mount("mount -t tmpfs none /run/containerd")), "FAULT")

    old = host.new_dir("old") / "containerd"
    old.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo containerd x 1.6.20~ds1 y || /bin/cat {CONFIG}\n')
    old.chmod(0o755)
    with_old = "env", f"PATH={old.parent}:{BIN}"
    assert doctor(host, *with_old).returncode == 0, "the one that is running counts"
    node.kill()
    assert "1.6.20~ds1, which is too old" in finding(doctor(host, *with_old), "FAULT")
    assert "nor on the PATH" in finding(doctor(host, "env", f"PATH={BIN}"), "FAULT")


def test_faults_of_the_configuration(node):
    host, path = node.host, node.host.path(CONFIG)
    good = path.read_text()

    def with_config(text):
        path.write_text(text)
        os.utime(path, (0, 0))
        return doctor(host)

    table = '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.wasmtime.options]\n'
    assert "wherry install" in finding(with_config("version = 2\n"), "FAULT")
    assert f"{CONFIG}:1:" in finding(with_config("version 2\n"), "FAULT")
    assert "containerd exited with 1" in finding(with_config('oom_score = "high"\n' + good), "FAULT")
    assert "netwrok" in finding(with_config(f"{good}{table}netwrok = false\n"), "FAULT")
    assert "/etc/gone.toml" in finding(with_config(f'{good}{table}ConfigPath = "/etc/gone.toml"\n'), "FAULT")
    assert "no /opt/crun" in with_config(f'{good}{table}oci_runtime = "/opt/crun"\n').stdout
    for options in "", "network = true\n":
        found = finding(with_config(good + table + options), "warning")
        assert "hostUsers: false" in found and OPTIONS in found
    assert "pod_annotations" in finding(with_config(good.replace("wherry/*", "other/*")), "warning")
    assert "disabled_plugins" in finding(
        with_config('disabled_plugins = ["io.containerd.grpc.v1.cri"]\n' + good), "warning"
    )
    path.write_text(good)
    assert "restart containerd" in finding(doctor(host), "warning")


def with_options(host, options):
    """The doctor's verdict once the Wasmtime shim has these options."""
    host.write(OPTIONS, options)
    return doctor(host)


def test_the_shim_judges_its_engines_own_options(node):
    assert "FAULT" not in with_options(node.host, 'http_queue_timeout = "5s"\nplugin_dirs = ["/opt"]\n').stdout
    found = finding(with_options(node.host, 'http_queue_timeout = "soon"\n'), "FAULT")
    assert "the runtime wasmtime" in found and "http_queue_timeout" in found and "soon" in found
    assert OPTIONS in found


@pytest.mark.parametrize("limit", ["network = false", 'allowed_hosts = ["example.com"]'])
def test_it_says_when_a_limited_network_turns_native_code_off(node, limit):
    found = finding(with_options(node.host, f"{limit}\n"), "warning")
    assert "wasmtime limits the network" in found and "allow_native" in found
    for choice in "true", "false":
        done = with_options(node.host, f"{limit}\nallow_native = {choice}\n")
        assert done.returncode == 0 and "warning" not in done.stdout
        assert ("can run native containers" in done.stdout) == (choice == "true")


def test_options_files_that_do_not_do_what_they_seem_to(node):
    host = node.host
    host.write("/etc/wherry/wasm.toml", "network = false\n")
    assert "no shim reads /etc/wherry/wasm.toml" in finding(doctor(host), "warning")
    host.run("mv", "/etc/wherry/wasm.toml", OPTIONS)
    host.run("chmod", "666", OPTIONS)
    assert "others than root" in finding(doctor(host), "FAULT")
    host.run("ln", "-sf", "/etc/gone.toml", OPTIONS)
    assert "link to nothing" in finding(doctor(host), "FAULT")


@pytest.mark.both_containerds
def test_it_checks_the_containerd_that_is_running(new_containerd):
    containerd = new_containerd()
    host = containerd.host
    host.run("cp", shim_path("wasmtime"), "/usr/local/bin")
    (host.dir / "other.toml").write_text("version = 2\n")
    containerd.start("--config=other.toml")
    done = doctor(host)
    assert f"accepts {host.dir}/other.toml" in done.stdout
    assert "no runtime runs Wherry's wasmtime shim" in finding(done, "FAULT")
    assert f"running reads {host.dir}/other.toml" in finding(doctor(host, flags=["--config", CONFIG]), "warning")


def test_it_looks_for_the_shim_where_the_running_containerd_does(new_containerd):
    containerd = new_containerd()
    host = containerd.host
    host.run("cp", shim_path("wasmtime"), "/usr/local/bin")
    path = host.env["PATH"].replace(f"{BIN}:", "").replace("/usr/local/bin:", "")
    containerd.start(env={"PATH": path})
    assert "not on containerd's PATH" in finding(doctor(host), "FAULT")
    assert "wasmtime: " in doctor(host, flags=["--run"]).stdout.partition("FAULT   run  ")[2]

    host.run("wherry", "install", "--shim-dir", "/usr/local/bin")
    containerd.kill()
    containerd.start(env={"PATH": path})
    assert doctor(host, flags=["--run"]).returncode == 0


@pytest.mark.both_containerds
def test_run_runs_a_guest_and_leaves_nothing(new_containerd, engine):
    containerd = new_containerd()
    host, shims = containerd.host, containerd.host.new_dir("shims")
    (shims / shim_path(engine).name).symlink_to(shim_path(engine))
    containerd.start()
    done = doctor(host, shim_dir=shims, flags=["--run"])
    assert done.returncode == 0, done.stdout
    assert re.search(rf"^ok +run +{engine} ran a guest$", done.stdout, re.MULTILINE), done.stdout
    assert "wherry-doctor" not in containerd.ctr("namespaces", "list").stdout
    assert not list(host.path("/run").glob("wherry-trial*"))


def test_run_finds_what_no_other_check_does(node):
    host = node.host
    host.write(OPTIONS, 'compile_memory = "1MiB"\ncompile_timeout = "1ms"\n')
    assert doctor(host).returncode == 0
    assert "wasmtime: " in finding(doctor(host, flags=["--run"]), "FAULT")
    assert "wherry-doctor" not in node.ctr("namespaces", "list").stdout


def test_it_warns_of_a_compile_that_failed(node):
    host = node.host
    module = host.dir / "broken.wasm"
    module.write_bytes(b"\0asm\1\0\0\0\x0a\4\1\2\0\x0b")  # A body without its function.
    assert host.run("wherry", "cache", "warm", module, check=False).returncode == 1
    assert "broken.wasm" in finding(doctor(host), "warning")


@pytest.mark.engines("wasmedge")
def test_wasmedge_plugins_are_listed(new_containerd, engine):
    containerd = new_containerd()
    plugins = containerd.host.new_dir("plugins")
    (plugins / "libbroken.so").write_text("not a library")
    containerd.add_runtime("with-plugins", engine, plugin_dirs=[str(plugins)])
    containerd.start()
    containerd.host.run("ln", "-s", shim_path(engine), "/usr/local/bin")
    assert f"{plugins}/libbroken.so" in finding(doctor(containerd.host), "FAULT")
