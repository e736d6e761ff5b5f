"""Inference with PyTorch in a pod whose image holds nothing but the guest."""

import math
import subprocess

import pytest

from support.deps import ROOT, need
from support.guests import guest
from support.workloads import container, pod

SOURCES = ROOT / "tests/e2e/plugins/sources"


@pytest.mark.slow
@pytest.mark.engines("wasmedge")
def test_pod_runs_two_models_from_a_volume(app):
    cluster = app.cluster
    cluster.containerd.add_runtime("nn", "wasmedge", plugin_dirs=[str(need("wasmedge-nn") / "plugins")])
    cluster.restart_containerd()
    cluster.api("/apis/node.k8s.io/v1/runtimeclasses", "POST", {"metadata": {"name": "nn"}, "handler": "nn"})
    app.engine = "nn"
    models = cluster.host.new_dir("models")
    subprocess.run(["/usr/bin/python3", SOURCES / "write_models.py"], cwd=models, check=True)

    preload = "linear:PyTorch:CPU:/models/linear.pt,softmax:PyTorch:CPU:/models/softmax.pt"
    inference = container(
        cluster.pack(guest(SOURCES / "infer.c"), "wherry.test/infer:1"),
        "linear",
        "softmax",
        env=[{"name": "WASMEDGE_WASINN_PRELOAD", "value": preload}],
        volumeMounts=[{"name": "models", "mountPath": "/models", "readOnly": True}],
        resources={"limits": {"memory": "512Mi", "cpu": "1"}, "requests": {"cpu": "1m"}},
        securityContext={"runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
    )
    app.create(pod(inference, volumes=[{"name": "models", "hostPath": {"path": str(models)}}]))
    assert app.wait_for_exit()["exitCode"] == 0, app.describe() + app.logs()

    results = {name: list(map(float, numbers)) for name, *numbers in map(str.split, app.logs().splitlines())}
    total = sum(math.exp(x) for x in (1, 2, 3))
    assert results == {
        "linear": [14.5, -1.25],
        "softmax": pytest.approx([math.exp(x) / total for x in (1, 2, 3)], abs=1e-5),
    }
