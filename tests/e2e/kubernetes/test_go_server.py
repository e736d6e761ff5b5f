"""Go's net/http serves behind a Service, on the socket that the annotation `listen` gives it."""

import contextlib
import http.client
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import kernel
from support.languages import go_guest
from support.wait import PATIENCE, wait_for
from support.workloads import APP, container, container_status, pod, resource

CLIENTS = 8
SIZES = [1, 100, 5000, 300_000, 1]
PROBE = ["server.wasm", "check"]


@pytest.fixture
def service(app):
    """The address of the Service."""
    image = app.cluster.pack(go_guest("server"), "wherry.test/go-server:1")
    probe = {"exec": {"command": PROBE}, "periodSeconds": 2, "timeoutSeconds": int(PATIENCE)}
    mounts = [{"name": "tmp", "mountPath": "/tmp"}]
    server = pod(
        container(image, readinessProbe=probe, volumeMounts=mounts),
        securityContext={"runAsUser": 1234},
        volumes=[{"name": "tmp", "emptyDir": {}}],
    )
    server["metadata"] |= {"labels": {"app": APP}, "annotations": {"wherry/listen": "0.0.0.0:8080"}}
    app.create(server)
    spec = {"selector": {"app": APP}, "ports": [{"port": 80, "targetPort": 8080}]}
    created = app.cluster.api(app.path("Service"), "POST", resource("Service", spec=spec))
    app.wait_until_ready()
    wait_for(lambda: f"{app.name}/{APP} -> " in app.cluster.host.run("iptables-save").stdout, "the Service's rules")
    yield created["spec"]["clusterIP"]
    # LLVM takes minutes over Go, and would hold the node's compile slots meanwhile.
    kernel.end_compiles(app.cluster.host)


@pytest.mark.engines("wasmtime", "wasmedge")
def test_concurrent_clients_keep_their_connections_beside_an_exec_probe(app, service):
    def client(seed):
        connection = http.client.HTTPConnection(service, timeout=PATIENCE)
        with app.cluster.host.network(), contextlib.closing(connection):
            connection.request("GET", f"/meet?of={CLIENTS}")
            first = connection.sock
            assert connection.getresponse().read() == b"met"
            for size in SIZES:
                body = random.Random(seed).randbytes(size)
                connection.request("POST", "/echo", body)
                assert connection.getresponse().read() == body
            assert connection.sock is first

    with ThreadPoolExecutor(CLIENTS) as pool:
        waiting = [pool.submit(client, seed) for seed in range(1, CLIENTS)]
        # They are held until the last client comes, so this runs while the server has the port and their requests.
        probed = app.kubectl("exec", APP, "--", *PROBE, check=False)
        client(0)
        for each in waiting:
            each.result()
    assert (probed.returncode, probed.stdout) == (0, "healthy\n"), probed.stderr
    status = container_status(app.pod())
    assert (status["ready"], status["restartCount"]) == (True, 0)
