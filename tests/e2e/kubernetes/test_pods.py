"""A Wasm pod behaves like any other pod."""

import os
import pty

import pytest

from support.cluster import NODE
from support.wait import wait_for
from support.workloads import APP, container_status, deployment, is_ready, job, pod, resource

from .containers import BUSYBOX, UNTIL_STOPPED, native, wasm

given = pytest.mark.given
one_engine = pytest.mark.one_engine

SHARED = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}
EMPTY_DIR = [{"name": "shared", "emptyDir": {}}]
LIMITS = {"limits": {"memory": "64Mi", "cpu": "500m"}, "requests": {"memory": "1Mi", "cpu": "1m"}}


@given(pod(wasm("echo", "to stdout", "warn", "to stderr", "env", env=[{"name": "GREETING", "value": "a b=c"}])))
def test_logs_hold_both_streams_and_the_environment(app):
    assert app.wait_for_exit()["reason"] == "Completed"
    assert {"to stdout", "to stderr", "GREETING=a b=c"} <= set(app.kubectl("logs", APP).stdout.splitlines())


@given(
    deployment(
        wasm("write", "/shared/note", "from wasm", "write", "/shared/done", "", "idle", **SHARED),
        native(
            f'until [ -e /shared/done ]; do sleep 0.1; done; echo "$(cat /shared/note) to $WHO"; {UNTIL_STOPPED}',
            "sidecar",
            env=[{"name": "WHO", "value": "the sidecar"}],
            **SHARED,
        ),
        replicas=3,
        volumes=EMPTY_DIR,
    )
)
def test_deployment_with_a_native_sidecar(app):
    for replica in app.wait_until_ready(3):
        app.wait_for_log("from wasm to the sidecar\n", "sidecar", replica)
        assert [each["restartCount"] for each in replica["status"]["containerStatuses"]] == [0, 0]
    name = replica["metadata"]["name"]
    assert app.kubectl("exec", name, "-c", "sidecar", "--", "hostname").stdout == f"{name}\n"


@one_engine
@given(
    pod(
        wasm("cat", "/shared/native", "cat", "/shared/wasm", **SHARED),
        initContainers=[
            native("echo first >/shared/native", "native", **SHARED),
            wasm("write", "/shared/wasm", "second", name="wasm", **SHARED),
        ],
        volumes=EMPTY_DIR,
    )
)
def test_init_containers_of_both_kinds(app):
    assert app.wait_for_exit()["exitCode"] == 0
    assert app.logs() == "first\nsecond"


@given(pod(wasm("idle")))
def test_exec(app):
    app.wait_until_ready()
    assert app.kubectl("exec", APP, "--", "#health").stdout == "healthy\n"
    done = app.kubectl("exec", "-i", APP, "--", "probe.wasm", "tty", "stdin", "exit", "3", input="piped\n", check=False)
    assert (done.returncode, done.stdout) == (3, "no terminal\npiped\n")
    refused = app.kubectl("exec", APP, "--", "sh", check=False)
    assert refused.returncode != 0
    assert "kubectl debug" in refused.stderr


@given(pod(wasm("idle")))
def test_exec_with_a_terminal(app):
    app.wait_until_ready()
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"typed\n")
        done = app.kubectl("exec", "-it", APP, "--", "probe.wasm", "tty", "line", stdin=terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)
    # The line comes back twice: from the terminal's echo, and from the guest.
    assert sorted(done.stdout.splitlines()) == ["terminal", "typed", "typed"]


@given(
    pod(
        wasm(
            "idle",
            readinessProbe={
                "exec": {"command": ["probe.wasm", "cat", "/shared/ready"]},
                "periodSeconds": 1,
                "timeoutSeconds": 30,
            },
            **SHARED,
        ),
        volumes=EMPTY_DIR,
    )
)
def test_exec_probe_decides_readiness(app):
    wait_for(lambda: "Readiness probe failed: /shared/ready: No such file" in app.describe(), app.describe)
    assert not is_ready(app.pod())
    app.kubectl("exec", APP, "--", "probe.wasm", "write", "/shared/ready", "yes")
    app.wait_until_ready()


@one_engine
@given(
    pod(
        wasm(
            *("await", "/shared/hook", "idle"),
            lifecycle={"postStart": {"exec": {"command": ["probe.wasm", "write", "/shared/hook", ""]}}},
            **SHARED,
        ),
        volumes=EMPTY_DIR,
    )
)
def test_lifecycle_hook(app):
    app.wait_until_ready()
    app.wait_for_log("ready")


@given(job(wasm("write", "/dev/termination-log", "out of cheese", "exit", "7")))
def test_job_reports_its_exit_code(app):
    ended = app.wait_for_exit()
    assert (ended["exitCode"], ended["reason"], ended["message"]) == (7, "Error", "out of cheese")
    wait_for(lambda: app.all("Job")[0]["status"].get("failed") == 1, "the Job to fail")


@given(
    resource("ConfigMap", data={"colour": "green\n"}),
    resource("Secret", stringData={"word": "swordfish\n"}),
    pod(
        wasm(
            *("cat", "/config/colour", "cat", "/one-file", "cat", "/secret/word"),
            *("write", "/shared/note", "kept\n", "cat", "/shared/note"),
            *("cat", "/var/run/secrets/kubernetes.io/serviceaccount/namespace"),
            *("write", "/config/new", "refused"),
            volumeMounts=[
                {"name": "config", "mountPath": "/config"},
                {"name": "config", "mountPath": "/one-file", "subPath": "colour"},
                {"name": "secret", "mountPath": "/secret"},
                *SHARED["volumeMounts"],
            ],
        ),
        volumes=[
            {"name": "config", "configMap": {"name": APP}},
            {"name": "secret", "secret": {"secretName": APP}},
            *EMPTY_DIR,
        ],
    ),
)
def test_volumes(app):
    assert app.wait_for_exit()["exitCode"] == 1
    logs = app.logs()
    assert [line for line in logs.splitlines() if line.isalpha()] == ["green", "green", "swordfish", "kept"]
    assert app.name in logs
    assert "/config/new: " in logs


@given(
    pod(
        wasm(
            *("write", "/shared/note", "mine", "idle"),
            securityContext={
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
            **SHARED,
        ),
        securityContext={"runAsNonRoot": True, "runAsUser": 1234, "seccompProfile": {"type": "RuntimeDefault"}},
        volumes=EMPTY_DIR,
    ),
    labels={"pod-security.kubernetes.io/enforce": "restricted"},
)
def test_restricted_profile(app):
    app.wait_for_log("ready")
    app.wait_until_ready()
    assert app.kubectl("exec", APP, "--", "#health").stdout == "healthy\n"
    status = (app.cluster.host.proc(app.pid()) / "status").read_text()
    for line in ["Uid:\t1234\t1234", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"]:
        assert line in status


@one_engine
@given(pod(wasm("write", "/shared/note", "mine", "idle", **SHARED), hostUsers=False, volumes=EMPTY_DIR))
def test_user_namespace(app):
    app.wait_for_log("ready")
    app.wait_until_ready()
    inside, outside, _ = (app.cluster.host.proc(app.pid()) / "uid_map").read_text().split()
    assert inside == "0"
    assert int(outside) >= 65536
    assert app.kubectl("exec", APP, "--", "probe.wasm", "cat", "/shared/note").stdout == "mine"


@given(pod(wasm("allocate", "16", "idle", resources=LIMITS)))
def test_summary_has_cpu_and_memory(app):
    app.wait_for_log("ready")

    def usage():
        pods = app.cluster.api(f"/api/v1/nodes/{NODE}/proxy/stats/summary?only_cpu_and_memory=true")["pods"]
        found = [
            stats for each in pods if each["podRef"]["namespace"] == app.name for stats in each["containers"] or []
        ]
        return [each for each in found if each.get("memory", {}).get("workingSetBytes", 0) >= 16 << 20]

    (stats,) = wait_for(usage, "the guest's memory in kubelet's summary")
    assert stats["memory"]["workingSetBytes"] <= 64 << 20
    assert stats["cpu"]["usageCoreNanoSeconds"] > 0


@given(pod(wasm("allocate", "512", resources=LIMITS)))
def test_out_of_memory_is_the_reason(app):
    ended = app.wait_for_exit()
    assert (ended["exitCode"], ended["reason"]) == (137, "OOMKilled")


@given(pod(wasm("trap")))
def test_trap_is_not_taken_for_out_of_memory(app):
    ended = app.wait_for_exit()
    assert (ended["exitCode"], ended["reason"]) == (134, "Error")
    assert "unreachable" in app.logs()


@one_engine
@given(pod(wasm(command=["/missing.wasm"]) | {"image": BUSYBOX}))
def test_start_error_reaches_the_pods_status(app):
    ended = app.wait_for_exit()
    assert ended["reason"] == "StartError"
    assert "/missing.wasm" in ended["message"]


@given(
    pod(
        wasm("spin", resources={"limits": {"cpu": "100m"}, "requests": {"cpu": "1m"}}),
        terminationGracePeriodSeconds=3600,
    )
)
def test_deletion_does_not_wait_for_the_grace_period(app):
    app.wait_for_log("ready")
    app.kubectl("delete", "pod", APP)
    assert app.all() == []


@given(pod(wasm("spin"), terminationGracePeriodSeconds=2) | {"metadata": {"name": APP, "finalizers": ["test/keep"]}})
def test_a_deleted_pod_stops_within_two_seconds(app):
    app.wait_for_log("ready")
    app.kubectl("delete", "pod", APP, "--wait=false")
    # Any later, and kubelet would have killed it, which gives 137.
    assert app.wait_for_exit()["exitCode"] == 143
    app.kubectl("patch", "pod", APP, "--patch", '{"metadata": {"finalizers": null}}')


@one_engine
@given(pod(wasm("idle", resources=LIMITS)))
def test_resize_in_place(app):
    app.wait_until_ready()
    patch = '{"spec": {"containers": [{"name": "app", "resources": {"limits": {"memory": "256Mi"}}}]}}'
    app.kubectl("patch", "pod", APP, "--subresource=resize", "--patch", patch)
    wait_for(lambda: container_status(app.pod())["resources"]["limits"]["memory"] == "256Mi", app.describe)
    done = app.kubectl("exec", APP, "--", "probe.wasm", "allocate", "100", "echo", "fits")
    assert done.stdout == "fits\n"


@one_engine
@given(pod(wasm("idle")))
def test_debug_container_sees_the_guests_process(app):
    app.wait_until_ready()
    debug = ["--image", BUSYBOX, "--container=debugger", f"--target={APP}", "--profile=general"]
    app.kubectl("debug", APP, *debug, "--", "readlink", "/proc/1/ns/pid")
    assert app.wait_for_exit("debugger")["exitCode"] == 0
    assert app.logs("debugger").strip() == os.readlink(app.cluster.host.proc(app.pid()) / "ns/pid")
