"""The container's root: from each kind of snapshotter, or a user's own folder."""

import shutil
import stat
from pathlib import Path

import pytest

from support import kernel
from support.containerd import CONFIG
from support.ctr import Ctr
from support.deps import need
from support.guests import guest
from support.images import Link, rootfs_image, wasm_image
from support.marks import one_engine
from support.protocols import RpcError
from support.specs import bind
from support.tasks import NATIVE, PROBE
from support.wait import wait_for

NOBODY = {"process": {"user": {"uid": 65534, "gid": 65534}}}


def overlay(task, host, kind="overlay"):
    """Makes the bundle's files the lower layer. Returns the root's mounts, and the writable layer."""
    layers = host.new_dir("layers")
    shutil.copytree(task.rootfs, layers / "lower", symlinks=True)
    shutil.rmtree(task.rootfs)
    for name in "upper", "work":
        (layers / name).mkdir()
    options = [f"{name}dir={layers / name}" for name in ("lower", "upper", "work")]
    return [{"type": kind, "source": "overlay", "options": options}], layers / "upper"


def finish(task, rootfs):
    task.create(rootfs=rootfs)
    task.start()
    return task.finish()


def ext4_image(host, *flags):
    need("snapshot-tools")
    image = host.new_dir("blocks") / "ext4"
    host.run("mkfs.ext4", "-q", *flags, image, "32M")
    return image


def loop_devices(name):
    """Those whose file has `name` in its path."""
    found = []
    for device in Path("/sys/block").glob("loop*"):
        try:
            found += [device] * (name in (device / "loop/backing_file").read_text())
        except OSError:
            continue
    return found


def test_an_image_of_wasm_layers_has_a_tmp_for_any_user(ctr):
    image = wasm_image(guest("probe.c"), User="1000:1000")
    done = ctr.run(image, "probe", "write", "/tmp/note", "kept", "cat", "/tmp/note")
    assert (done.returncode, done.stdout, done.stderr) == (0, "kept", "")


@one_engine
def test_tmp_is_in_the_writable_layer_even_with_a_volume_beneath_it(tasks, host):
    task = tasks.bundle(PROBE, "write", "/tmp/note", "kept", spec=NOBODY | {"mounts": [bind(host.new_dir(), "/tmp/v")]})
    rootfs, upper = overlay(task, host)
    assert finish(task, rootfs).returncode == 0
    assert (upper / "tmp/note").read_text() == "kept"
    assert (upper / "tmp").stat().st_mode == stat.S_IFDIR | 0o1777


@one_engine
@pytest.mark.parametrize(
    "bundle",
    [{"files": {"tmp/own": ""}}, {"files": {"tmp": Link("/elsewhere")}}, {"spec": {"root": {"readonly": True}}}],
    ids=["folder", "link", "read-only"],
)
def test_no_tmp_is_made_over_the_images_own_or_in_a_read_only_root(tasks, host, bundle):
    task = tasks.bundle(PROBE, **bundle)
    rootfs, upper = overlay(task, host)
    assert finish(task, rootfs).returncode == 0
    assert not {"tmp", "elsewhere"} & {path.name for path in upper.iterdir()}


@one_engine
def test_a_users_own_folder_gets_only_mount_points(ctr, host):
    folder = host.new_dir()
    shutil.copy(guest("probe.c"), folder / "probe.wasm")
    assert ctr.run(str(folder), PROBE, flags=["--rootfs"]).stdout == "hello\n"
    assert {path.name for path in folder.iterdir()} == {"probe.wasm", "dev", "run"}


@one_engine
def test_the_blockfile_snapshotter_provides_a_root(new_containerd, engine):
    containerd = new_containerd()
    host = containerd.host
    snapshots = host.new_dir("snapshots")
    with host.path(CONFIG).open("a") as config:
        config.write(
            f'[plugins."io.containerd.snapshotter.v1.blockfile"]\n'
            f'scratch_file = "{ext4_image(host)}"\nroot_path = "{snapshots}"\nfs_type = "ext4"\n'
        )
    containerd.start()
    image = rootfs_image({"probe.wasm": guest("probe.c")})
    commands = "write", "/tmp/note", "kept", "cat", "/tmp/note"
    done = Ctr(containerd, engine).run(image, PROBE, *commands, flags=["--snapshotter", "blockfile"])
    assert (done.returncode, done.stdout, done.stderr) == (0, "kept", "")
    wait_for(lambda: not loop_devices(str(snapshots)), "the loop devices to be freed")


@one_engine
@pytest.mark.parametrize("program", [PROBE, NATIVE])
@pytest.mark.parametrize("access", ["rw", "ro"])
def test_a_root_in_a_file_holds_its_loop_device_until_the_end(tasks, host, program, access):
    task = tasks.bundle(program, "idle", files={f"{folder}/keep": "" for folder in ("dev", "proc", "sys")})
    image = ext4_image(host, "-d", task.rootfs)
    shutil.rmtree(task.rootfs)
    task.create(rootfs=[{"type": "ext4", "source": str(image), "options": ["loop", "sync", "silent", access]}])
    task.start()
    task.stdout.wait_for("ready")
    [device] = loop_devices(str(image))
    assert (device / "ro").read_text() == ("1\n" if access == "ro" else "0\n")
    assert kernel.mounts(host.proc(task.pid))["/"][0] == "ext4"
    assert (task.exec(program, "write", "/note", "x").finish().returncode == 0) == (access == "rw")
    task.kill()
    task.finish()
    wait_for(lambda: not loop_devices(str(image)), "the loop device to be freed")


@one_engine
def test_a_file_without_a_file_system_is_refused_and_frees_its_loop_device(tasks, host):
    image = host.new_dir() / "zeros"
    image.write_bytes(bytes(1 << 20))
    with pytest.raises(RpcError, match="root, of type ext4"):
        tasks.bundle(PROBE).create(rootfs=[{"type": "ext4", "source": str(image), "options": ["loop"]}])
    wait_for(lambda: not loop_devices(str(image)), "the loop device to be freed")


@one_engine
@pytest.mark.parametrize("program", [PROBE, NATIVE])
def test_fuse_overlayfs_provides_a_root(tasks, host, program):
    need("snapshot-tools")
    commands = "cat", "/lower", "write", "/open/note", "kept"
    task = tasks.bundle(program, *commands, files={"lower": "seen", "open/keep": ""}, spec=NOBODY)
    (task.rootfs / "open").chmod(0o777)
    rootfs, upper = overlay(task, host, "fuse3.fuse-overlayfs")
    done = finish(task, rootfs)
    assert (done.returncode, done.stdout, done.stderr) == (0, "seen", "")
    assert (upper / "open/note").read_text() == "kept"


@one_engine
def test_a_failing_fuse_program_is_quoted(tasks):
    need("snapshot-tools")
    rootfs = [{"type": "fuse3.fuse-overlayfs", "source": "overlay", "options": ["lowerdir=/absent-layer"]}]
    with pytest.raises(RpcError, match=r"(?s)mount\.fuse3 exited.*fuse-overlayfs: "):
        tasks.bundle(PROBE).create(rootfs=rootfs)
