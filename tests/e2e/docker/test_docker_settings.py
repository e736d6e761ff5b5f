"""What docs/docker.md says of options, platforms and health checks."""

import pytest
from docker_engine import DOCKER_26, DOCKER_NEW, Docker

from support.containerd import NEWEST, Containerd
from support.deps import runtime_name
from support.guests import guest
from support.host import Host
from support.images import TAR_LAYER, Image, Layer, digest, rootfs_image, tar, wasm_image
from support.marks import one_engine
from support.wait import wait_for

pytestmark = pytest.mark.slow
WRITE = "write", "/note", "text"


def loaded(docker, image):
    docker.load(image)
    return image.name


def probe(docker, **config):
    return loaded(docker, rootfs_image({"probe.wasm": guest("probe.c")}, ["/probe.wasm"], **config))


@one_engine
@pytest.mark.parametrize("recipe", [DOCKER_26, DOCKER_NEW])
def test_options_arrive_by_a_file_or_an_annotation_and_not_by_a_table(engine, recipe):
    with Host() as host:
        host.write("/etc/strict.toml", 'preopens = ["/:ro"]\n')
        tables = {"table": {"preopens": ["/:ro"]}, "by-path": {"ConfigPath": "/etc/strict.toml"}}
        runtimes = {name: {"runtimeType": runtime_name(engine), "options": table} for name, table in tables.items()}
        docker = Docker(Containerd(host, NEWEST), recipe, runtimes=runtimes)
        image = probe(docker)

        def writing(*flags):
            return docker.run(engine, *flags, image, *WRITE).returncode

        assert (writing(), writing("--runtime=table"), writing("--runtime=by-path")) == (0, 0, 1)
        assert writing("--annotation", "wherry/preopens=/:ro") == 1
        host.write(f"/etc/wherry/{engine}.toml", 'preopens = ["/:ro"]\n')
        assert (writing(), writing("--runtime=table")) == (1, 1)


@pytest.fixture(scope="module")
def docker():
    with Host() as host:
        yield Docker(Containerd(host, NEWEST), DOCKER_NEW)


@one_engine
def test_a_health_check_needs_the_form_without_a_shell(docker, engine):
    def health(*args):
        container = docker.create(engine, *args, "idle")
        docker("start", container)

        def settled():
            status = docker("inspect", "--format={{.State.Health.Status}}", container).stdout.strip()
            return status != "starting" and status

        status = wait_for(settled, "the health check")
        docker("rm", "--force", container)
        return status

    image = probe(docker, Healthcheck={"Test": ["CMD", "#health"], "Interval": 200_000_000, "Retries": 1})
    assert health(image) == "healthy"
    assert health("--health-cmd=#health", image) == "unhealthy"


@one_engine
def test_platforms(docker, engine):
    files = tar({"probe.wasm": guest("probe.c")})
    config = {
        "os": "wasip1",
        "architecture": "wasm",
        "config": {"Entrypoint": ["/probe.wasm"]},
        "rootfs": {"type": "layers", "diff_ids": [digest(files)]},
    }
    built_for_wasm = Image([Layer(files, TAR_LAYER)], config)
    for image in built_for_wasm, wasm_image(guest("probe.c")):
        for flags in [], ["--platform=wasip1/wasm"]:
            done = docker.run(engine, *flags, loaded(docker, image))
            assert ("does not match" in done.stderr) == (not flags)
            assert (done.returncode, done.stdout) == (0, "hello\n"), done.stderr
