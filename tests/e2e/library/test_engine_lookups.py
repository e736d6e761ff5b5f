"""Under allowed_hosts, only the files that the spec binds steer a lookup. The engine is that of tests/engine."""

import os
import socket

import pytest

from support import kernel, specs
from support.images import Link
from support.protocols import RpcError
from support.scripted import COMPILED, user_namespace
from support.specs import bind
from support.tasks import PROBE
from support.wait import PATIENCE, wait_for

pytestmark = pytest.mark.engines("scripted")

RESTRICTED = COMPILED | {"allowed_hosts": ["*.test", "localhost"]}
LOOK_UP = "run:look-up=api.test"
HONEST, STEERED = "10.0.0.1 api.test\n10.0.0.2 api.test\n", "10.6.6.6 api.test\n"
FOUND = "10.0.0.1 10.0.0.2"


@pytest.fixture
def bound(host):
    def mount(destination, content):
        source = host.new_dir() / "file"
        source.write_text(content)
        return bind(source, destination)

    return mount


@pytest.fixture
def name_server(host):
    """One that never answers."""

    def listen(address):
        with host.network():
            server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        servers.append(server)
        server.bind((address, 53))
        server.settimeout(PATIENCE)
        return server

    servers = []
    yield listen
    for server in servers:
        server.close()


def on_hosts_network(*mounts):
    namespaces = [each for each in specs.namespaces() if each["type"] != "network"]
    return {"mounts": list(mounts), "linux": {"namespaces": namespaces}}


def lines(task):
    done = task.finish()
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_without_the_option_the_image_steers_and_no_thread_is_started(tasks, host):
    task = tasks.start(PROBE, LOOK_UP, "idle", files={"etc/hosts": STEERED}, options=COMPILED)
    task.stdout.wait_for("10.6.6.6\nready")
    assert len(os.listdir(host.proc(task.pid) / "task")) == 1


def test_neither_the_image_nor_the_guest_steers(tasks):
    commands = LOOK_UP, f"run:steer={STEERED}", LOOK_UP, "run:look-up=localhost"
    task = tasks.start(PROBE, *commands, files={"etc/hosts": STEERED}, options=RESTRICTED)
    assert lines(task) == ["none", "written", "none", "127.0.0.1 ::1"]


def test_moving_etc_away_steers_neither_the_guest_nor_a_later_exec(tasks, bound):
    commands = "run:move-etc", f"run:steer={STEERED}", LOOK_UP, "idle"
    task = tasks.start(PROBE, *commands, spec={"mounts": [bound("/etc/hosts", HONEST)]}, options=RESTRICTED)
    task.stdout.wait_for(f"0\nwritten\n{FOUND}\nready")
    assert lines(task.exec(PROBE, LOOK_UP)) == [FOUND]


def test_a_link_in_the_image_does_not_put_another_file_in_its_place(tasks, bound):
    spec = {"mounts": [bound("/etc/hosts", HONEST), bound("/other/hosts", STEERED)]}
    task = tasks.start(PROBE, LOOK_UP, files={"etc": Link("other")}, spec=spec, options=RESTRICTED)
    assert lines(task) == [FOUND]


def test_a_file_that_is_completed_between_create_and_start_counts(tasks, bound):
    hosts = bound("/etc/hosts", "")
    task = tasks.create(PROBE, LOOK_UP, spec={"mounts": [hosts]}, options=RESTRICTED)
    with open(hosts["source"], "a") as file:
        file.write(HONEST)
    task.start()
    assert lines(task) == [FOUND]


def test_lookups_work_for_any_user_of_a_user_namespace(tasks, host, bound):
    spec = {"linux": user_namespace(), "mounts": [bound("/etc/hosts", HONEST)]}
    task = tasks.bundle(PROBE, LOOK_UP, "idle", spec=spec | {"process": {"user": {"uid": 1000}}}, options=RESTRICTED)
    host.run("chown", "-R", "100000:100000", task.rootfs)
    task.create()
    task.start()
    task.stdout.wait_for(f"{FOUND}\nready")
    assert lines(task.exec(PROBE, LOOK_UP)) == [FOUND]
    process = host.proc(task.pid)
    assert {kernel.status(thread)["Uid"].split()[0] for thread in (process / "task").iterdir()} == {"101000"}
    assert not [link for link in (process / "fd").iterdir() if link.is_dir() or "etc/" in os.readlink(link)]


@pytest.mark.parametrize("resolver", [None, "search test\n"], ids=["absent", "no-server"])
def test_without_a_name_server_none_is_asked(tasks, bound, name_server, resolver):
    default, images = name_server("127.0.0.1"), name_server("127.0.0.78")
    spec = on_hosts_network(*([bound("/etc/resolv.conf", resolver)] if resolver else []))
    files = {"etc/resolv.conf": "nameserver 127.0.0.78\n"}
    assert lines(tasks.start(PROBE, LOOK_UP, spec=spec, files=files, options=RESTRICTED)) == ["none"]
    for server in default, images:
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.recv(512)


def test_a_slow_lookup_holds_up_no_other(tasks, bound, name_server):
    server = name_server("127.0.0.78")
    resolver = bound("/etc/resolv.conf", "nameserver 127.0.0.78\n" * 3 + "options timeout:30 attempts:5\n")
    spec = on_hosts_network(resolver, bound("/etc/hosts", HONEST))
    task = tasks.start(PROBE, "run:look-up-in-background=slow.test", LOOK_UP, spec=spec, options=RESTRICTED)
    assert b"\4slow\4test" in server.recv(512)
    task.stdin.write("x")
    task.stdout.wait_for(FOUND)


def test_idle_lookups_keep_one_thread(tasks, host):
    task = tasks.idle(first=[LOOK_UP] * 5, options=RESTRICTED)
    wait_for(lambda: len(os.listdir(host.proc(task.pid) / "task")) == 2, "the spare threads to end")


def test_lookups_fit_a_small_pids_limit(tasks, bound):
    def start(limit):
        spec = {"mounts": [bound("/etc/hosts", HONEST)], "linux": {"resources": {"pids": {"limit": limit}}}}
        return tasks.start(PROBE, LOOK_UP, LOOK_UP, "run:limits", spec=spec, options=RESTRICTED)

    assert lines(start(2)) == [FOUND, FOUND, "0 0 1"]
    assert lines(start(16)) == [FOUND, FOUND, "0 0 14"]
    with pytest.raises(RpcError, match="allowed_hosts.*raise the container's pids limit"):
        start(1)
