"""A machine without containerd, on which `nobody` has Wherry installed."""

import http.client
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from support.ctr import new_id
from support.host import Arg, Host
from support.wait import PATIENCE, wait_for

PREFIX = "/opt/wherry"
NOBODY = 65534
AS_NOBODY = "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"


class Running:
    """A `wherry run` in the background. Its stdout and stderr share a log."""

    def __init__(self, host: Host, process: subprocess.Popen[Any], log: Path) -> None:
        self.host, self.process, self._log = host, process, log

    @property
    def log(self) -> str:
        return self._log.read_text()

    def wait_for(self, text: str, times: int = 1, timeout: float = PATIENCE) -> None:
        wait_for(lambda: self.log.count(text) >= times, lambda: f"{text!r} in:\n{self.log}", timeout)

    def served_port(self) -> int:
        self.wait_for("Serving HTTP on http://127.0.0.1:")
        return int(re.findall(r"http://127.0.0.1:(\d+)/", self.log)[0])

    def get(self, port: int, path: str = "/") -> str:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        try:
            with self.host.network():
                connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200, self.log
            return response.read().decode()
        finally:
            connection.close()


class Laptop:
    def __init__(self, host: Host, engine: str | None) -> None:
        """Without an engine, the tool chooses."""
        self.host, self.engine = host, engine
        self.home = f"/opt/{new_id()}"
        self.folder = host.path(self.home)
        host.run("install", "-d", "-o", NOBODY, "-g", NOBODY, self.home, f"{self.home}/run")
        self._started: list[Running] = []

    def put(self, name: str, content: bytes | Path) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.read_bytes() if isinstance(content, Path) else content)
        self.host.run("chown", "-R", f"{NOBODY}:{NOBODY}", self.home)
        return name

    def command(self, *args: Arg, env: Mapping[str, str] | None = None) -> list[Arg]:
        variables = {"HOME": self.home, "XDG_RUNTIME_DIR": f"{self.home}/run", **(env or {})}
        settings = [f"{name}={value}" for name, value in variables.items()]
        tool = f"{PREFIX}/bin/wherry", "run", *(["--engine", self.engine] if self.engine else [])
        return [*AS_NOBODY, "env", "-i", "-C", self.home, *settings, *tool, *args]

    def run(self, *args: Arg, env: Mapping[str, str] | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
        done = self.host.run(*self.command(*args, env=env), check=False, **options)
        # Whether a compile is long enough to be mentioned depends on the machine.
        done.stderr = re.sub(r"(?m)^wherry: (still )?compiling .*\n", "", done.stderr)
        return done

    def output(self, *args: Arg, **options: Any) -> str:
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *args: Arg) -> Running:
        name = new_id()
        running = Running(self.host, self.host.daemon(name, *self.command(*args)), self.host.dir / f"{name}.log")
        self._started.append(running)
        return running

    def close(self) -> None:
        for running in self._started:
            running.process.kill()
            running.process.wait()
