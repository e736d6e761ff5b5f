"""Programs from real toolchains, in a pod of the restricted profile on a base image like Debian's."""

import pytest

from support import kernel
from support.guests import guest
from support.images import Link, rootfs_image
from support.languages import LANGUAGES, cpython, go_guest, rust_guest
from support.workloads import APP, Namespace, container, pod, resource

RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": True}
PROGRAMS = {
    "c": lambda: (guest("languages/pod.c"), []),
    "rust": lambda: (rust_guest("pod"), []),
    "go": lambda: (go_guest("pod"), []),
    "python": lambda: (cpython(), ["/app/pod.py"]),
}


@pytest.fixture(autouse=True)
def no_compile_left_behind(cluster):
    """LLVM takes minutes over Go and CPython, and would hold the node's compile slots meanwhile."""
    yield
    kernel.end_compiles(cluster.host)


@pytest.mark.engines("wasmtime", "wasmedge")
@pytest.mark.parametrize("language", ["c", "rust", "go", pytest.param("python", marks=pytest.mark.slow)])
def test_a_guest_reads_its_secret_and_token_and_writes_to_its_working_directory(cluster, engine, language):
    module, args = PROGRAMS[language]()
    image = f"wherry.test/{language}:1"
    files = {"app/pod.wasm": module, "app/pod.py": LANGUAGES / "pod.py", "run/lock": "", "var/run": Link("/run")}
    cluster.cri.load(rootfs_image(files, ["/app/pod.wasm"], name=image))

    app = Namespace(cluster, engine, labels={"pod-security.kubernetes.io/enforce": "restricted"})
    mounts = [{"name": "secret", "mountPath": "/etc/secret"}, {"name": "data", "mountPath": "/data"}]
    app.create(
        resource("Secret", stringData={"password": "s3cret"}),
        pod(
            container(image, *args, workingDir="/data", volumeMounts=mounts, securityContext=RESTRICTED),
            securityContext={"runAsNonRoot": True, "runAsUser": 1234, "seccompProfile": {"type": "RuntimeDefault"}},
            volumes=[{"name": "secret", "secret": {"secretName": APP}}, {"name": "data", "emptyDir": {}}],
        ),
    )
    ended = app.wait_for_exit()
    assert (ended["exitCode"], app.logs()) == (0, "secret: s3cret\ntoken: eyJ\nresult: done\n")
    app.delete_workloads()
