"""Images and specs that reach for what is not theirs. Their targets are files that the tests make."""

import os
import stat
import threading

import pytest

from support import specs
from support.guests import exits_with, guest, section
from support.images import Image, Layer, Link, rootfs_image, wasm_image
from support.marks import both_kinds, one_engine
from support.protocols import RpcError
from support.specs import bind, mount
from support.tasks import PROBE, RUNNING, SHELL, status_of

UP = "../" * 12


@pytest.fixture
def outside(host):
    """A folder of the host that no container is given. It must end as it began."""
    folder = host.new_dir("outside")
    (folder / "app.wasm").write_bytes(exits_with(66))
    yield folder
    assert os.listdir(host.path(folder)) == ["app.wasm"]
    assert host.path(folder / "app.wasm").read_bytes() == exits_with(66)


@one_engine
@pytest.mark.parametrize("way", ["dots", "absolute-link", "relative-link", "proc-link", "volume-link", "path", "cwd"])
def test_the_entrypoint_stays_under_the_root(tasks, host, outside, way):
    volume = host.new_dir()
    (volume / "link").symlink_to(f"../{outside.name}/app.wasm")
    files = {
        "absolute": Link(f"{outside}/app.wasm"),
        "relative": Link(f"{UP}{outside}/app.wasm"),
        "magic": Link(f"/proc/1/root{outside}/app.wasm"),
    }
    arg0, process = {
        "dots": (f"/{UP}{outside}/app.wasm", {}),
        "absolute-link": ("/absolute", {}),
        "relative-link": ("/relative", {}),
        "proc-link": ("/magic", {}),
        "volume-link": ("/data/link", {}),
        "path": ("app.wasm", {"env": [f"PATH={UP}{outside}"]}),
        "cwd": ("app.wasm", {"cwd": f"/{UP}{outside}"}),
    }[way]
    with pytest.raises(RpcError, match="no such file"):
        tasks.create(arg0, files=files, spec={"process": process, "mounts": [bind(volume, "/data")]})


def test_the_guest_cannot_follow_links_or_dots_out(tasks, outside):
    task = tasks.idle(files={"absolute": Link(str(outside)), "relative": Link(f"{UP}{outside}")})
    for folder in "/absolute", "/relative", f"/{UP}{outside}":
        assert task.exec(PROBE, "write", f"{folder}/app.wasm", "x").finish().returncode == 1


@one_engine
@pytest.mark.parametrize("target", ["/absolute/made", "/relative/made", "/absolute", "dots"])
def test_a_mount_target_stays_under_the_root(tasks, host, outside, target):
    files = {"absolute": Link(str(outside)), "relative": Link(f"{UP}{outside}")}
    target = f"/{UP}{outside}/made" if target == "dots" else target
    task = tasks.idle(files=files, spec={"mounts": [mount(target, "tmpfs")]})
    inside = f"{outside}/made" if target.endswith("made") else str(outside)
    assert f" {inside} " in (host.proc(task.pid) / "mountinfo").read_text()


@one_engine
@pytest.mark.parametrize("with_tmpfs", [True, False], ids=["tmpfs", "no-tmpfs"])
@pytest.mark.parametrize("link", ["dev", "dev/null"])
def test_a_link_at_dev_leads_nowhere_outside(tasks, outside, link, with_tmpfs):
    target = outside if link == "dev" else outside / "app.wasm"
    spec = {"linux": {"maskedPaths": ["/masked"]}}
    task = tasks.bundle(PROBE, "write", "/masked", "x", files={link: Link(str(target)), "masked": ""}, spec=spec)
    if not with_tmpfs:
        task.spec["mounts"] = []
    if status_of(task.create) == 0:
        task.start()
        task.wait()
    assert os.listdir(outside) == ["app.wasm"] and (outside / "app.wasm").read_bytes() == exits_with(66)


@one_engine
@pytest.mark.parametrize("kind", [stat.S_IFIFO, stat.S_IFCHR, stat.S_IFSOCK], ids=["fifo", "device", "socket"])
def test_a_special_file_as_the_module_is_refused(tasks, kind):
    task = tasks.bundle("/app.wasm")
    os.mknod(task.rootfs / "app.wasm", kind | 0o666, os.makedev(1, 5))
    with pytest.raises(RpcError, match="app.wasm.*not a regular file"):
        task.create()


@one_engine
def test_a_loop_of_links_is_refused(tasks):
    with pytest.raises(RpcError, match="/a"):
        tasks.create("/a", files={"a": Link("b"), "b": Link("a")})


@one_engine
def test_a_device_node_in_an_image_stays_closed(tasks):
    task = tasks.bundle(PROBE, "peek", "/tun")
    os.mknod(task.rootfs / "tun", stat.S_IFCHR | 0o666, os.makedev(10, 200))
    task.create()
    task.start()
    assert "not permitted" in task.finish().stderr


def test_a_module_swapped_after_create_is_not_the_one_that_runs(tasks, host):
    volume = host.new_dir()
    (volume / "app.wasm").write_bytes(exits_with(31))
    task = tasks.create("/data/app.wasm", spec={"mounts": [bind(volume, "/data")]})
    (volume / "other").write_bytes(exits_with(32))
    (volume / "other").replace(volume / "app.wasm")
    task.start()
    assert task.wait() == 31


@pytest.mark.engines("wasmtime")
def test_a_module_rewritten_during_starts_never_poisons_the_cache(tasks, host):
    volume, modules = host.new_dir(), {code: exits_with(code) for code in (33, 34)}
    (volume / "app.wasm").write_bytes(modules[33])
    done = threading.Event()

    def rewrite():
        with open(volume / "app.wasm", "r+b", buffering=0) as file:
            while not done.is_set():
                for content in modules.values():
                    os.pwrite(file.fileno(), content, 0)
                    done.wait(0.0005)

    writer = threading.Thread(target=rewrite)
    writer.start()
    caches = [{"cache_dir": str(host.new_dir())} for _ in range(4)]
    try:
        for options in caches:
            assert (
                tasks.run("/data/app.wasm", spec={"mounts": [bind(volume, "/data")]}, options=options).returncode
                in modules
            )
    finally:
        done.set()
        writer.join()
    for options in caches:
        for code, content in modules.items():
            assert tasks.run("/app.wasm", files={"app.wasm": content}, options=options).returncode == code


def test_a_module_that_is_never_the_same_twice_still_starts(tasks, host):
    volume, module = host.new_dir(), exits_with(33) + section(0, b"\1x" + bytes(8))
    (volume / "app.wasm").write_bytes(module)
    done = threading.Event()

    def rewrite():
        with open(volume / "app.wasm", "r+b", buffering=0) as file:
            while not done.wait(0.0001):
                os.pwrite(file.fileno(), os.urandom(8), len(module) - 8)

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        options = {"cache_dir": str(host.new_dir()), "wait_for_compile": True}
        assert tasks.run("/data/app.wasm", spec={"mounts": [bind(volume, "/data")]}, options=options).returncode == 33
    finally:
        done.set()
        writer.join()


def test_compiled_code_is_not_taken_as_a_module(tasks, ctr, host):
    cache = host.new_dir()
    tasks.run(
        "/app.wasm", files={"app.wasm": exits_with(35)}, options={"cache_dir": str(cache), "wait_for_compile": True}
    )
    (entry,) = (cache / "entries").iterdir()
    as_layer = ctr.run(wasm_image(Layer(entry.read_bytes())))
    assert as_layer.returncode != 35 and "not WebAssembly" in as_layer.stderr.replace("not a WebA", "not WebA")
    as_file = ctr.run(rootfs_image({"app.wasm": entry.read_bytes()}), "/app.wasm", options={"allow_native": False})
    assert as_file.returncode not in (0, 35)


@one_engine
def test_native_code_in_the_pod_gets_no_writable_handle_on_the_shim_or_the_cache(tasks, host):
    pause = tasks.start("/pause", spec={"annotations": {"io.kubernetes.cri.container-type": "sandbox"}}, pod="p")
    shared = {"linux": {"namespaces": specs.namespaces(pid=f"/proc/{pause.pid}/ns/pid")}}
    wasm = tasks.idle(spec=shared, pod="p", options={"wait_for_compile": True})

    # Even for root outside, which may follow every link, each of them leads to a read-only mount.
    for process in host.proc(pause.pid), host.proc(wasm.pid):
        for link in process / "exe", *(process / "fd").iterdir(), *(process / "map_files").iterdir():
            target = os.readlink(link)
            if link.is_file() and not target.startswith(("/memfd:", "/usr/lib/")):
                assert os.statvfs(link).f_flag & os.ST_RDONLY, target

    script = "for p in 1 2; do busybox readlink /proc/$p/exe || busybox ls /proc/$p/root/ || echo refused; done"
    assert tasks.run(*SHELL, script, spec=shared, pod="p").stdout == "refused\nrefused\n"


def test_a_confined_process_has_no_way_into_the_nodes_log(tasks, host):
    task = tasks.idle()
    held = [os.readlink(fd) for fd in (host.proc(task.pid) / "fd").iterdir()]
    assert str(task.stdout.path) in held
    assert str(task.log.path) not in held


@one_engine
def test_a_module_past_the_size_limit_is_refused(tasks):
    task = tasks.bundle("/huge.wasm", files={"huge.wasm": exits_with(0)})
    os.truncate(task.rootfs / "huge.wasm", 64 << 30)
    with pytest.raises(RpcError, match="huge.wasm.*limit"):
        task.create()


@one_engine
def test_an_image_past_the_layer_limit_is_refused(ctr):
    layers = [Layer(exits_with(0), title=f"{number}.wasm") for number in range(513)]
    assert "limit of 512" in ctr.run(wasm_image(*layers), "0.wasm").stderr


@one_engine
def test_a_document_nested_past_the_limit_is_refused(ctr):
    nested = []
    for _ in range(200):
        nested = [nested]
    config = {"architecture": "wasm", "os": "wasip1", "rootfs": {"type": "layers", "diff_ids": []}, "extra": nested}
    done = ctr.run(Image([Layer(guest("probe.c").read_bytes())], config), "app.wasm")
    assert done.returncode != 0 and "64" in done.stderr


@one_engine
def test_a_manifest_past_the_size_limit_is_refused(ctr):
    done = ctr.run(wasm_image(Layer(exits_with(0), title="x" * (4 << 20))))
    assert "over the limit of 4194304" in done.stderr


@one_engine
def test_a_spec_past_the_size_limit_is_refused(tasks):
    task = tasks.bundle(PROBE, spec={"annotations": {"padding": "x" * (17 << 20)}})
    with pytest.raises((RpcError, RuntimeError), match="config.json"):
        task.create()


@one_engine
@both_kinds
def test_a_spec_cannot_take_over_another_containers_cgroup(tasks, program):
    owner = tasks.idle()
    intruder = tasks.bundle(program, spec={"linux": {"cgroupsPath": owner.spec["linux"]["cgroupsPath"]}})
    with pytest.raises(RpcError, match="cgroupsPath"):
        intruder.create()
    intruder.close()
    assert owner.state().status == RUNNING
