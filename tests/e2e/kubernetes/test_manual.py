"""Follows docs/kubernetes.md from top to bottom, with the files of deploy/ and the packages that the build makes."""

import re
import shutil

import pytest

from support.components import rust
from support.containerd import CONFIG
from support.deps import BIN, BUILD, ROOT
from support.images import busybox_image
from support.packages import packages
from support.registry import Registry
from support.wait import PATIENCE, wait_for
from support.workloads import APP, pod

from .containers import wasm

# The test host has no systemd, so this asks the test to restart containerd.
SYSTEMCTL = """#!/bin/sh
[ "$*" = "restart containerd" ] || exit 1
touch /run/restart-wanted
while [ -e /run/restart-wanted ]; do sleep 0.1; done
"""


class Operator:
    """Runs commands on a node that has no Wherry yet."""

    def __init__(self, cluster):
        self.cluster, self.host = cluster, cluster.host
        self.restarts = 0
        sections = re.split(r"^## (.*)$", (ROOT / "docs/kubernetes.md").read_text(), flags=re.MULTILINE)[1:]
        scripts = ("".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)) for text in sections[1::2])
        self.unread = {title: script for title, script in zip(sections[::2], scripts, strict=True) if script}

        self.checkout = self.host.new_dir("checkout")
        (self.checkout / "deploy").symlink_to(ROOT / "deploy")
        (self.checkout / "build").symlink_to(BUILD)
        shutil.copy(rust("http_service"), self.checkout / "http_service.wasm")
        self.host.write("/usr/local/bin/systemctl", SYSTEMCTL)
        self.host.path("/usr/local/bin/systemctl").chmod(0o755)
        self.host.write(
            "/etc/containers/registries.conf", f'[[registry]]\nlocation = "{Registry.ADDRESS}"\ninsecure = true\n'
        )

    def run(self, script):
        log = self.host.new_dir("operator") / "log"
        with log.open("w") as output:
            env = {"REGISTRY": Registry.ADDRESS}
            shell = self.host.popen("bash", "-euc", script, env=env, cwd=self.checkout, stdout=output, stderr=output)

        def ended():
            if (wanted := self.host.path("/run/restart-wanted")).exists():
                self.restarts += 1
                self.cluster.restart_containerd()
                wanted.unlink()
            return shell.poll() is not None

        wait_for(ended, lambda: f"{script}which printed:\n{log.read_text()}", 3 * PATIENCE)
        assert shell.returncode == 0, f"{script}printed:\n{log.read_text()}"
        return log.read_text()

    def follow(self, title):
        return self.run(self.unread.pop(title))


@pytest.fixture
def operator(cluster):
    host = cluster.host
    packages()
    registry = Registry(host)
    registry.push(busybox_image().archive(), f"{Registry.ADDRESS}/busybox")
    host.run("wherry", "uninstall")
    path = host.env["PATH"]
    host.env["PATH"] = path.replace(f"{BIN}:", "")
    yield Operator(cluster)
    registry.stop()
    host.env["PATH"] = path
    cluster.kubectl("delete", "--ignore-not-found", "-f", ROOT / "deploy/installer.yaml")
    host.run("wherry", "uninstall")
    host.run("wherry", "install")
    cluster.restart_containerd()
    cluster.kubectl("apply", "-f", ROOT / "deploy/runtime-classes.yaml")


@pytest.mark.engines("wasmtime")
@pytest.mark.timeout(900)
def test_the_manual(operator, cluster, app):
    host = cluster.host
    config = host.path(CONFIG)
    without_wherry = config.read_text()

    operator.follow("Install on one node")
    assert "io.containerd.wasmtime.v1" in config.read_text()
    operator.run("wherry uninstall; rm /usr/local/bin/wherry /usr/local/bin/containerd-shim-{wasm,spin}*")

    operator.follow("Install on every node")
    assert operator.restarts == 2

    # A boot ends the installer's sandbox, and on some nodes resets the configuration.
    installed = config.read_text()
    config.write_text(without_wherry)
    cluster.restart_containerd()
    cluster.cri.wait_until_ready()
    for sandbox in cluster.cri.runtime.ListPodSandbox(filter={"label_selector": {"app": "wherry-installer"}}).items:
        cluster.cri.runtime.StopPodSandbox(pod_sandbox_id=sandbox.id)
    operator.run(f"until grep -q wasmtime {CONFIG} && [ ! -e /run/wherry-restart-pending ]; do sleep 0.2; done")
    assert (config.read_text(), operator.restarts) == (installed, 3)

    app.create(pod(wasm("idle")))
    assert "Hello from hello-" in operator.follow("Run a service")
    operator.follow("Look inside a pod")
    logs = ["logs", "--selector=app=hello", "--all-containers"]
    wait_for(lambda: "ok" in cluster.kubectl(*logs).stdout.splitlines(), "the debug container's answer")

    # An upgrade replaces the files under a running pod, and leaves containerd alone.
    app.wait_until_ready()
    shim = host.path("/opt/wherry/bin/containerd-shim-wasmtime-v1")
    running = host.proc(app.pid()) / "exe"
    assert running.samefile(shim)
    installer = "--namespace kube-system daemonset/wherry-installer"
    operator.run(f"kubectl rollout restart {installer}; kubectl rollout status {installer}")
    assert not running.samefile(shim)
    assert operator.restarts == 3
    assert app.kubectl("exec", APP, "--", "#health").stdout == "healthy\n"
    app.kubectl("delete", "pod", APP)

    operator.follow("Remove")
    assert config.read_text() == without_wherry
    assert not operator.unread
