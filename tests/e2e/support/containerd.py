"""A real containerd in a test host."""

import contextlib
import json
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import grpc

from support.deps import need, runtime_name
from support.host import Arg, Host
from support.images import Image, pause_image
from support.protocols import RpcError, Service
from support.wait import PATIENCE, wait_for

OLDEST, NEWEST = "1", "2"
ADDRESS = "/run/containerd/containerd.sock"
CONFIG = "/etc/containerd/config.toml"
CRI = 'plugins."io.containerd.grpc.v1.cri"'


def toml_lines(options: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in options.items())


class Containerd:
    """Writes CONFIG and the pods' network, which a caller may change before `start`."""

    def __init__(self, host: Host, version: str = NEWEST, systemd: bool = False) -> None:
        self.host = host
        self.version = version
        self.systemd = systemd
        self.process: subprocess.Popen[Any] | None = None
        self._loaded: set[tuple[str, str]] = set()
        self._channel: grpc.Channel | None = None
        need("cni")
        host.env["CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS"] = "1"
        host.add_to_path(need("oci-runtimes") / "bin")
        host.add_to_path(need(f"containerd-{version}") / "bin")
        host.write(
            CONFIG,
            f"version = 2\n"
            f"[{CRI}]\n"
            f'sandbox_image = "{pause_image().name}"\n'
            f"restrict_oom_score_adj = true\n"
            f"[{CRI}.cni]\n"
            f'bin_dir = "/usr/lib/cni"\n'
            f"[{CRI}.registry]\n"
            f'config_path = "/etc/containerd/certs.d"\n',
        )
        self.add_runtime("runc", "runc")
        addresses = {"type": "host-local", "subnet": "10.88.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}
        bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": addresses}
        network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
        host.write("/etc/cni/net.d/10-pods.conflist", json.dumps(network))

    def add_runtime(self, handler: str, engine: str, **options: Any) -> None:
        """Registers a CRI runtime handler, from the next start."""
        table = f"{CRI}.containerd.runtimes.{handler}"
        if engine == "runc":
            options["SystemdCgroup"] = self.systemd
        with self.host.path(CONFIG).open("a") as config:
            config.write(f'[{table}]\nruntime_type = "{runtime_name(engine)}"\npod_annotations = ["wherry/*"]\n')
            if options:
                config.write(f"[{table}.options]\n{toml_lines(options)}")

    def start(self, *flags: str, env: Mapping[str, str] | None = None) -> None:
        """Shims inherit `env`."""
        process = self.process = self.host.daemon("containerd", "containerd", *flags, env=env)

        def answers() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"containerd exited:\n{self.log()[-4000:]}")
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(str(self.host.path(ADDRESS))) == 0

        wait_for(answers, "containerd's socket")
        self.service("containerd.services.version.v1.Version").Version()

    def kill(self) -> None:
        """Ends containerd as a crash would. Shims and containers stay."""
        if self._channel:
            self._channel.close()
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = self._channel = None

    def restart(self) -> None:
        self.kill()
        self.start()

    def log(self) -> str:
        """The node's log, which holds the shims' lines too."""
        return (self.host.dir / "containerd.log").read_text(errors="replace")

    def ctr(self, *args: Arg, namespace: str = "default", **options: Any) -> subprocess.CompletedProcess[Any]:
        """Takes the options of Host.run."""
        return self.host.run("ctr", "--namespace", namespace, *args, **options)

    def load(self, image: Image, namespace: str = "default") -> str:
        """Imports the image and returns its name."""
        if (namespace, image.name) not in self._loaded:
            local = ["--local"] if self.version == NEWEST else []
            self.ctr("images", "import", *local, "-", namespace=namespace, input=image.archive(), text=False)
            self._loaded.add((namespace, image.name))
        return image.name

    def options_file(self, options: Mapping[str, Any]) -> Path:
        path = self.host.new_dir("options") / "options.toml"
        path.write_text(toml_lines(options))
        return path

    def cgroups_path(self, name: str) -> str:
        """A container's `cgroupsPath`, in the form of the host's cgroup driver."""
        return f"wherry.slice:wherry:{name}" if self.systemd else f"/default/{name}"

    def service(self, name: str, namespace: str = "default") -> Service:
        def transport(service: str, method: str, request: bytes) -> bytes:
            self._channel = self._channel or grpc.insecure_channel(
                f"unix://{self.host.path(ADDRESS)}",
                [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)],
            )
            call: Any = self._channel.unary_unary(f"/{service}/{method}")
            try:
                return bytes(call(request, timeout=PATIENCE, metadata=[("containerd-namespace", namespace)]))
            except grpc.RpcError as error:
                raise RpcError(error.code().value[0], error.details() or "") from None

        return Service(name, transport)

    def remove_containers(self, namespace: str = "default") -> None:
        for container in self.service("containerd.services.containers.v1.Containers", namespace).List().containers:
            with contextlib.suppress(RpcError):
                self.service("containerd.services.tasks.v1.Tasks", namespace).Resume(container_id=container.id)
            self.ctr("tasks", "delete", "--force", container.id, namespace=namespace, check=False)
            self.ctr("containers", "delete", container.id, namespace=namespace, check=False)
