"""Components with a ConfigMap, a Secret and a shared Redis."""

import contextlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import NODE_IP
from support.components import interface_user
from support.deps import need
from support.redis import Redis
from support.wait import PATIENCE, wait_for
from support.workloads import APP, container, deployment, pod, resource

pytestmark = pytest.mark.engines("wasmtime")
LOCKED_DOWN = {
    "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    "resources": {"limits": {"memory": "128Mi"}},
    "securityContext": {
        "runAsUser": 1234,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    },
}


def get(app, of, path):
    connection = http.client.HTTPConnection(of["status"]["podIP"], 8080, timeout=PATIENCE)
    with app.cluster.host.network(), contextlib.closing(connection):
        connection.request("GET", path)
        return connection.getresponse().read().decode()


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_jcos_hono_middleware_reads_a_configmap_and_a_secret_and_follows_them(app):
    image = app.cluster.pack(need("hono-config") / "app.wasm", "wherry.test/hono-config:1")
    env = [{"name": "WHERRY_CONFIG_DIRS", "value": "/config:/secret"}, {"name": "region", "value": "north"}]
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("config", "secret")]
    volumes = [{"name": "config", "configMap": {"name": APP}}, {"name": "secret", "secret": {"secretName": APP}}]
    app.create(
        resource("ConfigMap", data={"colour": "red"}),
        resource("Secret", stringData={"api-key": "s3cret"}),
        pod(container(image, env=env, volumeMounts=mounts, **LOCKED_DOWN), volumes=volumes),
    )
    (only,) = app.wait_until_ready(timeout=900)
    assert json.loads(get(app, only, "/")).items() >= {"colour": "red", "api-key": "s3cret", "region": "north"}.items()
    assert [get(app, only, path) for path in ("/colour", "/size")] == ['"red"', "null"]

    app.kubectl("patch", "configmap", APP, "--patch", '{"data": {"colour": "blue"}}')
    app.kubectl("annotate", "pod", APP, "changed=yes")  # Otherwise kubelet looks only once a minute.
    wait_for(lambda: get(app, only, "/colour") == '"blue"', "the update", 3 * PATIENCE)


def test_three_replicas_count_to_exactly_30000_through_one_redis(app):
    image = app.cluster.pack(interface_user(), "wherry.test/counter:1")
    env = [
        {"name": "WHERRY_KEYVALUE_DEFAULT", "value": f"redis://{NODE_IP}"},
        {"name": "WHERRY_REDIS_PASSWORD_DEFAULT", "valueFrom": {"secretKeyRef": {"name": APP, "key": "password"}}},
    ]
    with Redis(app.cluster.host, "--bind", "127.0.0.1", NODE_IP, password="s3cret") as redis:
        app.create(
            resource("Secret", stringData={"password": "s3cret"}),
            deployment(container(image, env=env, **LOCKED_DOWN), replicas=3),
        )
        replicas = app.wait_until_ready(3)
        with ThreadPoolExecutor(30) as pool:
            counts = set(pool.map(lambda each: int(get(app, each, "/draft2/default/count/n/100")), replicas * 100))
        assert (len(counts), max(counts), redis.command("get", "n")) == (300, 30_000, "30000")
