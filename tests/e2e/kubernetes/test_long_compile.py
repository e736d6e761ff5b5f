"""A compile that outlasts kubelet's deadline for starting a container."""

import signal

import pytest

from support import kernel
from support.guests import laborious
from support.images import Layer, wasm_image
from support.wait import wait_for
from support.workloads import container, container_status, pod


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.engines("wasmtime")
def test_a_module_that_takes_over_two_minutes_runs_after_one_compile(cluster, app):
    image = cluster.cri.load(wasm_image(Layer(laborious(30), title="app.wasm"), name="wherry.test/laborious:1"))
    manifest = pod(container(image), restartPolicy="OnFailure")
    manifest["metadata"]["annotations"] = {"wherry/wait_for_compile": "true"}
    seen = len(cluster.containerd.log())
    app.create(manifest)
    compiler = kernel.hold_compiler(cluster.host)

    wait_for(lambda: "is still being compiled. That goes on" in app.describe(), app.describe, 200)
    wait_for(lambda: cluster.containerd.log()[seen:].count("StartContainer for") > 2, "kubelet's second attempt")
    assert kernel.compilers(cluster.host) == [compiler]
    cluster.host.kill(compiler, signal.SIGCONT)

    wait_for(lambda: app.pod()["status"]["phase"] == "Succeeded", app.describe)
    assert container_status(app.pod())["restartCount"] == 1
    assert cluster.containerd.log()[seen:].count(f'msg="compiled {image} (app.wasm) to optimised code') == 1
