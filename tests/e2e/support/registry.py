"""A real image registry in a test host."""

import json

from support.deps import need
from support.host import Host
from support.wait import wait_for


class Registry:
    """Debian's docker-registry on the host's loopback."""

    ADDRESS = "localhost:5000"

    def __init__(self, host: Host) -> None:
        need("image-tools")
        self.host = host
        folder = host.new_dir("registry")
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(folder)}},
            "http": {"addr": "127.0.0.1:5000"},
        }
        (folder / "config.yml").write_text(json.dumps(config))
        self._process = host.daemon(folder.name, "docker-registry", "serve", folder / "config.yml")
        wait_for(lambda: "listening on" in (host.dir / f"{folder.name}.log").read_text(), "the registry")

    def push(self, archive: bytes, name: str) -> None:
        path = self.host.new_dir("push") / "image.tar"
        path.write_bytes(archive)
        self.host.run("skopeo", "copy", "--all", "--dest-tls-verify=false", f"oci-archive:{path}", f"docker://{name}")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
