"""`wherry install-on-node`, as the installer's pod starts it: with mounts of its own and the node's processes."""

import pytest

from support.containerd import ADDRESS, CONFIG
from support.deps import BIN, shim_path

PLAIN = "version = 2\n"
SHIM = "bin/containerd-shim-wasmtime-v1"

# The image's files are visible only in the pod. One of its shims is for a C library that the node lacks.
POD = f"""
mount --mkdir -t tmpfs none /run/image
mkdir -p /run/image/bin /run/image/share/doc
cp {BIN}/wherry {shim_path("wasmtime")} /run/image/bin
ln -s wherry /run/image/bin/oci-tar-builder
install /dev/stdin /run/image/bin/containerd-shim-other-v1 <<<'#!/lib/absent-loader'
exec /run/image/bin/wherry install-on-node "$@"
"""


class Node:
    """Has no sh and no tar. Its systemctl only notes the restart, as containerd's new socket would."""

    def __init__(self, host):
        self.host = host
        host.write(CONFIG, PLAIN)
        host.write(ADDRESS, "")
        self.on_restart("")

    def on_restart(self, script, name="systemctl"):
        self.host.write(
            f"/usr/local/sbin/{name}", f'#!/bin/bash -e\necho "$*" >>/run/restarts\n{script}\ntouch {ADDRESS}\n'
        )
        self.host.path(f"/usr/local/sbin/{name}").chmod(0o755)

    def hide(self, *programs):
        for program in programs:
            if self.host.path(program).exists():
                self.host.run("mount", "--bind", "/dev/null", program)

    def install(self, check=True, **env):
        return self.host.run("unshare", "--mount", "bash", "-ec", POD, env=env, check=check)

    def restarts(self):
        path = self.host.path("/run/restarts")
        return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def node(bare_host):
    return Node(bare_host)


def test_it_needs_no_shell_and_restarts_only_for_a_change(node):
    host = node.host
    node.hide("/bin/sh", "/usr/bin/tar", "/usr/bin/env")
    assert "containerd-shim-other-v1 does not start on this node" in node.install().stderr
    assert f'runtime_path = "/opt/wherry/{SHIM}"' in host.path(CONFIG).read_text()
    assert host.path("/opt/wherry/bin/oci-tar-builder").readlink().name == "wherry"
    assert [path.name for path in host.path("/opt/wherry").iterdir()] == ["bin"]
    assert node.restarts() == ["restart containerd"]

    with host.path(f"/opt/wherry/{SHIM}").open("rb"):
        before = host.path(f"/opt/wherry/{SHIM}").stat().st_ino
        node.install()
        assert host.path(f"/opt/wherry/{SHIM}").stat().st_ino != before
    assert node.restarts() == ["restart containerd"]


def test_it_restores_a_file_that_the_node_writes_at_each_boot(node):
    host = node.host
    for boots in 1, 2, 3:
        host.write(CONFIG, PLAIN)
        node.install()
        assert "io.containerd.wasmtime.v1" in host.path(CONFIG).read_text() and len(node.restarts()) == boots
    assert len(list(host.path("/etc/containerd").glob("*.bak"))) == 1


def test_it_finds_a_folder_to_write_to_and_run_from(node):
    host = node.host
    host.run("mount", "-o", "remount,bind,ro", "/opt")
    host.run("mount", "-o", "remount,bind,noexec", "/var/lib")
    host.run("mount", "-o", "remount,bind,ro", "/usr/local")
    assert "set PREFIX" in node.install(check=False).stderr
    host.run("mount", "--mkdir", "-t", "tmpfs", "none", "/var/lib/containerd")
    node.install()
    assert f"/var/lib/containerd/wherry/{SHIM}" in host.path(CONFIG).read_text()


def test_its_settings(node):
    node.install(PREFIX="/opt/mine", RESTART_COMMAND="echo one >/run/restarts; echo two >>/run/restarts")
    assert f"/opt/mine/{SHIM}" in node.host.path(CONFIG).read_text()
    assert node.restarts() == ["one", "two"]


def test_a_failed_restart_is_tried_again(node):
    node.on_restart("echo busy >&2; exit 1")
    done = node.install(check=False)
    assert done.returncode == 1 and "busy" in done.stderr
    node.on_restart("")
    node.install()
    node.install()
    assert len(node.restarts()) == 2


def test_without_a_service_manager_it_waits_for_a_restart(node):
    node.hide("/usr/local/sbin/systemctl", "/usr/bin/systemctl")
    assert "restart containerd yourself" in node.install(check=False).stderr
    node.host.run("touch", ADDRESS)
    node.install()

    node.host.write(CONFIG, PLAIN)
    node.on_restart("", "rc-service")
    node.install()
    assert node.restarts() == ["containerd restart"]


def test_a_restart_that_undoes_the_edit_is_not_repeated(node):
    node.on_restart(f"echo 'version = 2' >{CONFIG}")
    for _ in range(2):
        done = node.install(check=False)
        assert done.returncode == 1 and "the restart undid the edit" in done.stderr
    assert len(node.restarts()) == 1


def test_on_the_node_itself_it_refuses(node):
    assert "use `wherry install`" in node.host.run("wherry", "install-on-node", check=False).stderr
