"""Drives a shim at the Task API, in containerd's place."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from support import specs
from support.containerd import ADDRESS, Containerd, toml_lines
from support.ctr import new_id
from support.deps import need, shim_path
from support.guests import guest, native
from support.host import Arg
from support.images import Files, Link
from support.protocols import RpcError, Service, message, pack, serialize_any, unpack
from support.specs import Spec
from support.stdio import Input, Output
from support.ttrpc import Client, EventSink
from support.wait import PATIENCE

_BOOTSTRAP = "containerd.runtime.bootstrap.v1.Bootstrap"
CREATED, RUNNING, STOPPED, PAUSED = 1, 2, 3, 4
SANDBOX_ID = "io.kubernetes.cri.sandbox-id"
# What each bundle holds: tests/guests/probe.c as Wasm and as a native program, and a shell.
PROBE, NATIVE, SHELL = "/probe.wasm", "/probe", ("/bin/busybox", "sh", "-c")


def counted(lines: int) -> str:
    """What the probe's `count` and `tick` print."""
    return "".join(f"{line:07}\n" for line in range(lines))


def status_of(call: Callable[..., object], *args: Any, **fields: Any) -> int:
    """The call's status code, which is 0 for success."""
    try:
        call(*args, **fields)
    except RpcError as error:
        return error.code
    return 0


def json_any(name: str, value: Spec) -> dict[str, Any]:
    url = f"types.containerd.io/opencontainers/runtime-spec/1/{name}"
    return {"type_url": url, "value": json.dumps(value).encode()}


class Process:
    """A container's first process, or an exec."""

    api: Service

    def __init__(self, container_id: str, exec_id: str, folder: Path) -> None:
        self.ids = {"id": container_id, "exec_id": exec_id}
        self.stdin = Input(folder / "stdin")
        self.stdout, self.stderr = Output(folder / "stdout"), Output(folder / "stderr")
        self.pid = 0

    def start(self) -> None:
        self.pid = self.api.Start(**self.ids).pid

    def state(self) -> Any:
        return self.api.State(**self.ids)

    def wait(self) -> int:
        self.stdout.follow()
        self.stderr.follow()
        return int(self.api.Wait(**self.ids).exit_status)

    def kill(self, number: int = signal.SIGKILL, all: bool = False) -> None:
        self.api.Kill(**self.ids, signal=number, all=all)

    def close_stdin(self) -> None:
        self.stdin.close()
        self.api.CloseIO(**self.ids, stdin=True)

    def delete(self) -> Any:
        return self.api.Delete(**self.ids)

    def finish(self) -> subprocess.CompletedProcess[str]:
        """Waits for the exit and the end of the output, then deletes, as clients do."""
        done = subprocess.CompletedProcess([], self.wait(), self.stdout.all(), self.stderr.all())
        assert self.delete().exit_status == done.returncode
        return done

    def close(self) -> None:
        for stream in self.stdin, self.stdout, self.stderr:
            stream.close()

    def _streams(self, terminal: bool) -> dict[str, Any]:
        paths = {"stdin": self.stdin.path, "stdout": self.stdout.path, "stderr": "" if terminal else self.stderr.path}
        return {"terminal": terminal, **{name: str(path) for name, path in paths.items()}}


class Task(Process):
    """A bundle, which `launch` gives a shim. Tests may change `spec`, `options` and `rootfs` before that."""

    def __init__(self, tasks: "Tasks", spec: Spec, options: Mapping[str, Any]) -> None:
        self.id = new_id()
        self.host = tasks.containerd.host
        self.bundle = tasks.folder / self.id
        self.rootfs = self.bundle / "rootfs"
        self.rootfs.mkdir(parents=True)
        (self.bundle / "work").mkdir()
        super().__init__(self.id, "", self.bundle)
        self.spec = specs.merge({"linux": {"cgroupsPath": tasks.containerd.cgroups_path(self.id)}}, spec)
        self.log = Output(self.bundle / "log")
        self.client: Client | None = None
        self._tasks = tasks
        self._execs: list[Process] = []
        self.options = pack("runtimeoptions.v1.Options", config_body=toml_lines(options).encode())
        if tasks.engine == "runc":
            self.options = pack("containerd.runc.v1.Options", systemd_cgroup=tasks.containerd.systemd)

    def run_shim(self, action: str) -> bytes:
        """Runs the shim's `start` or `delete`, and returns its output."""
        flags: list[Arg] = ["-namespace", "default", "-address", ADDRESS, "-id", self.id]
        flags += ["-publish-binary", "containerd"]
        if action == "delete":
            flags += ["-bundle", self.bundle]
        env = {"TTRPC_ADDRESS": str(self._tasks.events.address), "NAMESPACE": "default", **self._tasks.env}
        # `timeout` gives the shim a parent inside the host, which runc's shim looks up.
        command = "timeout", "--foreground", int(PATIENCE), shim_path(self._tasks.engine), *flags, action
        request = self._start_request() if action == "start" else b""
        done = self.host.run(*command, cwd=self.bundle, env=env, input=request, text=False)
        assert action != "start" or not done.stderr, "containerd would take this for part of the address"
        return bytes(done.stdout)

    def launch(self) -> None:
        (self.bundle / "config.json").write_text(json.dumps(self.spec))
        reply = self.run_shim("start")
        if self._tasks.engine == "runc" and reply.startswith(b"{"):  # That of containerd 2.1, on arm64.
            self.address = json.loads(reply)["address"]
        elif self._tasks.engine == "runc":
            self.address = str(message(f"{_BOOTSTRAP}Result").FromString(reply).address)
        else:
            self.address = reply.decode()
        self.connect()

    def join(self, other: "Task") -> None:
        """Takes another task's shim without running `start`, as some versions of containerd do."""
        (self.bundle / "config.json").write_text(json.dumps(self.spec))
        self.address = other.address
        self.connect()

    def connect(self) -> None:
        self.client = Client(self.host.path(self.address.removeprefix("unix://")))
        version = 3 if self._tasks.engine == "runc" else 2
        self.api = Service(f"containerd.task.v{version}.Task", self.client.call)

    def create(self, **fields: Any) -> None:
        """`fields` go into the request."""
        if not self.client:
            self.launch()
        streams = self._streams(self.spec["process"].get("terminal", False))
        self.pid = self.api.Create(
            **{"id": self.id, "bundle": str(self.bundle), "options": self.options, **streams, **fields}
        ).pid

    def add_exec(self, *args: str, request: Mapping[str, Any] | None = None, **changes: Any) -> Process:
        """`changes` go into the process's spec, and `request` into the call."""
        exec_id = new_id()
        (self.bundle / exec_id).mkdir()
        process = Process(self.id, exec_id, self.bundle / exec_id)
        process.api = self.api
        self._execs.append(process)
        spec = self.spec["process"] | {"args": args, "terminal": False} | changes
        fields = {**process._streams(spec["terminal"]), **(request or {})}
        self.api.Exec(**process.ids, spec=json_any("Process", spec), **fields)
        return process

    def exec(self, *args: str, **changes: Any) -> Process:
        process = self.add_exec(*args, **changes)
        process.start()
        return process

    def update(self, resources: Spec) -> None:
        self.api.Update(id=self.id, resources=json_any("LinuxResources", resources))

    def stats(self) -> Any:
        return unpack(self.api.Stats(id=self.id).stats)

    @property
    def shim_pid(self) -> int:
        return int(self.api.Connect(id=self.id).shim_pid)

    def shut_down(self) -> str:
        """Ends the shim of a deleted task, and returns its log."""
        with contextlib.suppress(RpcError):
            self.api.Shutdown(id=self.id)
        return self.log.all()

    def close(self) -> None:
        """Ends the task in whatever state it is, as containerd would."""
        if self.client:
            for step in (lambda: self.api.Resume(id=self.id), self.kill, self.wait, self.delete):
                with contextlib.suppress(RpcError):
                    step()
            with contextlib.suppress(RpcError):
                self.api.Shutdown(id=self.id)
            self.client.close()
            self.client = None
            self.run_shim("delete")
        for process in self._execs:
            process.close()
        super().close()
        self.log.close()

    def _start_request(self) -> bytes:
        if self._tasks.engine != "runc":
            return serialize_any(self.options)
        parameters = message(f"{_BOOTSTRAP}Params")(
            instance_id=self.id,
            namespace="default",
            containerd_grpc_address=ADDRESS,
            containerd_ttrpc_address=str(self._tasks.events.address),
        )
        return bytes(parameters.SerializeToString())


class Tasks:
    """Makes tasks for one engine, and ends those that a test leaves. Shims get `env`."""

    def __init__(self, containerd: Containerd, engine: str) -> None:
        self.containerd = containerd
        self.engine = engine
        self.env: dict[str, str] = {}
        self.folder = containerd.host.new_dir("tasks")
        self.events = EventSink(self.folder / "events.sock")
        self._tasks: list[Task] = []

    def bundle(
        self,
        *args: str,
        spec: Spec | None = None,
        files: Files | None = None,
        options: Mapping[str, Any] | None = None,
        pod: str | None = None,
    ) -> Task:
        """`spec` is merged into the default one. Tasks of one `pod` share a shim."""
        changes = specs.merge(spec or {}, {"annotations": {SANDBOX_ID: pod} if pod else {}})
        task = Task(self, specs.merge(specs.default(*args), changes), options or {})
        self._tasks.append(task)
        usual: Files = {PROBE: guest("probe.c"), NATIVE: native("probe.c"), SHELL[0]: need("busybox") / "bin/busybox"}
        for name, content in {**usual, **(files or {})}.items():
            path = task.rootfs / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Link):
                os.symlink(content.target, path)
            elif isinstance(content, Path):
                shutil.copy(content, path)
            else:
                assert isinstance(content, str | bytes)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return task

    def create(self, *args: str, **bundle: Any) -> Task:
        task = self.bundle(*args, **bundle)
        task.create()
        return task

    def start(self, *args: str, **bundle: Any) -> Task:
        task = self.create(*args, **bundle)
        task.start()
        return task

    def idle(self, program: str = PROBE, first: Sequence[str] = (), **bundle: Any) -> Task:
        """A task that has run the probe's commands `first`, and now sleeps."""
        task = self.start(program, *first, "idle", **bundle)
        task.stdout.wait_for("ready")
        return task

    def run(self, *args: str, **bundle: Any) -> subprocess.CompletedProcess[str]:
        return self.start(*args, **bundle).finish()

    def forget(self, task: Task) -> None:
        """Frees what a deleted task holds, without running the shim's `delete`."""
        self._tasks.remove(task)
        if task.client:
            task.client.close()
        task.client = None
        task.close()
        shutil.rmtree(task.bundle)

    def close(self) -> None:
        while self._tasks:
            task = self._tasks.pop()
            print(task.log.so_far(), task.stderr.so_far()[-2000:], sep="", end="")
            task.close()
        self.events.close()
