"""A containerd in a private test host, and the ways to run a shim there."""

import contextlib
import dataclasses
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from support import images
from support.containerd import ADDRESS, CONFIG, CRI, Containerd
from support.cri import Cri
from support.ctr import new_id
from support.deps import BIN
from support.host import Arg, Host
from support.images import Image

from . import guests
from .contenders import Shim

TIMEOUT = 900
WAIT_FOR_COMPILE = "--annotation", "wherry/wait_for_compile=true"
Samples = dict[str, list[float]]


@dataclasses.dataclass
class Timings:
    each: list[float]
    total: float


class Node:
    """Times are in milliseconds."""

    def __init__(self, host: Host, shims: Iterable[Shim]) -> None:
        self.host = host
        # Otherwise a guest may start on slower code, beside a compile in the background.
        self.waits_for_compile = True
        self.containerd = Containerd(host)
        self._handlers = {shim: f"shim{index}" for index, shim in enumerate(shims)}
        config = host.path(CONFIG).read_text().replace(images.pause_image().name, guests.pause_image().name)
        for shim, handler in self._handlers.items():
            kind = "io.containerd.runc.v2" if shim.native else "io.containerd.wasmtime.v1"
            config += f'[{CRI}.containerd.runtimes.{handler}]\nruntime_type = "{kind}"\n'
            config += f"runtime_path = {json.dumps(str(shim.path))}\n"
            config += 'pod_annotations = ["wherry/*"]\n'
        host.write(CONFIG, config)
        self.containerd.start()
        self.tasks = self.containerd.service("containerd.services.tasks.v1.Tasks")

    def cri(self, shim: Shim) -> Cri:
        client = Cri(self.containerd, self._handlers[shim])
        client.load(guests.pause_image())
        return client

    def time_commands(
        self, commands: Iterable[Sequence[Arg]], parallel: int = 1, expected: str | None = None
    ) -> Timings:
        request = json.dumps([[list(map(str, command)) for command in commands], parallel])
        stopwatch = Path(__file__).with_name("stopwatch.py")
        runs, total = json.loads(self.host.run(sys.executable, "-P", stopwatch, input=request, timeout=TIMEOUT).stdout)
        for _, output in runs:
            if expected is not None and output != expected:
                raise RuntimeError(f"a guest printed {output!r} in place of {expected!r}")
        return Timings([elapsed for elapsed, _ in runs], total)

    def _runtime(self, shim: Shim) -> list[Arg]:
        return ["--runtime", shim.path, *(WAIT_FOR_COMPILE if self.waits_for_compile else ())]

    def ctr_run(self, shim: Shim, image: Image, *flags: Arg, args: Sequence[str] = ()) -> list[Arg]:
        return ["ctr", "run", *self._runtime(shim), *flags, self.containerd.load(image), new_id(), *args]

    def run_hello(self, shim: Shim, image: Image, count: int) -> Timings:
        commands = [self.ctr_run(shim, image, "--rm") for _ in range(count)]
        return self.time_commands(commands, expected=shim.greeting)

    def record(self, shim: Shim, image: Image, *flags: Arg, args: Sequence[str] = ()) -> dict[str, Any]:
        """Makes a container with no task, and returns what containerd would give a shim."""
        name = new_id()
        image_name = self.containerd.load(image)
        self.containerd.ctr("containers", "create", *self._runtime(shim), *flags, image_name, name, *args)
        stored = self.containerd.service("containerd.services.containers.v1.Containers").Get(id=name).container
        mounts = self.containerd.ctr("snapshots", "mounts", "/", stored.snapshot_key).stdout
        rootfs = [
            {"type": kind, "source": source, "options": options.split(",")}
            for kind, source, options in re.findall(r"mount -t (\S+) (\S+) / -o (\S+)", mounts)
        ]
        return {"id": name, "spec": json.loads(stored.spec.value), "rootfs": rootfs}

    def start_task(self, container: dict[str, Any], stdout: Path, stderr: Path) -> None:
        outputs = {"stdout": str(stdout), "stderr": str(stderr)}
        self.tasks.Create(container_id=container["id"], rootfs=container["rootfs"], **outputs)
        self.tasks.Start(container_id=container["id"])

    def drive(self, mode: str, shim: Shim, containers: Sequence[dict[str, Any]], count: int, **plan: Any) -> Samples:
        """Runs a mode of bench-driver, with a task at a time for each of the recorded containers."""
        folder = f"/run/bench/{new_id()}"
        plan |= {"mode": mode, "shim": str(shim.path), "namespace": "default", "address": ADDRESS, "folder": folder}
        plan |= {"containers": containers, "count": count, "expected_output": shim.greeting}
        self.host.write(f"{folder}/plan.json", json.dumps(plan))
        samples: Samples = defaultdict(list)
        for line in self.host.run(BIN / "bench-driver", f"{folder}/plan.json", timeout=TIMEOUT).stdout.splitlines():
            name, value = line.split()
            samples[name].append(float(value))
        return samples

    def cycles(self, shim: Shim, image: Image, count: int, *flags: Arg) -> list[float]:
        """Warm tasks from Create to Delete, one after another in a running shim."""
        return self.drive("one-shim", shim, [self.record(shim, image, *flags)], count)["cycle"]


@contextlib.contextmanager
def new_node(shims: Iterable[Shim] = ()) -> Iterator[Node]:
    """A node with empty caches, and a CRI handler for each of `shims`. Whatever runs there ends with it."""
    with Host() as host:
        yield Node(host, shims)
