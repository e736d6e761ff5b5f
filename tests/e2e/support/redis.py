"""A real Redis on a test host's loopback."""

from typing import Self

from support.deps import need
from support.host import Host
from support.wait import wait_for


class Redis:
    """Listening, empty, and keeping nothing on disk."""

    address = "127.0.0.1:6379"

    def __init__(self, host: Host) -> None:
        self._host = host
        self._programs = need("redis") / "bin"
        self._server = host.daemon("redis", self._programs / "redis-server", "--bind", "127.0.0.1", "--save", "")
        wait_for(lambda: self.command("ping") == "PONG", (host.dir / "redis.log").read_text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._server.wait()

    def command(self, *words: str) -> str:
        return str(self._host.run(self._programs / "redis-cli", *words, check=False).stdout).strip()
