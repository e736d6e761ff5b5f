"""Kubernetes objects for tests, and a namespace in which to run and watch them."""

import contextlib
import copy
import json
import subprocess
from typing import Any

from support.cluster import ApiError, Cluster
from support.ctr import new_id
from support.host import Arg
from support.wait import PATIENCE, wait_for

Object = dict[str, Any]
# Every workload, and the container that a test looks at by default, has this name.
APP = "app"
_GROUPS = {"Deployment": "apps/v1", "Job": "batch/v1"}


def container(image: str, *args: str, name: str = APP, **fields: Any) -> Object:
    return {"name": name, "image": image, "imagePullPolicy": "Never", "args": list(args), **fields}


def resource(kind: str, **fields: Any) -> Object:
    return {"apiVersion": _GROUPS.get(kind, "v1"), "kind": kind, "metadata": {"name": APP}, **fields}


def pod(*containers: Object, **spec: Any) -> Object:
    return resource("Pod", spec={"containers": list(containers), "restartPolicy": "Never", **spec})


def deployment(*containers: Object, replicas: int, **spec: Any) -> Object:
    template = {"metadata": {"labels": {"app": APP}}, "spec": {"containers": list(containers), **spec}}
    return resource(
        "Deployment", spec={"replicas": replicas, "selector": {"matchLabels": {"app": APP}}, "template": template}
    )


def job(*containers: Object) -> Object:
    return resource("Job", spec={"backoffLimit": 0, "template": {"spec": pod(*containers)["spec"]}})


def is_ready(of: Object) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in of["status"].get("conditions", []))


def container_status(of: Object, name: str = APP) -> Object:
    kinds = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"]
    statuses = [each for kind in kinds for each in of["status"].get(kind, [])]
    return next((each for each in statuses if each["name"] == name), {"state": {}})


class Namespace:
    """A new namespace. Pods made through `create` get the RuntimeClass `engine`."""

    def __init__(self, cluster: Cluster, engine: str, labels: dict[str, str] | None = None) -> None:
        self.cluster = cluster
        self.engine = engine
        self.name = new_id()
        cluster.api("/api/v1/namespaces", "POST", {"metadata": {"name": self.name, "labels": labels or {}}})
        wait_for(lambda: self.all("ServiceAccount") and self.all("ConfigMap"), "the namespace's defaults")

    def path(self, kind: str) -> str:
        group = f"apis/{_GROUPS[kind]}" if kind in _GROUPS else "api/v1"
        return f"/{group}/namespaces/{self.name}/{kind.lower()}s"

    def create(self, *objects: Object) -> None:
        for each in copy.deepcopy(objects):
            if spec := each.get("spec"):
                spec.get("template", each)["spec"]["runtimeClassName"] = self.engine
            self.cluster.api(self.path(each["kind"]), "POST", each)

    def all(self, kind: str = "Pod") -> list[Object]:
        return list(self.cluster.api(self.path(kind))["items"])

    def pod(self) -> Object:
        """The namespace's only pod."""
        (only,) = wait_for(self.all, "a pod")
        return only

    def kubectl(self, *args: Arg, **options: Any) -> subprocess.CompletedProcess[Any]:
        return self.cluster.kubectl("--namespace", self.name, *args, **options)

    def logs(self, name: str = APP, of: Object | None = None) -> str:
        pod_name = (of or self.pod())["metadata"]["name"]
        return str(self.cluster.api(f"{self.path('Pod')}/{pod_name}/log?container={name}"))

    def pid(self) -> int:
        """The pid in the host of the only pod's main container."""
        return self.cluster.cri.pid(container_status(self.pod())["containerID"].removeprefix("containerd://"))

    def describe(self) -> str:
        events = [f"{each['reason']}: {each.get('message')}" for each in self.all("Event")]
        return "\n".join([*(json.dumps(each["status"]) for each in self.all()), *events])

    def wait_until_ready(self, count: int = 1, timeout: float = 2 * PATIENCE) -> list[Object]:
        def ready() -> list[Object]:
            found = [each for each in self.all() if is_ready(each)]
            return found if len(found) == count else []

        return wait_for(ready, lambda: f"{count} ready pods:\n{self.describe()}", timeout)

    def wait_for_exit(self, name: str = APP, timeout: float = 2 * PATIENCE) -> Object:
        """The container's last state, with `exitCode`, `reason` and `message`."""

        def ended() -> Object | None:
            state: dict[str, Object] = container_status(self.pod(), name)["state"]
            return state.get("terminated")

        return wait_for(ended, lambda: f"{name} to exit:\n{self.describe()}", timeout)

    def wait_for_log(self, text: str, name: str = APP, of: Object | None = None) -> None:
        def printed() -> bool:
            with contextlib.suppress(ApiError):
                return text in self.logs(name, of)
            return False

        wait_for(printed, lambda: f"{text!r} from {name}:\n{self.describe()}", 2 * PATIENCE)

    def delete_workloads(self) -> None:
        """Does not wait for the pods to go."""
        for kind in [*_GROUPS, "Pod"]:
            self.cluster.api(self.path(kind), "DELETE", {"propagationPolicy": "Background"})
