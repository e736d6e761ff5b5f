"""Spin apps, packed from a manifest and run through `ctr`. tests/guests/spin/README.md describes their guests."""

import contextlib
import dataclasses
import http.client
import json
import re
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest

from support import components
from support.containerd import Containerd, toml_lines
from support.ctr import Ctr, Running, new_id
from support.deps import need
from support.host import Arg, Host
from support.tool import wherry
from support.wait import PATIENCE, wait_for

Files = Mapping[str, str | bytes | Path]

HELLO = "Hello, Spin!\n"
# Seconds for a first start, which may compile Python.
COMPILE_PATIENCE = 15 * PATIENCE
# The Rust guests, as parameters of a test.
RUST = ["sdk5", "sdk7", *(pytest.param(name, marks=pytest.mark.slow) for name in ("sdk3", "sdk6"))]
_RECIPES = {
    "python": "spin-python",
    "sdk3": "spin-rust-older",
    "sdk5": "spin-rust",
    "sdk6": "spin-rust-older",
    "sdk7": "spin-rust",
}


def guest(name: str) -> Path:
    return need(_RECIPES[name]) / f"{name}.wasm"


def component(name: str, source: str | None = None, route: str | None = None, **settings: Any) -> str:
    """A component's table and its trigger's. By default it runs the guest of its name, at /NAME/..."""
    trigger = toml_lines({"route": route or f"/{name}/...", "component": name})
    tables = {key: value for key, value in settings.items() if isinstance(value, dict)}
    plain = {key: value for key, value in settings.items() if key not in tables}
    return "".join(
        [
            f"[[trigger.http]]\n{trigger}[component.{name}]\n",
            toml_lines({"source": f"{source or name}.wasm", **plain}),
            *(f"[component.{name}.{key}]\n{toml_lines(table)}" for key, table in tables.items()),
        ]
    )


def manifest(*tables: str) -> str:
    head = 'spin_manifest_version = 2\n[application]\nname = "test"\nversion = "1.2.3"'
    return "\n".join([head, *map(textwrap.dedent, tables)])


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_app(folder: Path, text: str, files: Files | None = None) -> Path:
    """Writes spin.toml, `files` and each guest that the manifest names as GUEST.wasm. Returns the manifest's path."""
    guests = {f"{name}.wasm": guest(name) for name in _RECIPES if f'"{name}.wasm"' in text}
    write_files(folder, {"spin.toml": text, **guests, **(files or {})})
    return folder / "spin.toml"


def pack(folder: Path, name: str, text: str, files: Files | None = None) -> Path:
    """Returns the archive of an image with that name."""
    wherry("pack", write_app(folder / "app", text, files), "--tag", name, "--output", folder / "app.tar")
    return folder / "app.tar"


@dataclasses.dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()


class GuestError(Exception):
    """An action or posted code failed. `error` is what the guest made of that."""

    def __init__(self, reply: Mapping[str, Any]) -> None:
        super().__init__(f"{reply['error']}\n{reply.get('traceback', '')}")
        self.error = reply["error"]


def action(name: str, /, at: str = "/", **parameters: Any) -> str:
    """The URL of a Rust guest's action. A list repeats its parameter."""
    return f"{at}?{urlencode({'do': name, **parameters}, doseq=True)}"


class Client:
    """Talks to an app's guests. `at` is any path that is routed to the guest."""

    def __init__(self, host: Host, address: tuple[str, int]) -> None:
        self.host = host
        self.address = address

    @property
    def log(self) -> str:
        return ""

    def connect(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(*self.address, timeout=PATIENCE)
        with self.host.network():
            connection.connect()
        return connection

    def request(
        self, method: str, path: str, body: str | bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body.encode() if isinstance(body, str) else body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get(self, path: str = "/", headers: Mapping[str, str] | None = None) -> Response:
        return self.request("GET", path, headers=headers)

    def call(
        self,
        do: str,
        /,
        at: str = "/",
        method: str = "GET",
        body: str | bytes | None = None,
        headers: Mapping[str, str] | None = None,
        **parameters: Any,
    ) -> Any:
        """The value of a Rust guest's action."""
        return self._value(self.request(method, action(do, at, **parameters), body, headers))

    def call_error(self, do: str, /, at: str = "/", **parameters: Any) -> Any:
        with pytest.raises(GuestError) as raised:
            self.call(do, at, **parameters)
        return raised.value.error

    def run(self, code: str, at: str = "/", **names: Any) -> Any:
        """The value of the last expression of `code` in the Python guest, where `names` are defined."""
        source = "".join(f"{name} = {value!r}\n" for name, value in names.items()) + textwrap.dedent(code)
        return self._value(self.request("POST", f"{at.rstrip('/')}/run", source))

    def run_error(self, code: str, at: str = "/", **names: Any) -> Any:
        with pytest.raises(GuestError) as raised:
            self.run(code, at, **names)
        return raised.value.error

    def _value(self, response: Response) -> Any:
        assert response.status == 200, f"{response.status} {response.text}\n{self.log[-4000:]}"
        reply = json.loads(response.body)
        if "error" in reply:
            raise GuestError(reply)
        return reply["ok"]


class App(Client):
    """An app that is listening."""

    def __init__(self, containerd: Containerd, container: Running) -> None:
        self.container = container

        def listening() -> re.Match[str] | None:
            assert container.process.poll() is None, f"the app ended:\n{self.log}"
            return re.search(r"Serving .*?http://\[?(.*?)\]?:(\d+)", self.log)

        found = wait_for(listening, lambda: f"the app to listen:\n{self.log}", COMPILE_PATIENCE)
        super().__init__(containerd.host, (found[1].replace("0.0.0.0", "127.0.0.1"), int(found[2])))

    @property
    def log(self) -> str:
        return self.container.stderr

    def wait_for_log(self, text: str) -> None:
        """In either stream."""
        self.container.wait_for_output(text)

    def stop(self) -> int:
        """Returns the exit code."""
        self.container.kill()
        return self.container.wait()


class Apps:
    """Runs apps on the host's network, each on a port of its own, and removes them when it is closed."""

    def __init__(self, containerd: Containerd) -> None:
        self.containerd = containerd
        self.host = containerd.host
        self._containers: list[Running] = []

    def load(self, text: str, files: Files | None = None) -> str:
        """Packs and imports an app, and returns its image's name."""
        name, folder = f"wherry.test/spin:{new_id()}", self.host.new_dir("spin")
        self.containerd.ctr("images", "import", "--local", pack(folder, name, text, files))
        shutil.rmtree(folder)
        return name

    def launch(
        self,
        text: str = "",
        files: Files | None = None,
        *,
        image: Any = None,
        args: Sequence[str] = ("/",),
        env: Mapping[str, str | None] | None = None,
        mounts: Files | None = None,
        volumes: Mapping[str, Path] | None = None,
        memory_mib: int | None = None,
        options: Mapping[str, Any] | None = None,
        flags: Iterable[Arg] = (),
    ) -> Running:
        """Does not wait. `image`, a name or an Image, takes the place of the manifest's text and its files.

        `mounts` gives read-only files or folders by their path in the container, and `volumes` writable ones.
        A variable of None is left unset. `options` go to the shim, and `flags` to `ctr run`.
        """
        all_flags: list[Arg] = ["--net-host", *flags]
        for name, value in {"SPIN_HTTP_LISTEN_ADDR": "127.0.0.1:0", **(env or {})}.items():
            all_flags += ["--env", f"{name}={value}"] * (value is not None)
        binds = [(self._on_disk(content), path, "ro") for path, content in (mounts or {}).items()]
        for source, path, access in [*binds, *((source, path, "rw") for path, source in (volumes or {}).items())]:
            all_flags += ["--mount", f"type=bind,src={source},dst={path},options=rbind:{access}"]
        if memory_mib:
            all_flags += ["--memory-limit", memory_mib << 20]
        all_options = {**components.lasting_cache(), **(options or {})}
        ctr = Ctr(self.containerd, "spin")
        self._containers.append(ctr.start(image or self.load(text, files), *args, flags=all_flags, options=all_options))
        return self._containers[-1]

    def start(self, text: str = "", files: Files | None = None, **settings: Any) -> App:
        """Takes what `launch` does."""
        return App(self.containerd, self.launch(text, files, **settings))

    def refusal(self, text: str = "", files: Files | None = None, **settings: Any) -> str:
        """The error of an app that must not start. Takes what `launch` does."""
        container = self.launch(text, files, **settings)

        def ended() -> bool:
            assert "Serving " not in container.stderr, f"the app started:\n{container.stderr}"
            return container.process.poll() is not None

        wait_for(ended, lambda: f"a refusal:\n{container.stderr}", COMPILE_PATIENCE)
        assert container.wait() != 0, container.stderr
        return container.stderr

    def close(self) -> None:
        while self._containers:
            container = self._containers.pop()
            print(container.stderr[-4000:], end="")
            if container.process.poll() is None:
                self.containerd.ctr("tasks", "kill", "--signal", "KILL", container.id, check=False)
            container.wait()

    def _on_disk(self, content: str | bytes | Path) -> Path:
        if isinstance(content, Path):
            return content
        folder = self.host.new_dir("mount")
        write_files(folder, {"file": content})
        return folder / "file"
