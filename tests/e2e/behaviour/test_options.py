"""The node's options and the pod's annotations, on their way to a guest."""

import pytest

from support.cri import Cri
from support.guests import guest
from support.images import rootfs_image, wasm_image
from support.leaks import no_leaks
from support.marks import both_kinds, one_engine
from support.protocols import RpcError
from support.tasks import PROBE

FILES = {"data/note": "in data\n", "other/note": "in other\n"}


def test_only_preopened_folders_are_visible(tasks):
    done = tasks.run(PROBE, "cat", "/data/note", "cat", "/other/note", files=FILES, options={"preopens": ["/data"]})
    assert (done.returncode, done.stdout) == (1, "in data\n")


def test_a_read_only_preopen_cannot_be_written(tasks):
    commands = "write", "/other/new", "x", "cat", "/data/note", "write", "/data/note", "x"
    task = tasks.start(PROBE, *commands, files=FILES, options={"preopens": ["/other", "/data:ro"]})
    done = task.finish()
    assert (done.returncode, done.stdout) == (1, "in data\n")
    assert (task.rootfs / "data/note").read_text() == "in data\n"


def test_a_guest_needs_no_preopen(tasks):
    done = tasks.run(PROBE, "echo", "alive", "ls", "/", options={"preopens": []})
    assert (done.returncode, done.stdout) == (1, "alive\n")


@one_engine
def test_an_annotation_narrows_but_never_widens(tasks):
    def run(preopens):
        spec = {"annotations": {"wherry/preopens": preopens}}
        return tasks.run(PROBE, "write", "/data/new", "x", files=FILES, spec=spec, options={"preopens": ["/data"]})

    assert run("/data").returncode == 0
    assert run("/data:ro").returncode == 1
    with pytest.raises(RpcError, match="wherry/preopens"):
        run("/")


@one_engine
@pytest.mark.parametrize(
    ("bundle", "named"),
    [
        ({"options": {"netwrok": False}}, "netwrok"),
        ({"options": {"cache_size": "lots"}}, "lots"),
        ({"spec": {"annotations": {"wherry/netwrok": "false"}}}, "netwrok"),
        ({"spec": {"annotations": {"wherry/cache_dir": "/etc"}}}, "cache_dir"),
    ],
    ids=["key", "value", "annotation", "node-only"],
)
def test_a_mistake_is_named(tasks, bundle, named):
    with pytest.raises(RpcError, match=named):
        tasks.create(PROBE, **bundle)


@one_engine
@pytest.mark.both_containerds
def test_ctr_passes_a_file_of_options_as_an_editor_saves_it(ctr, host):
    path = host.new_dir() / "options.toml"
    path.write_bytes(b"\xef\xbb\xbf# what guests see\r\npreopens = [\r\n  '/data', # only this\r\n]\r\n")
    image = rootfs_image({"probe.wasm": guest("probe.c"), **FILES})
    done = ctr.run(image, PROBE, "cat", "/data/note", "cat", "/other/note", flags=["--runtime-config-path", path])
    assert (done.returncode, done.stdout) == (1, "in data\n")


@one_engine
@pytest.mark.both_containerds
def test_cri_passes_the_runtimes_table_and_the_pods_annotations(new_containerd, engine):
    containerd = new_containerd()
    containerd.add_runtime("narrow", engine, preopens=["/data"], SystemdCgroup=containerd.systemd)
    containerd.start()
    cri = Cri(containerd, "narrow")
    image = rootfs_image({"probe.wasm": guest("probe.c"), **FILES})
    with no_leaks(containerd.host):
        for annotations, code in ({}, 0), ({"wherry/preopens": "/data:ro"}, 1):
            pod = cri.run_pod(annotations=annotations)
            assert cri.wait(cri.start(pod, image, PROBE, "write", "/data/new", "x")).exit_code == code
        assert cri.wait(cri.start(pod, image, PROBE, "cat", "/other/note")).exit_code == 1
        cri.remove_pods()


@one_engine
@both_kinds
def test_the_log_names_the_container_and_pod_but_no_argument_or_variable(tasks, program):
    spec = {"process": {"env": ["TOKEN=secret-value"]}}
    task = tasks.idle(program, ["echo", "secret-argument"], spec=spec, options={"log_level": "debug"}, pod="the-pod")
    task.exec(program, "echo", "secret-exec", "trap").finish()
    task.kill()
    task.finish()
    log = task.shut_down()
    assert f"container={task.id}" in log and "pod=the-pod" in log
    assert "secret" not in log


@one_engine
def test_a_quiet_log_level_leaves_a_good_run_unmentioned(ctr, containerd):
    seen = len(containerd.log())
    assert ctr.run(wasm_image(guest("probe.c")), options={"log_level": "error"}).returncode == 0
    assert "container=" not in containerd.log()[seen:]
