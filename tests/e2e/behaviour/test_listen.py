"""The option `listen`, which hands a module its sockets."""

import socket

import pytest

from support import specs
from support.guests import guest
from support.protocols import RpcError
from support.tasks import PROBE
from support.wait import PATIENCE

HOSTS_NETWORK = {"linux": {"namespaces": [each for each in specs.namespaces() if each["type"] != "network"]}}


def start(tasks, listen, *args, program="/greet.wasm", **bundle):
    spec = specs.merge(HOSTS_NETWORK, {"annotations": {"wherry/listen": listen}})
    return tasks.start(program, *args, spec=spec, files={"greet.wasm": guest("greet.c")}, **bundle)


def greeting(host, address, port):
    with host.network(), socket.create_connection((address, port), PATIENCE) as client:
        return client.makefile().read()


def test_a_module_accepts_on_the_descriptors_after_its_preopens(tasks, host):
    task = start(tasks, "127.0.0.1:7001, [::1]:7002", "4", "5")
    task.stdout.wait_for("ready")
    # Neither an exec nor another of the pod's containers may want the ports.
    assert task.exec("/greet.wasm").finish().returncode == 0
    assert start(tasks, "127.0.0.1:7001", program=PROBE).finish().stdout == "hello\n"
    assert greeting(host, "127.0.0.1", 7001) == "hello from 4\n"
    assert greeting(host, "::1", 7002) == "hello from 5\n"
    assert task.finish().returncode == 0


def test_a_port_that_is_taken_is_named(tasks, host):
    with host.network(), socket.create_server(("127.0.0.1", 7003)):
        done = start(tasks, "127.0.0.1:7003", "4").finish()
    assert done.returncode == 1 and "listen on 127.0.0.1:7003: Address already in use" in done.stderr


@pytest.mark.parametrize(
    ("listen", "options", "message"),
    [
        ("127.0.0.1:7001", {"network": False}, "listen is set, and network is false"),
        ("7001", {}, "is not an IP address"),
    ],
)
def test_it_is_refused_at_create(tasks, listen, options, message):
    with pytest.raises(RpcError, match=message):
        start(tasks, listen, options=options)
