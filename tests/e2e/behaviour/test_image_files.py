"""A module in a read-only layer of the image is hashed once. Whatever else a container may be shown is what runs."""

import hashlib
import itertools
import os
import shutil
import tarfile

import pytest

from support import kernel, specs
from support.ctr import new_id
from support.guests import exits_with, guest, padded, unique
from support.images import Link, rootfs_image
from support.specs import bind
from support.tasks import PROBE
from support.wait import wait_for

pytestmark = pytest.mark.one_engine

APP = "/app/app.wasm"
DIGESTS = "/run/wherry/digests"
MEGABYTE = 1 << 20


class Snapshots:
    """Layers where containerd's overlayfs snapshotter would have them, for roots that no image could give."""

    def __init__(self, tasks, host, name="snapshots"):
        self.tasks, self.host = tasks, host
        self.folder = host.new_dir() / name
        self._numbers = itertools.count(1)

    def layer(self, files=()):
        """A number stands for a module that exits with it. All such modules have one size and one time."""
        layer = self.folder / str(next(self._numbers)) / "fs"
        layer.mkdir(parents=True)
        (layer.parent / "work").mkdir()
        for name, content in dict(files).items():
            path = layer / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(exits_with(content) if isinstance(content, int) else content)
            os.utime(path, (0, 0))
        return layer

    @staticmethod
    def options(lowers, upper, *more):
        return [f"lowerdir={':'.join(map(str, lowers))}", f"upperdir={upper}", f"workdir={upper.parent}/work", *more]

    def change(self, lowers, script, *options):
        """The writable layer that a shell script leaves."""
        upper, root = self.layer(), self.host.new_dir()
        self.host.run("mount", "-t", "overlay", "-o", ",".join(self.options(lowers, upper, *options)), "overlay", root)
        try:
            self.host.run("sh", "-ec", script, cwd=root)
        finally:
            self.host.run("umount", root)
        return upper

    def start(self, lowers, upper=None, options=(), command=(APP,), **bundle):
        task = self.tasks.bundle(*command, **bundle)
        shutil.rmtree(task.rootfs)
        options = self.options(lowers, upper or self.layer(), *options)
        task.create(rootfs=[{"type": "overlay", "source": "overlay", "options": options}])
        task.start()
        return task

    def run(self, *args, **fields):
        return self.start(*args, **fields).finish().returncode


@pytest.fixture
def snapshots(tasks, host):
    shutil.rmtree(host.path(DIGESTS), ignore_errors=True)
    return Snapshots(tasks, host)


def remembered(host):
    return sorted(os.readlink(link) for link in host.path(DIGESTS).glob("*"))


def digests(*codes):
    return sorted(hashlib.sha256(exits_with(code)).hexdigest() for code in codes)


def bytes_read(process):
    return int((process / "io").read_text().split()[1])


@pytest.fixture
def large_probe():
    return padded(guest("probe.c"), new_id().encode() + bytes(4 * MEGABYTE))


@pytest.mark.kernel
@pytest.mark.both_containerds
def test_a_module_of_the_image_is_read_at_its_first_start_only(ctr, host, large_probe):
    image = rootfs_image([{"usr/bin/app.wasm": large_probe}, {"bin": Link("usr/bin")}, {"other": ""}])
    read = []
    for _ in range(2):
        running = ctr.start(image, "/bin/app.wasm", "idle", options={"wait_for_compile": True})
        running.wait_for_output("ready")
        assert ctr("tasks", "exec", "--exec-id=again", running.id, "/bin/app.wasm").stdout == "hello\n"
        shim = int(kernel.status(host.proc(running.pid))["PPid"])
        read.append(bytes_read(host.proc(shim)) + bytes_read(host.proc(running.pid)))
        running.kill()
        running.wait()
    assert read[0] > 4 * MEGABYTE and read[1] < MEGABYTE
    assert hashlib.sha256(large_probe).hexdigest() in remembered(host)
    assert host.path(DIGESTS).stat().st_mode & 0o777 == 0o700


def test_images_that_differ_only_in_content_run_their_own_code(ctr):
    images = {code: rootfs_image({APP: exits_with(code)}) for code in (11, 12)}
    assert [ctr.run(images[code], APP).returncode for code in (11, 12, 11, 12)] == [11, 12, 11, 12]


def test_a_hard_link_and_a_later_layer_are_followed(ctr):
    link = tarfile.TarInfo()
    link.type, link.linkname, link.mode = tarfile.LNKTYPE, APP[1:], 0o644
    image = rootfs_image([{APP: exits_with(11), "link.wasm": link}, {APP: exits_with(12)}])
    assert [ctr.run(image, path).returncode for path in (APP, "/link.wasm") * 2] == [12, 11] * 2


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("dd if=other/app.wasm of=app/app.wasm conv=notrunc; touch -d @0 app/app.wasm", []),
        ("mv other/app.wasm app/app.wasm", []),
        ("mv other/app.wasm app/app.wasm", ["metacopy=on"]),
        ("rm -r app; mv other app", ["redirect_dir=on"]),
        ("rm -r app; ln -s other app", []),
        ("dd if=other/app.wasm of=link.wasm conv=notrunc; touch -d @0 link.wasm", ["index=on"]),
    ],
    ids=["in-place", "renamed", "metacopy", "redirect", "symlink", "hard-link"],
)
@pytest.mark.kernel
def test_what_the_container_put_there_runs(snapshots, host, script, options):
    lower = snapshots.layer({APP: 11, "other/app.wasm": 12})
    os.link(lower / APP[1:], lower / "link.wasm")
    assert snapshots.run([lower]) == 11
    assert remembered(host) == digests(11)
    assert snapshots.run([lower], snapshots.change([lower], script, *options), options) == 12
    assert snapshots.run([lower]) == 11


@pytest.mark.parametrize(
    ("script", "expected"),
    [("chmod 755 app/app.wasm", 11), ("mv other/app.wasm app/app.wasm", 12), ("rm -r app; mv other app", 12)],
    ids=["metacopy", "moved", "redirect"],
)
def test_a_layer_that_was_committed_from_a_container_is_understood(snapshots, script, expected):
    lower = snapshots.layer({APP: 11, "other/app.wasm": 12})
    committed = snapshots.change([lower], script, "metacopy=on")
    assert [snapshots.run([committed, lower], options=["metacopy=on"]) for _ in range(2)] == [expected] * 2


@pytest.mark.parametrize("covered", ["/app", APP])
def test_a_volume_over_the_path_is_hashed_each_time(snapshots, host, covered):
    lower, volume = snapshots.layer({APP: 11}), snapshots.layer({APP: 12})
    assert snapshots.run([lower]) == 11
    spec = {"mounts": [bind(f"{volume}{covered}", covered, "ro")]}
    assert snapshots.run([lower], spec=spec) == 12
    (volume / APP[1:]).write_bytes(exits_with(13))
    assert snapshots.run([lower], spec=spec) == 13
    assert remembered(host) == digests(11)


def test_a_snapshots_number_and_inodes_may_be_given_out_again(snapshots, host):
    lower = snapshots.layer({APP: 10})
    for code in range(11, 15):
        (lower / APP[1:]).unlink()
        (lower / APP[1:]).write_bytes(exits_with(code))
        os.utime(lower / APP[1:], (0, 0))
        assert snapshots.run([lower]) == code
    assert remembered(host) == digests(11, 12, 13, 14)


def test_an_administrators_edit_of_a_layer_is_seen(snapshots):
    lower = snapshots.layer({APP: 11})
    assert snapshots.run([lower]) == 11
    (lower / APP[1:]).write_bytes(exits_with(12))
    os.utime(lower / APP[1:], (0, 0))
    assert snapshots.run([lower]) == 12


def test_an_exec_runs_what_the_container_has_written_over_its_module(snapshots, host):
    module = unique(guest("probe.c"), new_id())
    lower = snapshots.layer({PROBE: module})
    task = snapshots.start([lower], command=(PROBE, "idle"))
    task.stdout.wait_for("ready")
    (host.proc(task.pid) / f"root{PROBE}").write_bytes(exits_with(12))
    assert task.exec(PROBE).finish().returncode == 12
    assert task.exec("#health").finish().stdout == "healthy\n"
    assert remembered(host) == [hashlib.sha256(module).hexdigest()]
    assert snapshots.start([lower], command=(PROBE,)).finish().stdout == "hello\n"


@pytest.mark.parametrize("place", ["writable-layer", "private-file"])
def test_an_exec_runs_what_a_hashed_module_has_become(snapshots, host, place):
    holder, empty = snapshots.layer({PROBE: guest("probe.c").read_bytes()}), snapshots.layer()
    (holder / PROBE[1:]).chmod(0o600)
    lower, upper = (empty, holder) if place == "writable-layer" else (holder, empty)
    task = snapshots.start([lower], upper, command=(PROBE, "idle"))
    task.stdout.wait_for("ready")
    (host.proc(task.pid) / f"root{PROBE}").write_bytes(exits_with(12))
    assert task.exec(PROBE).finish().returncode == 12
    assert remembered(host) == []


def test_nothing_is_remembered_of_folders_that_are_not_snapshots(snapshots, tasks, host):
    own = Snapshots(tasks, host, "folders")
    assert own.run([own.layer({APP: 11})]) == 11
    assert snapshots.run([own.layer({APP: 12})]) == 12
    assert tasks.run(APP, files={APP: exits_with(13)}).returncode == 13
    assert remembered(host) == []


def test_nothing_is_remembered_of_a_layer_on_another_file_system(snapshots, host):
    lower = snapshots.layer()
    host.run("mount", "-t", "tmpfs", "tmpfs", lower)
    try:
        host.path(lower / "app.wasm").write_bytes(exits_with(11))
        assert snapshots.run([lower], command=["/app.wasm"]) == 11
    finally:
        host.run("umount", "--lazy", lower)
    assert remembered(host) == []


def test_a_root_that_the_client_mounted_is_recognised(snapshots, tasks, host):
    """Docker does so."""
    task = tasks.bundle(APP)
    options = snapshots.options([snapshots.layer({APP: 11})], snapshots.layer())
    host.run("mount", "-t", "overlay", "-o", ",".join(options), "overlay", task.rootfs)
    task.create()
    task.start()
    assert task.finish().returncode == 11
    assert remembered(host) == digests(11)


@pytest.mark.kernel
@pytest.mark.parametrize("mode", [0o644, 0o600], ids=oct)
def test_an_idmapped_root_runs_its_module(snapshots, host, mode):
    lower, upper = snapshots.layer({APP: 11}), snapshots.layer()
    (lower / APP[1:]).chmod(mode)
    os.chown(upper, 100_000, 100_000)
    mapping = [{"containerID": 0, "hostID": 100_000, "size": 65536}]
    linux = {"namespaces": [*specs.namespaces(), {"type": "user"}], "uidMappings": mapping, "gidMappings": mapping}
    options = [f"{kind}map=0:100000:65536" for kind in ("uid", "gid")]
    assert snapshots.run([lower], upper, options, spec={"linux": linux}) == 11
    assert remembered(host) == (digests(11) if mode == 0o644 else [])


def test_another_boot_remembers_nothing(snapshots, host):
    lower = snapshots.layer({APP: 11})
    assert snapshots.run([lower]) == 11
    [link] = host.path(DIGESTS).iterdir()
    link.unlink()
    link.symlink_to("0" * 64)
    boot_id = host.new_dir() / "boot_id"
    boot_id.write_text("another\n")
    host.run("mount", "--bind", boot_id, "/proc/sys/kernel/random/boot_id")
    try:
        assert snapshots.run([lower]) == 11
    finally:
        host.run("umount", "/proc/sys/kernel/random/boot_id")
    assert remembered(host) == ["0" * 64, *digests(11)]


def test_a_folder_of_digests_that_others_may_write_to_is_not_believed(snapshots, host):
    lowers = {code: snapshots.layer({APP: code}) for code in (11, 12)}
    assert [snapshots.run([lower]) for lower in lowers.values()] == [11, 12]
    for link in list(host.path(DIGESTS).iterdir()):
        link.unlink()
        link.symlink_to(*digests(12))
    host.path(DIGESTS).chmod(0o777)
    try:
        assert snapshots.run([lowers[11]]) == 11
    finally:
        shutil.rmtree(host.path(DIGESTS))


def test_the_digests_are_bounded(snapshots, host):
    host.path(DIGESTS).mkdir(0o700, parents=True)
    for number in range(1024):
        (host.path(DIGESTS) / str(number)).symlink_to("0" * 64)
    assert snapshots.run([snapshots.layer({APP: 11})]) == 11
    assert remembered(host) == digests(11)


def test_the_shim_keeps_no_file_of_the_root_open(snapshots, host):
    task = snapshots.start([snapshots.layer({PROBE: guest("probe.c").read_bytes()})], command=(PROBE, "idle"))
    task.stdout.wait_for("ready")
    root = (host.proc(task.pid) / "root").stat().st_dev
    links = host.proc(task.shim_pid) / "fd"
    wait_for(lambda: all(link.exists() and link.stat().st_dev != root for link in links.iterdir()), "its closing")
