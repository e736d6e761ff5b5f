import pytest

from support.workloads import APP, pod

from .containers import UNTIL_STOPPED, native, wasm


@pytest.mark.given(
    pod(
        wasm("echo", "before", "await", "/go", "echo", "after", "exit", "5"),
        native(UNTIL_STOPPED, "sidecar"),
    )
)
def test_pod_outlives_a_restart_of_containerd(app):
    app.wait_until_ready()
    app.wait_for_log("before")
    pid = app.pid()
    app.cluster.restart_containerd()
    assert app.pid() == pid
    assert app.kubectl("exec", APP, "-c", "sidecar", "--", "echo", "alive").stdout == "alive\n"
    # The exec may be killed along with the container that it tells to exit.
    app.kubectl("exec", APP, "-c", APP, "--", "probe.wasm", "write", "/go", "", check=False)
    assert app.wait_for_exit()["exitCode"] == 5
    assert app.logs() == "before\nafter\n"
