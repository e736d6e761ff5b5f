"""Pods and containers through CRI, as kubelet runs them."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from support.containerd import Containerd
from support.ctr import new_id
from support.images import Image, pause_image
from support.protocols import RpcError
from support.wait import wait_for

NAMESPACE = "k8s.io"
CONTAINER_EXITED = 2
# Values of NamespaceMode.
POD, CONTAINER, NODE = 0, 1, 2


@dataclasses.dataclass
class Pod:
    id: str
    config: dict[str, Any]


class Cri:
    """`runtime` and `images` are the two services, for calls that have no method here."""

    def __init__(self, containerd: Containerd, handler: str) -> None:
        self.containerd = containerd
        self.handler = handler
        self.runtime = containerd.service("runtime.v1.RuntimeService")
        self.images = containerd.service("runtime.v1.ImageService")
        self.wait_until_ready()
        self.load(pause_image())

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            with contextlib.suppress(RpcError):
                return all(
                    each.status for each in self.runtime.Status().status.conditions if each.type.endswith("Ready")
                )
            return False

        wait_for(ready, "CRI")

    def load(self, image: Image) -> str:
        name = self.containerd.load(image, NAMESPACE)
        self.wait_for_image(name)
        return name

    def wait_for_image(self, name: str) -> None:
        wait_for(lambda: self.images.ImageStatus(image={"image": name}).image.id, f"CRI to list {name}")

    def pull(self, name: str) -> str:
        return str(self.images.PullImage(image={"image": name}).image_ref)

    def run_pod(self, handler: str | None = None, share_pids: bool = False, network: int = POD, **fields: Any) -> Pod:
        """`fields` go into the PodSandboxConfig."""
        name = new_id()
        namespaces = {"network": network, "pid": POD if share_pids else CONTAINER}
        config = {
            "metadata": {"name": name, "uid": name, "namespace": "default"},
            "hostname": name if network == POD else "",
            "log_directory": str(self.containerd.host.new_dir("logs")),
            "linux": {
                "cgroup_parent": "wherry.slice" if self.containerd.systemd else "/default",
                "security_context": {"namespace_options": namespaces},
                **fields.pop("linux", {}),
            },
            **fields,
        }
        return Pod(
            self.runtime.RunPodSandbox(config=config, runtime_handler=handler or self.handler).pod_sandbox_id, config
        )

    def create(self, pod: Pod, image: Image | str, *command: str, **fields: Any) -> str:
        """`fields` go into the ContainerConfig."""
        name = new_id()
        linux = fields.pop("linux", {})
        namespaces = pod.config["linux"]["security_context"]["namespace_options"]
        config = {
            "metadata": {"name": name},
            "image": {"image": image if isinstance(image, str) else self.load(image)},
            "command": command,
            "log_path": f"{name}.log",
            "linux": linux
            | {"security_context": {"namespace_options": namespaces, **linux.get("security_context", {})}},
            **fields,
        }
        return str(
            self.runtime.CreateContainer(pod_sandbox_id=pod.id, config=config, sandbox_config=pod.config).container_id
        )

    def start(self, pod: Pod, image: Image | str, *command: str, **fields: Any) -> str:
        container = self.create(pod, image, *command, **fields)
        self.runtime.StartContainer(container_id=container)
        return container

    def status(self, container: str) -> Any:
        return self.runtime.ContainerStatus(container_id=container).status

    def pid(self, container: str) -> int:
        tasks = self.containerd.service("containerd.services.tasks.v1.Tasks", NAMESPACE)
        return int(tasks.Get(container_id=container).process.pid)

    def wait(self, container: str) -> Any:
        """The status after the exit, with `exit_code` and `reason`."""
        wait_for(lambda: self.status(container).state == CONTAINER_EXITED, f"{container} to exit")
        return self.status(container)

    def logs(self, container: str) -> str:
        records = [line.split(" ", 3) for line in Path(self.status(container).log_path).read_text().split("\n")[:-1]]
        return "".join(text + ("\n" if tag == "F" else "") for _time, _stream, tag, text in records)

    def wait_for_log(self, container: str, text: str) -> None:
        wait_for(lambda: text in self.logs(container), lambda: f"{text!r} in:\n{self.logs(container)}")

    def exec(self, container: str, *command: str) -> Any:
        return self.runtime.ExecSync(container_id=container, cmd=command)

    def remove_pods(self) -> None:
        for pod in self.runtime.ListPodSandbox().items:
            self.runtime.StopPodSandbox(pod_sandbox_id=pod.id)
            self.runtime.RemovePodSandbox(pod_sandbox_id=pod.id)
