"""A real Redis on a test host's loopback."""

from typing import Self

from support.deps import need
from support.host import Arg, Host
from support.wait import wait_for


class Redis:
    """Listening, empty, and keeping nothing on disk, unless `settings` say otherwise."""

    address = "127.0.0.1:6379"

    def __init__(self, host: Host, *settings: Arg, password: str = "") -> None:
        self._host = host
        self._programs = need("redis") / "bin"
        self._settings = "--bind", "127.0.0.1", "--save", "", "--requirepass", password, *settings
        self._login = {"REDISCLI_AUTH": password} if password else {}
        self.start()

    def start(self) -> None:
        self._server = self._host.daemon("redis", self._programs / "redis-server", *self._settings)
        wait_for(lambda: self.command("ping") == "PONG", (self._host.dir / "redis.log").read_text)

    def kill(self) -> None:
        """Returns once the server has gone."""
        self._server.kill()
        self._server.wait()
        wait_for(lambda: not self.command("ping"), "Redis to end")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def command(self, *words: str) -> str:
        return str(self._host.run(self._programs / "redis-cli", *words, env=self._login, check=False).stdout).strip()
