"""The compile cache, and the compiler's confinement."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import kernel
from support.ctr import new_id
from support.guests import exits_with, guest, laborious, unique, wat
from support.images import Layer, rootfs_image, wasm_image
from support.leaks import descriptors
from support.marks import one_engine
from support.protocols import RpcError
from support.tasks import PROBE
from support.wait import wait_for

wasmtime_only = pytest.mark.engines("wasmtime")
EMPTY = '(module (memory (export "memory") 1) (func (export "_start")))'


class Cache:
    def __init__(self, tasks, folder):
        self.tasks = tasks
        self.folder = folder
        self.options = {"cache_dir": str(folder), "wait_for_compile": True, "log_level": "debug"}

    def entries(self):
        return set((self.folder / "entries").glob("*"))

    def run(self, module, **options):
        """Runs the module to a good end, and returns the shim's log."""
        task = self.tasks.start("/app.wasm", files={"app.wasm": module}, options=self.options | options)
        assert task.finish().returncode == 0
        return task.shut_down()


@pytest.fixture
def cache(tasks, host):
    return Cache(tasks, host.new_dir("cache"))


def new_module():
    return unique(wat(EMPTY), new_id())


def test_a_module_is_compiled_once_and_then_found(cache):
    module = new_module()
    assert 'msg="compiled ' in cache.run(module)
    second = cache.run(module)
    assert 'msg="cache hit"' in second and 'msg="compiled ' not in second
    assert len(cache.entries()) == 1


@wasmtime_only
def test_a_file_and_a_layer_with_the_same_bytes_share_an_entry(ctr, cache):
    module = new_module()
    for image in wasm_image(Layer(module)), rootfs_image({"app.wasm": module}, ["/app.wasm"]):
        assert ctr.run(image, options=cache.options).returncode == 0
    assert len(cache.entries()) == 1


@wasmtime_only
def test_other_proposals_get_another_entry(cache):
    module = new_module()
    cache.run(module)
    assert 'msg="compiled ' in cache.run(module, disabled_proposals=["tail-call"])
    assert len(cache.entries()) == 2


@wasmtime_only
def test_a_changed_file_of_the_same_size_and_time_is_compiled_again(tasks):
    for code in 11, 12:
        task = tasks.bundle("/app.wasm", files={"app.wasm": exits_with(code)})
        os.utime(task.rootfs / "app.wasm", (0, 0))
        task.create()
        task.start()
        assert task.wait() == code


@wasmtime_only
def test_replicas_map_the_same_entry(tasks, host, cache):
    replicas = [tasks.idle(options=cache.options) for _ in range(2)]
    (entry,) = cache.entries()
    for task in replicas:
        code = [line.split() for line in (host.proc(task.pid) / "maps").read_text().splitlines() if " r-x" in line]
        assert str(entry.stat().st_ino) in {fields[4] for fields in code}


@wasmtime_only
def test_twenty_containers_that_start_at_once_compile_once(tasks, cache):
    files = {"app.wasm": unique(guest("probe.c"), new_id())}
    replicas = [tasks.bundle("/app.wasm", files=files, options=cache.options) for _ in range(20)]
    for task in replicas:
        task.launch()

    def run(task):
        task.create()
        task.start()
        assert task.finish().stdout == "hello\n"
        return task.shut_down()

    with ThreadPoolExecutor(20) as pool:
        assert "".join(pool.map(run, replicas)).count('msg="compiled ') == 1


@pytest.mark.parametrize("damage", ["truncated", "empty", "zeroed", "swapped"])
def test_a_damaged_entry_is_compiled_again(cache, damage):
    module = new_module()
    cache.run(module)
    (entry,) = cache.entries()
    good = entry.read_bytes()
    if damage == "swapped":
        cache.run(new_module())
        (other,) = cache.entries() - {entry}
        other.replace(entry)
    else:
        entry.write_bytes({"truncated": good[:-100], "empty": b"", "zeroed": bytes(256) + good[256:]}[damage])
    assert 'msg="compiled ' in cache.run(module)
    assert 'msg="compiled ' not in cache.run(module)


@wasmtime_only
def test_each_damaged_page_of_an_entry_leads_to_a_right_result(cache):
    module = new_module()
    cache.run(module)
    (entry,) = cache.entries()
    for offset in range(0, entry.stat().st_size, 4096):
        with entry.open("r+b") as file:
            file.seek(offset)
            file.write(b"\xcc" * 64)
        assert 'msg="compiled ' in cache.run(module)


@wasmtime_only
def test_the_least_recently_used_entry_goes_first(cache):
    first, second, third = (new_module() for _ in range(3))
    cache.run(first)
    (kept,) = cache.entries()
    cap = kept.stat().st_size * 5 // 2
    for module in second, first, third:
        cache.run(module, cache_size=cap)
    assert kept in cache.entries() and len(cache.entries()) == 2
    assert 'msg="compiled ' in cache.run(second, cache_size=cap)


@pytest.mark.parametrize("mount_options", ["size=4k,mode=700", "ro,mode=700"], ids=["full", "read-only"])
def test_a_disk_that_takes_nothing_fails_no_start(cache, host, mount_options):
    host.run("mount", "-t", "tmpfs", "-o", mount_options, "tmpfs", cache.folder)
    try:
        host.run("cp", "/etc/hosts", cache.folder, check=False)
        assert "level=warn" in cache.run(new_module())
        assert not list(host.path(cache.folder).glob("entries/*"))
    finally:
        host.run("umount", "--lazy", cache.folder)


@pytest.mark.kernel
@pytest.mark.parametrize(
    "mount",
    ["-t tmpfs -o noexec,mode=700", "-t overlay -o lowerdir=lower,upperdir=upper,workdir=work"],
    ids=["noexec", "overlay"],
)
def test_the_cache_serves_from_any_mount(cache, host, mount):
    layers = host.new_dir()
    host.run("mkdir", "lower", "upper", "work", cwd=layers)
    host.run("mount", *mount.split(), "cache", cache.folder, cwd=layers)
    try:
        module = new_module()
        assert cache.run(module).count('msg="compiled ') == 1
        second = cache.run(module)
        assert 'msg="cache hit"' in second and 'msg="compiled ' not in second
        running = cache.tasks.idle(options=cache.options)
        assert "/memfd:compiled" not in (host.proc(running.pid) / "maps").read_text()
    finally:
        host.run("umount", "--lazy", cache.folder)


@pytest.mark.kernel
@one_engine
def test_the_compiler_is_unprivileged_capped_and_outside_the_pods_cgroup(tasks, host, cache):
    quota = {"linux": {"resources": {"cpu": {"quota": 1000, "period": 100_000}}}}
    task = tasks.bundle("/app.wasm", files={"app.wasm": laborious(100)}, options=cache.options, spec=quota)
    with ThreadPoolExecutor() as pool:
        creation = pool.submit(task.create)
        pid = kernel.hold_compiler(host)
        try:
            process = host.proc(pid)
            status = kernel.status(process)
            assert (status["Uid"].split()[0], int(status["CapPrm"], 16), status["NoNewPrivs"]) == ("65534", 0, "1")
            assert kernel.namespaces(process)["net"] != kernel.namespaces(host.proc(1))["net"]
            assert set(os.listdir(process / "root")) <= {"tmp", "proc"}
            assert set(kernel.mounts(process)) == {"/", "/proc/self", "/proc/cpuinfo"}
            # Entering a mount namespace leads to its true root, which a chroot would have left the node's.
            assert host.run("nsenter", f"--target={pid}", "--mount", "/bin/true", check=False).returncode == 127
            # To count its CPUs, an engine briefly opens files of the compiler's own /proc.
            allowed = "/memfd:", "pipe:", "/dev/null", "/proc/self/", "/proc/cpuinfo"
            assert [target for target in descriptors(host, pid) if not target.startswith(allowed)] == []
            assert "Max data size unlimited" not in " ".join((process / "limits").read_text().split())
            assert task.id not in (process / "cgroup").read_text()
            assert kernel.memory_limit(host, pid) == 4 << 30
            assert kernel.cgroup_value(host, pid, "pids.max", "pids.max").isdigit()
            assert kernel.cgroup(host, pid, "memory").parent.name == "wherry-compilers"
            assert not cache.entries()
        finally:
            host.kill(pid, signal.SIGKILL)
        assert isinstance(creation.exception(), RpcError)


@pytest.mark.engines("wasmedge")
def test_a_background_compile_serves_the_next_start(tasks, cache):
    module = new_module()
    task = tasks.start("/app.wasm", files={"app.wasm": module}, options=cache.options | {"wait_for_compile": False})
    assert task.finish().returncode == 0
    wait_for(cache.entries, "the background compile")
    assert 'msg="cache hit"' in cache.run(module, wait_for_compile=False)


@wasmtime_only
def test_a_guest_outlives_the_removal_of_its_entry(tasks, cache):
    task = tasks.idle(options=cache.options)
    for entry in cache.entries():
        entry.unlink()
    assert task.exec(f"{PROBE}#health").finish().stdout == "healthy\n"
