"""Containers through `ctr`, as a user runs them."""

import subprocess
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from support.containerd import Containerd
from support.deps import runtime_name
from support.host import Arg
from support.images import Image
from support.wait import PATIENCE, wait_for


def new_id() -> str:
    return f"c{uuid.uuid4().hex[:11]}"


class Running:
    """A `ctr run --rm` in the background."""

    def __init__(self, containerd: Containerd, container_id: str, command: Sequence[Arg]) -> None:
        self.id = container_id
        self._containerd = containerd
        self._files = containerd.host.new_dir(container_id)
        with open(self._files / "stdout", "wb") as stdout, open(self._files / "stderr", "wb") as stderr:
            self.process = containerd.host.popen(*command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr)

    @property
    def stdout(self) -> str:
        return (self._files / "stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return (self._files / "stderr").read_text(errors="replace")

    @property
    def pid(self) -> int:
        """The container's pid in the host."""
        tasks = self._containerd.service("containerd.services.tasks.v1.Tasks")
        return int(tasks.Get(container_id=self.id).process.pid)

    def wait_for_output(self, text: str) -> None:
        def printed() -> bool:
            ended = self.process.poll() is not None
            found = text in self.stdout + self.stderr
            assert found or not ended, f"ctr ended before printing {text!r}:\n{self.stdout}{self.stderr}"
            return found

        wait_for(printed, lambda: f"{text!r} in:\n{self.stdout}{self.stderr}")

    def kill(self, signal: str = "TERM") -> None:
        self._containerd.ctr("tasks", "kill", "--signal", signal, self.id)

    def wait(self, input: bytes | None = None) -> int:
        """Sends `input`, closes stdin, and returns the exit code."""
        self.process.communicate(input, PATIENCE)
        return int(self.process.returncode)


class Ctr:
    """Arguments after the image replace its entrypoint. `flags` go to `ctr run`, and `options` to the shim."""

    def __init__(self, containerd: Containerd, engine: str) -> None:
        self.containerd = containerd
        self.engine = engine

    def __call__(self, *args: Arg, **options: Any) -> subprocess.CompletedProcess[Any]:
        return self.containerd.ctr(*args, **options)

    def command(
        self,
        container_id: str,
        image: Image | str,
        args: Sequence[Arg],
        flags: Sequence[Arg],
        options: Mapping[str, Any],
    ) -> list[Arg]:
        name = image if isinstance(image, str) else self.containerd.load(image)
        command: list[Arg] = ["ctr", "run", "--runtime", runtime_name(self.engine), *flags]
        if options:
            command += ["--runtime-config-path", self.containerd.options_file(options)]
        if self.containerd.systemd:
            command += ["--cgroup", self.containerd.cgroups_path(container_id)]
            command += ["--runc-systemd-cgroup"] * (self.engine == "runc")
        return [*command, name, container_id, *args]

    def run(
        self,
        image: Image | str,
        *args: Arg,
        flags: Sequence[Arg] = (),
        options: Mapping[str, Any] | None = None,
        **run_options: Any,
    ) -> subprocess.CompletedProcess[Any]:
        """`ctr run --rm` to its end, whatever its exit code."""
        command = self.command(new_id(), image, args, ["--rm", *flags], options or {})
        return self.containerd.host.run(*command, check=False, **run_options)

    def start(
        self, image: Image | str, *args: Arg, flags: Sequence[Arg] = (), options: Mapping[str, Any] | None = None
    ) -> Running:
        container_id = new_id()
        command = self.command(container_id, image, args, ["--rm", *flags], options or {})
        return Running(self.containerd, container_id, command)
