"""Real services at 128Mi, under ten times the clients that they hold."""

import re

import pytest

from support import components
from support.deps import need
from support.workloads import container, container_status, pod

pytestmark = pytest.mark.engines("wasmtime")

SECONDS = 60
# One miss of kubelet's default second is a restart.
PROBE = {"httpGet": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 1}


@pytest.fixture
def lasting_cache(cluster):
    """The node has the services compiled, if any test has compiled them."""
    lasting, own = components.lasting_cache()["cache_dir"], "/var/cache/wherry"
    cluster.host.run("mkdir", "-p", "-m", "700", lasting, own)
    cluster.host.run("mount", "--bind", lasting, own)
    yield
    cluster.host.run("umount", "--lazy", own)


def press(host, url, clients):
    """Each client asks again as soon as it has any answer. Returns how many were served, and how many refused."""
    need("wrk")
    flags = "--threads", 1, "--connections", clients, "--duration", SECONDS, "--timeout", SECONDS
    report = host.run("prlimit", f"--nofile={2 * clients}", "wrk", *flags, url, timeout=3 * SECONDS).stdout
    print(report)
    answered = int(re.search(r"(\d+) requests in", report)[1])
    refused = sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", report)))
    return answered - refused, refused


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.usefixtures("lasting_cache")
@pytest.mark.parametrize(
    ("service", "clients", "path"),
    [("flask", 400, "/sleep?ms=1000"), ("hono", 1400, "/sleep?ms=1000"), ("hono", 1400, "/")],
    ids=["flask-short-of-memory", "hono-short-of-memory", "hono-short-of-cpu"],
)
def test_no_probe_fails_under_ten_times_the_load(app, service, clients, path):
    image = app.cluster.pack(components.service(service), f"wherry.test/{service}:1")
    # The clients share the node, and would starve a pod that asks for no CPU.
    resources = {"requests": {"cpu": "1"}, "limits": {"memory": "128Mi"}}
    probes = {"livenessProbe": PROBE, "readinessProbe": PROBE, "startupProbe": PROBE | {"failureThreshold": 60}}
    manifest = pod(container(image, resources=resources, **probes), restartPolicy="Always")
    manifest["metadata"]["annotations"] = {"wherry/wait_for_compile": "true"}
    app.create(manifest)
    (ready,) = app.wait_until_ready(timeout=900)

    served, refused = press(app.cluster.host, f"http://{ready['status']['podIP']}:8080{path}", clients)
    failures = [each["message"] for each in app.all("Event") if re.match("Liveness|Readiness", each["message"])]
    status = container_status(app.pod())
    assert (failures, status["restartCount"], status["ready"]) == ([], 0, True), app.describe()
    assert served > 0
    assert refused > 0
