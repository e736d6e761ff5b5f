"""containerd dies at each stage of a task's life, and comes back."""

import os
import signal
import threading

import pytest

from support import kernel
from support.ctr import new_id
from support.deps import runtime_name
from support.guests import guest, laborious, native
from support.images import rootfs_image
from support.marks import one_engine
from support.protocols import NOT_FOUND, RpcError
from support.stdio import Output
from support.tasks import CREATED, NATIVE, PAUSED, PROBE, RUNNING, STOPPED, counted, status_of
from support.ttrpc import EventSink
from support.wait import wait_for

pytestmark = one_engine


class Container:
    """A container whose task is driven one call at a time through containerd."""

    def __init__(self, containerd, engine, *args, module=None):
        self.id = new_id()
        self.api = containerd.service("containerd.services.tasks.v1.Tasks")
        self.folder = containerd.host.new_dir()
        self.stdout = Output(self.folder / "stdout")
        rootfs = self.folder / "rootfs"
        rootfs.mkdir()
        (rootfs / "probe.wasm").write_bytes(module or guest("probe.c").read_bytes())
        containerd.ctr(
            "containers", "create", "--runtime", runtime_name(engine), "--rootfs", rootfs, self.id, PROBE, *args
        )
        self.rootfs = rootfs

    def create(self):
        self.pid = self.api.Create(container_id=self.id, stdout=str(self.stdout.path)).pid

    def call(self, method, **fields):
        return getattr(self.api, method)(container_id=self.id, **fields)

    def status(self):
        return self.call("Get").process.status


@pytest.mark.both_containerds
def test_a_task_survives_a_crash_at_every_stage(containerd, host, engine):
    container = Container(containerd, engine, "count", "100", "await", "/go", "count", "100", "exit", "7")
    container.create()
    containerd.restart()
    assert container.status() == CREATED

    container.call("Start")
    containerd.restart()
    assert (container.status(), container.call("Get").process.pid) == (RUNNING, container.pid)

    container.call("Pause")
    containerd.restart()
    assert container.status() == PAUSED
    container.call("Resume")

    containerd.kill()
    (container.rootfs / "go").touch()
    assert container.stdout.all() == counted(100) * 2
    containerd.start()
    assert container.status() == STOPPED
    assert container.call("Wait").exit_status == container.call("Delete").exit_status == 7


@pytest.mark.engines("wasmtime")
@pytest.mark.both_containerds
def test_a_crash_during_a_compile_leaves_nothing(containerd, host, engine):
    container = Container(containerd, engine, module=laborious(8))
    creation = threading.Thread(target=status_of, args=[container.create])
    creation.start()
    compiler = kernel.hold_compiler(host)
    containerd.kill()
    creation.join()
    containerd.start()
    container.stdout.close()
    with pytest.raises(RpcError) as missing:
        container.status()
    assert missing.value.code == NOT_FOUND
    host.kill(compiler, signal.SIGCONT)


@pytest.mark.both_containerds
def test_a_pod_keeps_its_output_and_exit_code(cri, containerd, host):
    volume = host.new_dir()
    mounts = [{"container_path": "/shared", "host_path": str(volume)}]
    image = rootfs_image({"probe.wasm": guest("probe.c"), "probe": native("probe.c")})
    pod = cri.run_pod()
    script = "echo before await /shared/down echo during write /shared/{} x await /shared/up echo after exit 5"
    containers = [
        cri.start(pod, image, program, *script.format(program[1:]).split(), mounts=mounts)
        for program in (PROBE, NATIVE)
    ]
    for container in containers:
        cri.wait_for_log(container, "before")
    containerd.kill()
    (volume / "down").touch()
    wait_for(lambda: len(os.listdir(volume)) == 3, "both containers to go on")
    containerd.start()
    cri.wait_until_ready()
    (volume / "up").touch()
    for container in containers:
        assert cri.wait(container).exit_code == 5
        assert cri.logs(container) == "before\nduring\nafter\n"


def test_events_and_the_exit_code_wait_for_containerds_return(tasks, host):
    address = tasks.events.address
    tasks.events.close()
    task = tasks.idle()
    task.client.close()
    host.kill(task.pid, signal.SIGTERM)
    wait_for(lambda: task.pid not in host.processes(), "the guest to exit")

    tasks.events = EventSink(address)
    assert tasks.events.topics(task.id, "exit") == ["create", "start", "exit"]
    task.connect()
    assert task.finish().returncode == 143
