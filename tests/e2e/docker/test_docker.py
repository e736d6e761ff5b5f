"""Docker's engine as the client: its init, its exit codes, and its new container record at each start."""

import contextlib

import pytest
from docker_engine import DOCKER_26, DOCKER_NEW, Docker

from support.containerd import NEWEST, Containerd
from support.ctr import new_id
from support.guests import exits_with, guest
from support.host import Host
from support.images import Layer, busybox_files, rootfs_image, wasm_image
from support.marks import one_engine
from support.tool import wherry
from support.wait import wait_for

pytestmark = pytest.mark.slow
both_dockers = pytest.mark.parametrize("recipe", [DOCKER_26, DOCKER_NEW])


@pytest.fixture(scope="module")
def dockers():
    """Gives a Docker of each kind, which the tests share."""
    running = {}
    with contextlib.ExitStack() as hosts:

        def shared(recipe=DOCKER_NEW, containerd_store=True):
            if (kind := (recipe, containerd_store)) not in running:
                running[kind] = Docker(Containerd(hosts.enter_context(Host()), NEWEST), *kind)
            return running[kind]

        yield shared


@pytest.fixture
def docker(dockers):
    return dockers()


def new_tag():
    return f"wherry.test/{new_id()}:1"


def layer_image(code, tag):
    return wasm_image(Layer(exits_with(code)), name=tag, Labels={"unique": new_id()})


def native_image(code, tag):
    return rootfs_image(busybox_files(), ["/bin/sh", "-c", f"exit {code}"], name=tag, Labels={"unique": new_id()})


def loaded(docker, image):
    docker.load(image)
    return image.name


def probe_file(docker):
    return loaded(docker, rootfs_image({"probe.wasm": guest("probe.c")}, ["/probe.wasm"]))


def probe_layer(docker):
    return loaded(docker, wasm_image(guest("probe.c"), entrypoint=["/probe.wasm"]))


def test_a_layer_runs_takes_an_exec_and_stops(docker, engine):
    container = docker.create(engine, probe_layer(docker), "idle")
    docker("start", container)
    wait_for(lambda: docker("logs", container).stdout == "ready\n", "the guest's log")
    assert docker("exec", container, "#health").stdout == "healthy\n"
    docker("stop", "--timeout=3600", container)
    assert docker("wait", container).stdout == "143\n"
    docker("rm", container)


@one_engine
@both_dockers
@pytest.mark.parametrize("containerd_store", [True, False], ids=["containerd-store", "classic-store"])
def test_a_packed_root_file_system_runs_as_any_user(dockers, engine, tmp_path, recipe, containerd_store):
    docker, tag, module = dockers(recipe, containerd_store), new_tag(), tmp_path / "private.wasm"
    module.write_bytes(exits_with(7))
    module.chmod(0o600)
    docker.load(wherry("pack", "--format", "rootfs", module, "-t", tag, "-o", "-", text=False, umask=0o077))
    done = docker.run(engine, "--user=1000:1000", "--cap-drop=ALL", tag)
    assert done.returncode == 7, done.stderr


@one_engine
@pytest.mark.parametrize(
    ("recipe", "image"), [(DOCKER_26, probe_file), (DOCKER_NEW, probe_file), (DOCKER_NEW, probe_layer)]
)
def test_init_leaves_a_guest_its_own_arguments(dockers, engine, recipe, image):
    docker = dockers(recipe)
    done = docker.run(engine, "--init", image(docker), "args", "--", "last")
    assert (done.returncode, done.stdout) == (0, "/probe.wasm\nargs\n--\nlast\n"), done.stderr


@one_engine
def test_init_leaves_the_export_to_the_command(docker, engine):
    assert docker.run(engine, "--init", "--entrypoint=#health", probe_layer(docker)).stdout == "healthy\n"


@one_engine
def test_a_native_container_keeps_its_init(docker, engine):
    done = docker.run(engine, "--init", loaded(docker, rootfs_image(busybox_files())), "cat", "/proc/1/comm")
    assert (done.returncode, done.stdout) == (0, "docker-init\n"), done.stderr


@one_engine
@both_dockers
@pytest.mark.parametrize("flags", [[], ["--init"]], ids=["plain", "init"])
def test_a_missing_command_gives_127(dockers, engine, recipe, flags):
    docker = dockers(recipe)
    done = docker.run(engine, *flags, "--entrypoint=missing", probe_file(docker))
    assert (done.returncode, '"missing"' in done.stderr) == (127, True), done.stderr


@one_engine
def test_a_module_that_the_user_may_not_read_gives_126(docker, engine, tmp_path):
    module = tmp_path / "app.wasm"
    module.write_bytes(exits_with(7))
    module.chmod(0o600)
    image = loaded(docker, rootfs_image({"app.wasm": module}, ["/app.wasm"]))
    assert docker.run(engine, image).returncode == 7
    assert docker.run(engine, "--user=1000", image).returncode == 126


@one_engine
def test_docker_26_is_named_as_why_a_layer_cannot_run(dockers, engine):
    docker = dockers(DOCKER_26)
    done = docker.run(engine, probe_layer(docker))
    assert (done.returncode, "Docker 26" in done.stderr) == (125, True), done.stderr


@one_engine
@pytest.mark.parametrize("first", [layer_image, native_image])
@pytest.mark.parametrize("second", [layer_image, native_image])
def test_a_restart_runs_the_original_after_the_tag_moved(docker, engine, first, second):
    tag = new_tag()
    container = docker.create(engine, loaded(docker, first(11, tag)))
    assert docker.attach(container).returncode == 11
    assert docker.run(engine, loaded(docker, second(22, tag))).returncode == 22
    docker("restart", container)
    assert docker("wait", container).stdout == "11\n"


@one_engine
def test_a_restart_runs_the_original_after_the_tag_moved_to_an_older_image(docker, engine):
    older, tag = loaded(docker, layer_image(22, new_tag())), new_tag()
    container = docker.create(engine, loaded(docker, layer_image(11, tag)))
    assert docker.attach(container).returncode == 11
    docker("tag", older, tag)
    assert docker.attach(container).returncode == 11


@one_engine
def test_a_removed_images_layer_stays_for_as_long_as_its_container(docker, engine):
    image = layer_image(33, new_tag())
    container = docker.create(engine, loaded(docker, image))
    assert docker.attach(container).returncode == 33
    docker("rmi", "--force", image.name)
    # Docker keeps it under this name, which would hold the layer too.
    docker.host.run("ctr", "-n", "moby", "images", "rm", "--sync", f"moby-dangling@{image.manifest['digest']}")
    assert docker.attach(container).returncode == 33

    def is_stored():
        return image.manifest["digest"] in docker.host.run("ctr", "-n", "moby", "content", "ls", "-q").stdout

    assert is_stored()
    docker("rm", container)
    wait_for(lambda: not is_stored(), "the manifest to be collected")


@one_engine
@pytest.mark.parametrize("second", [layer_image, native_image])
def test_a_tag_that_moved_before_the_first_start_is_refused(docker, engine, second):
    tag = new_tag()
    container = docker.create(engine, loaded(docker, layer_image(11, tag)))
    docker.load(second(22, tag))
    done = docker.attach(container)
    assert (done.returncode, "has changed since the container was created" in done.stderr) == (1, True), done.stderr
