"""Containers with an SELinux label, on a node that enforces it. ../test_selinux.py runs these in the VM."""

import os
import re
from pathlib import Path

import pytest

from components.serving import ADDRESS, Server, memory_limit
from support import components, specs
from support.containerd import CONFIG, CRI, NEWEST
from support.guests import exits_with, guest
from support.images import Layer, rootfs_image, wasm_image
from support.marks import both_kinds, one_engine
from support.protocols import RpcError
from support.specs import bind
from support.tasks import PROBE, counted
from support.tiers import large

PROCESS = "system_u:system_r:container_t:s0:c1,c2"
FILES = "system_u:object_r:container_file_t:s0:c1,c2"
ANOTHER_PODS_FILES = "system_u:object_r:container_file_t:s0:c3,c4"


@pytest.fixture(scope="module")
def containerd(nodes):
    assert Path("/sys/fs/selinux/enforce").read_text() == "1"
    made = nodes.new(NEWEST)
    config = made.host.path(CONFIG)
    config.write_text(config.read_text().replace(f"[{CRI}]\n", f"[{CRI}]\nenable_selinux = true\n"))
    with made.host:
        made.start()
        yield made


@pytest.fixture(autouse=True)
def denials(host):
    """Gives the containers' denials since it was last called. A test fails on any that it leaves."""

    def take():
        return re.findall(r"denied .*scontext=\w+:\w+:container_t:.*", host.run("dmesg", "--read-clear").stdout)

    take()
    yield take
    assert take() == []


@pytest.fixture
def labelled(tasks, host):
    def make(*args, spec=None, label=PROCESS, start=True, **bundle):
        spec = specs.merge({"process": {"selinuxLabel": label}, "linux": {"mountLabel": FILES}}, spec or {})
        task = tasks.bundle(*args, spec=spec, **bundle)
        host.run("chcon", "-R", FILES, task.rootfs)
        task.create()
        if start:
            task.start()
        return task

    return make


def labels(pid):
    return {(thread / "attr/current").read_text().strip("\0\n") for thread in Path(f"/proc/{pid}/task").iterdir()}


def code_files(pid):
    """The device and inode of each file that the process runs code from."""
    rows = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    return {(row[3], int(row[4])) for row in rows if "x" in row[1]}


def identities(folder):
    found = [path.stat() for path in (folder / "entries").iterdir()]
    return {(f"{os.major(each.st_dev):02x}:{os.minor(each.st_dev):02x}", each.st_ino) for each in found}


def small_guest(cache):
    """For a cache of its own, since compiling is slow under emulation."""
    return {"files": {"app.wasm": exits_with(7)}, "options": {"wait_for_compile": True, "cache_dir": str(cache)}}


def volume(host, label, files):
    folder = host.new_dir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    host.run("chcon", "-R", label, folder)
    return folder


@both_kinds
def test_input_and_output_of_a_container_and_its_execs_arrive(labelled, program):
    task = labelled(program, "warn", "ready", "stdin")
    task.stderr.wait_for("ready")
    assert labels(task.pid) == {PROCESS}
    other = task.exec(program, "warn", "ready", "line")
    other.stderr.wait_for("ready")
    assert labels(other.pid) == {PROCESS}
    other.stdin.write("typed\n")
    assert other.finish().stdout == "typed\n"

    task.stdout.follow()
    task.stdin.write(counted(50_000))
    task.close_stdin()
    done = task.finish()
    assert (done.returncode, done.stderr, done.stdout) == (0, "ready\n", counted(50_000))


@one_engine
def test_a_terminal_works(labelled):
    task = labelled(PROBE, "tty", "warn", "ready", "line", spec={"process": {"terminal": True}})
    task.stdout.wait_for("ready\r\n")
    task.stdin.write("typed\n")
    assert task.wait() == 0
    assert task.stdout.all() == "terminal\r\nready\r\ntyped\r\ntyped\r\n"


def test_containers_of_different_pods_map_one_entry_even_after_a_relabelling(labelled, host):
    cache = volume(host, "system_u:object_r:var_t:s0", {})
    for label in PROCESS, f"{PROCESS},c9":
        task = labelled("/app.wasm", label=label, start=False, **small_guest(cache))
        assert labels(task.pid) == {label}
        assert identities(cache) & code_files(task.pid)
        task.start()
        assert task.finish().returncode == 7
        host.run("chcon", "-R", "system_u:object_r:var_t:s0", cache)


@pytest.mark.parametrize("options", ["size=4k", "noexec", "context=system_u:object_r:var_t:s0"])
def test_a_cache_that_is_full_or_closed_to_containers_fails_no_start(labelled, host, options):
    cache = host.new_dir()
    host.run("mount", "-t", "tmpfs", "-o", f"mode=700,{options}", "tmpfs", cache)
    try:
        assert labelled("/app.wasm", **small_guest(cache)).finish().returncode == 7
    finally:
        host.run("umount", "--lazy", cache)


@one_engine
def test_the_label_keeps_another_pods_files_from_the_guest(labelled, host, denials):
    own, other = (volume(host, label, {"note": b"read"}) for label in (FILES, ANOTHER_PODS_FILES))
    spec = {"mounts": [bind(own, "/own"), bind(other / "note", "/other")]}
    done = labelled(PROBE, "write", "/dev/shm/note", "x", "cat", "/own/note", "cat", "/other", spec=spec).finish()
    assert (done.stdout, done.stderr) == ("read", "/other: Permission denied\n")
    assert {re.search(r"tcontext=(\S+)", line)[1] for line in denials()} == {ANOTHER_PODS_FILES}


@one_engine
@pytest.mark.parametrize("closed", [".", "app.wasm"], ids=["folder", "file"])
def test_a_module_that_the_label_may_not_read_does_not_run(labelled, host, closed):
    folder = volume(host, FILES, {"app.wasm": guest("probe.c").read_bytes()})
    spec = {"mounts": [bind(folder, "/volume")]}
    host.run("chcon", ANOTHER_PODS_FILES, folder / closed)
    with pytest.raises(RpcError, match="under its SELinux label: permission denied"):
        labelled("/volume/app.wasm", spec=spec)


@one_engine
def test_a_user_a_filter_and_a_label_apply_together(labelled):
    seccomp = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["chroot"], "action": "SCMP_ACT_ERRNO"}]}
    process = {"user": {"uid": 1000, "gid": 1000}, "noNewPrivileges": False}
    options = {"allowed_hosts": ["listed.test"]}
    task = labelled(PROBE, "idle", spec={"process": process, "linux": {"seccomp": seccomp}}, options=options)
    task.stdout.wait_for("ready")
    threads = [(thread / "status").read_text() for thread in Path(f"/proc/{task.pid}/task").iterdir()]
    assert len(threads) > 1 and labels(task.pid) == {PROCESS}
    for status in threads:
        assert "Uid:\t1000\t1000" in status and "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status


@one_engine
def test_an_unknown_label_refuses_the_container(labelled):
    with pytest.raises(RpcError, match=r"process\.selinuxLabel.*no_such_t"):
        labelled(PROBE, label="system_u:system_r:no_such_t:s0")


@pytest.mark.engines("wasmtime")
def test_a_service_looks_up_names_and_moves_to_optimised_code(labelled, host):
    hosts = volume(host, FILES, {"hosts": b"127.0.0.9 listed.test\n"}) / "hosts"
    spec = {
        "process": {"env": [f"{ADDRESS}=127.0.0.1:0"]},
        "linux": {"namespaces": [each for each in specs.namespaces() if each["type"] != "network"]},
        "mounts": [bind(hosts, "/etc/hosts")],
    }
    task = labelled(
        "/app.wasm",
        spec=specs.merge(spec, memory_limit(256)),
        files={"app.wasm": large(components.rust("handler"))},
        options={"allowed_hosts": ["listed.test"]},
    )
    server = Server(task)
    assert "9" in server.text("/resolve?listed.test")
    task.stderr.wait_for("with optimised code from now on")
    assert "9" in server.text("/resolve?listed.test")
    assert labels(task.pid) == {PROCESS}


def test_a_pod_runs_under_the_label_that_containerd_gives_it(cri):
    pod = cri.run_pod()
    module = guest("probe.c").read_bytes()
    containers = [
        cri.start(pod, image, "/app.wasm", "write", "/tmp/note", "kept", "cat", "/tmp/note", "idle")
        for image in (wasm_image(Layer(module)), rootfs_image({"app.wasm": module}))
    ]
    [label] = labels(cri.pid(pod.id))
    assert re.fullmatch(r"system_u:system_r:container_t:s0:c\d+,c\d+", label)
    for container in containers:
        cri.wait_for_log(container, "keptready")
        assert labels(cri.pid(container)) == {label}
        assert cri.exec(container, "#health").stdout == b"healthy\n"
        cri.runtime.StopContainer(container_id=container, timeout=3600)
        assert cri.status(container).exit_code == 143
