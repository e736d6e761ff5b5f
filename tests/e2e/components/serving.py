"""Components that share the test host's network, and a client for those that serve HTTP."""

import http.client
import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from support import specs
from support.specs import Spec
from support.tasks import Task, Tasks
from support.wait import PATIENCE, wait_for

ADDRESS = "WASMTIME_HTTP_PROXY_SOCKET_ADDR"
MIB = 1 << 20
# As parameters of a test. Each takes a minute or more to build and compile for the first time.
FLASK, HONO = (pytest.param(name, marks=[pytest.mark.slow, pytest.mark.timeout(1800)]) for name in ("flask", "hono"))


def memory_limit(mebibytes: int) -> Spec:
    return {"linux": {"resources": {"memory": {"limit": mebibytes * MIB}}}}


def start_component(
    tasks: Tasks,
    component: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    spec: Spec | None = None,
    files: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> Task:
    shared = {
        "process": {"env": [f"{name}={value}" for name, value in (env or {}).items()]},
        "linux": {"namespaces": [each for each in specs.namespaces() if each["type"] != "network"]},
    }
    files = {"/app.wasm": component, **(files or {})}
    return tasks.start("/app.wasm", *args, spec=specs.merge(shared, spec or {}), files=files, options=options)


class Server:
    """A handler that is listening."""

    def __init__(self, task: Task) -> None:
        self.task = task
        task.stdout.follow()
        listening = wait_for(
            lambda: re.search(r"Serving HTTP on http://\[?(.*?)\]?:(\d+)/", self.log), lambda: self.log
        )
        self.address = listening[1].replace("0.0.0.0", "127.0.0.1"), int(listening[2])

    @property
    def log(self) -> str:
        return self.task.stderr.so_far()

    @property
    def failures(self) -> list[str]:
        return [line for line in self.log.splitlines() if not line.startswith("Serving HTTP")]

    def wait_for_output(self, text: str, times: int = 1) -> None:
        wait_for(lambda: self.task.stdout.so_far().count(text) >= times, f"{text!r} {times} times")

    def connect(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(*self.address, timeout=PATIENCE)
        with self.task.host.network():
            connection.connect()
        connection.auto_open = False
        return connection

    def send(self, path: str) -> http.client.HTTPConnection:
        """A new connection with a request under way."""
        connection = self.connect()
        connection.request("GET", path)
        return connection

    def send_raw(self, data: bytes) -> socket.socket:
        with self.task.host.network():
            raw = socket.create_connection(self.address, PATIENCE)
        raw.sendall(data)
        return raw

    def get(self, path: str = "/") -> tuple[int, str]:
        connection = self.send(path)
        try:
            return answer(connection)
        finally:
            connection.close()

    def text(self, path: str) -> str:
        status, text = self.get(path)
        assert status == 200, self.log
        return text


def answer(connection: http.client.HTTPConnection) -> tuple[int, str]:
    response = connection.getresponse()
    return response.status, response.read().decode()


def read_until_closed(raw: socket.socket) -> bytes:
    with raw, raw.makefile("rb") as stream:
        return stream.read()


def post(path: str, size: int, *headers: str) -> bytes:
    """The head of an upload."""
    return "\r\n".join([f"POST {path} HTTP/1.1", "Host: test", f"Content-Length: {size}", *headers, "", ""]).encode()
