"""A real Docker engine in a test host, on that host's containerd."""

import json
import subprocess
from typing import Any

from support.containerd import ADDRESS, Containerd
from support.ctr import new_id
from support.deps import need, runtime_name
from support.host import Arg
from support.images import Image
from support.wait import wait_for

# The names of their recipes. Docker 26 does not tell containerd which image a container is from.
DOCKER_26, DOCKER_NEW = "docker-26", "docker-new"


class Docker:
    """With `containerd_store` false, it keeps images in its classic store. `settings` go into daemon.json."""

    def __init__(self, containerd: Containerd, recipe: str, containerd_store: bool = True, **settings: Any) -> None:
        self.host = containerd.host
        self.host.add_to_path(need(recipe) / "bin")
        config = {
            "containerd": ADDRESS,
            "features": {"containerd-snapshotter": containerd_store},
            "init-path": str(need(recipe) / "bin/docker-init"),
            "bridge": "none",
            "iptables": False,
            "ip6tables": False,
            **settings,
        }
        self.host.write("/etc/docker/daemon.json", json.dumps(config))
        containerd.start()
        process = self.host.daemon("dockerd", "dockerd")

        def answers() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"dockerd exited:\n{(self.host.dir / 'dockerd.log').read_text()[-4000:]}")
            return self.host.path("/run/docker.sock").exists() and self("version", check=False).returncode == 0

        wait_for(answers, "dockerd")

    def __call__(self, *args: Arg, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Takes the options of Host.run."""
        return self.host.run("docker", "--config", self.host.dir, "--host", "unix:///run/docker.sock", *args, **options)

    def load(self, image: Image | bytes) -> None:
        self("load", input=image.archive() if isinstance(image, Image) else image, text=False)

    def create(self, engine: str, *args: Arg) -> str:
        name = new_id()
        self("create", "--name", name, *self._flags(engine), *args)
        return name

    def run(self, engine: str, *args: Arg) -> subprocess.CompletedProcess[str]:
        return self("run", "--rm", *self._flags(engine), *args, check=False)

    def attach(self, container: str) -> subprocess.CompletedProcess[str]:
        """Starts a created or stopped container, and waits for its end."""
        return self("start", "--attach", container, check=False)

    @staticmethod
    def _flags(engine: str) -> list[str]:
        return ["--pull=never", "--network=none", f"--runtime={runtime_name(engine)}"]
