"""Compiles belong to the node. tests/engine/compile.h explains what these modules tell the compiler."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import kernel
from support.ctr import new_id
from support.guests import padded, wat
from support.images import Layer, wasm_image
from support.leaks import descriptors
from support.protocols import RpcError
from support.scripted import user_namespace
from support.wait import wait_for

pytestmark = pytest.mark.engines("scripted")

DEADLINE_EXCEEDED = 4
SMALL, LARGE = 200_000, 2 << 20
COMPILED = 'msg="compiled '


def module(word="", size=LARGE):
    return padded(wat("(module)"), new_id().encode() + bytes(size) + f"compile:{word or 'nothing'}".encode())


def open_modules(host, pid):
    return [link for link in (host.proc(pid) / "fd").iterdir() if link.is_file() and link.read_bytes()[:4] == b"\0asm"]


class Node:
    def __init__(self, tasks, host, pool):
        self.tasks, self.host, self.pool = tasks, host, pool
        self.folder = host.new_dir("cache")
        self.options = {"cache_dir": str(self.folder), "compile_jobs": 1}

    def bundle(self, wasm, *commands, wait=True, spec=None, pod=None, **options):
        options = self.options | {"wait_for_compile": wait} | options
        files = {"app.wasm": wasm}
        return self.tasks.bundle("/app.wasm", *commands, files=files, options=options, spec=spec, pod=pod)

    def start(self, *args, **bundle):
        task = self.bundle(*args, **bundle)
        task.create()
        task.start()
        return task

    def begin(self, wasm, state="compiling", **bundle):
        """A Create that is waiting, once the job for its module has reached the state."""
        before = {job["name"] for job in self.jobs()}
        creation = self.pool.submit(self.bundle(wasm, **bundle).create)
        wait_for(lambda: {job["name"] for job in self.jobs(state)} - before, f"a job that is {state}")
        return creation

    def jobs(self, state=None):
        listed = json.loads(self.host.run("wherry", "cache", "list", "--json").stdout)
        return [job for job in listed if job["folder"] == str(self.folder) and state in (None, job["state"])]

    def held(self, count=1):
        def found():
            pids = [pid for pid in kernel.compilers(self.host) if kernel.status(self.host.proc(pid))["Name"] == "held"]
            return sorted(pids) if len(pids) == count else None

        return wait_for(found, f"{count} held compilers")

    def release(self, pid):
        self.host.kill(pid, signal.SIGUSR1)
        wait_for(lambda: pid not in self.host.processes(), "the compiler to end")

    def entries(self):
        return sorted(path.name for path in self.folder.glob("entries/*"))

    def weights(self, pid):
        """The compiler's weight among the compilers, and theirs on the node."""
        own = kernel.cgroup(self.host, pid, "cpu")
        name = "cpu.weight" if kernel.is_cgroup2(self.host) else "cpu.shares"
        return [int((folder / name).read_text()) for folder in (own, own.parent)]


@pytest.fixture
def node(tasks, host):
    with ThreadPoolExecutor(16) as pool:
        yield Node(tasks, host, pool)
        kernel.end_compiles(host)


@pytest.fixture
def tiered(node):
    node.tasks.env["SCRIPTED_TIERS"] = "1"
    return node


def test_a_compile_outlives_its_callers_deadline_and_shim_and_the_retry_joins_it(node):
    wasm = module("hold")
    first = node.bundle(wasm)
    first.launch()
    first.client.timeout = 0.5
    with pytest.raises(RpcError, match='"/app.wasm" is still being compiled. That goes on') as late:
        first.create()
    assert late.value.code == DEADLINE_EXCEEDED
    assert "compiling /app.wasm to optimised code" in first.shut_down()
    (compiler,) = node.held()
    wait_for(lambda: "in the background" in node.jobs()[0]["detail"], "the job to be left alone")

    retry = node.bundle(wasm)
    creation = node.pool.submit(retry.create)
    wait_for(lambda: "in the background" not in node.jobs()[0]["detail"], "the retry to join")
    assert node.held() == [compiler]
    node.release(compiler)
    creation.result()


def test_a_compile_outlives_a_killed_shim_but_not_its_own_job(node, host):
    keeper = node.tasks.idle(pod="p", options={"wait_for_compile": True})
    node.begin(module("hold"), pod="p")
    (compiler,) = node.held()
    host.kill(keeper.shim_pid)
    wait_for(lambda: "in the background" in node.jobs()[0]["detail"], "the job to be left alone")
    assert node.held() == [compiler]

    (job,) = kernel.compile_jobs(host)
    host.kill(job)
    wait_for(lambda: compiler not in host.processes(), "the compiler to die")
    assert not node.jobs()
    # The next job clears away what it left, or the check for leaks would fail.
    assert node.start(module()).finish().returncode == 0


def test_a_waiting_container_starts_another_job_if_one_is_killed(node, host):
    creation = node.begin(module("hold"))
    (first,) = node.held()
    host.kill(*kernel.compile_jobs(host))
    wait_for(lambda: first not in kernel.compilers(host), "the compiler to die")
    node.release(*node.held())
    creation.result()


def test_pods_take_turns_in_order_of_arrival(node):
    creations = [node.begin(module("hold"), state) for state in ("compiling", "queued", "queued")]
    for number, creation in enumerate(creations):
        assert not any(later.done() for later in creations[number:])
        node.release(*node.held())
        creation.result()


def test_no_long_compile_holds_up_a_small_module_or_a_quick_compile(node):
    node.start(module("hold"), wait=False).finish()
    node.begin(module("hold"))
    node.begin(module("hold"), "queued")
    node.held(2)
    assert node.start(module(size=SMALL)).finish().returncode == 0
    node.tasks.env["SCRIPTED_TIERS"] = "1"
    assert node.start(module(), "run:code", wait=False).finish().stdout.startswith("whole(quick:")


def test_a_small_module_that_proves_slow_takes_its_turn(node):
    node.begin(module("hold"))
    node.begin(module("spin", SMALL))
    wait_for(lambda: node.jobs("queued"), "the small module to be sent back")
    assert len(kernel.compilers(node.host)) == 1


def test_the_compile_of_a_deleted_pod_makes_way(node):
    for _ in range(2):
        gone = node.bundle(module("hold"))
        gone.launch()
        gone.client.timeout = 0.5
        with pytest.raises(RpcError, match="still being compiled"):
            gone.create()
        gone.shut_down()
    # The first has moved to the background, where the second finds no room.
    older, newer = node.held(2)
    assert node.start(module()).finish().returncode == 0
    assert node.held() == [older] and newer not in node.host.processes()


@pytest.mark.kernel
def test_background_work_has_a_low_weight_until_a_pod_waits_for_it(node):
    wasm = module("hold")
    node.start(wasm, wait=False).finish()
    (compiler,) = node.held()
    low = node.weights(compiler)
    node.pool.submit(node.bundle(wasm).create)
    wait_for(lambda: all(now > 4 * was for now, was in zip(node.weights(compiler), low, strict=True)), "more weight")


@pytest.mark.kernel
def test_memory_files_count_against_the_compilers_limit(node):
    with pytest.raises(RpcError, match="killed by signal 9; its share of compile_memory is 64 MiB"):
        node.start(module("flood"), compile_memory="64MiB")


@pytest.mark.kernel
def test_background_work_gives_up_its_memory_to_a_compile_that_is_waited_for(node):
    node.start(module("hold", 30 << 20), wait=False, compile_memory="96MiB").finish()
    (background,) = node.held()
    node.begin(module("hold", 45 << 20), compile_memory="96MiB")
    wait_for(lambda: background not in node.host.processes(), "the background compile to give way")
    assert [job["state"] for job in node.jobs()] == ["compiling"]


@pytest.mark.kernel
def test_copies_of_a_module_are_charged_to_the_container_and_the_compiler(node, host):
    size = 24 << 20
    task = node.start(module("hold", size), "idle", wait=False)
    (compiler,) = node.held()
    for pid in task.pid, compiler:
        statistics = dict(line.split() for line in kernel.cgroup_value(host, pid, *["memory.stat"] * 2).splitlines())
        assert size <= int(statistics["shmem"]) < 2 * size

    def copies(pid):
        links = (host.proc(pid) / "fd").iterdir()
        return {link.stat().st_ino for link in links if "memfd:wasm" in str(link.readlink())}

    assert copies(task.shim_pid) == copies(task.pid)
    assert not copies(*kernel.compile_jobs(host))


def test_an_exec_of_an_interpreted_guest_reads_the_same_bytes_and_adds_no_job(node, host):
    task = node.start(module("hold"), "idle", wait=False)
    node.held()
    (task.rootfs / "app.wasm").write_bytes(module("fail"))
    for _ in range(3):
        assert task.exec("#health").finish().returncode == 0
    (job,) = kernel.compile_jobs(host)
    assert sum(target.startswith("socket:") for target in descriptors(host, job)) == 2


def test_a_running_job_holds_no_file_of_the_pod_and_a_queued_one_goes_with_it(node, host):
    node.start(module("hold"), wait=False).finish()
    node.held()
    (running,) = kernel.compile_jobs(host)
    wait_for(lambda: not open_modules(host, running), "its files to close")
    queued = node.start(module("hold"), wait=False)
    wait_for(lambda: node.jobs("queued"), "a queued job")
    queued.finish()
    queued.shut_down()
    wait_for(lambda: kernel.compile_jobs(host) == [running], "the queued job to end")


def test_a_file_that_changes_in_the_queue_gets_the_code_of_its_new_bytes(node):
    node.begin(module("hold"))
    task = node.bundle(old := module("fail"), "run:code")
    creation = node.pool.submit(task.create)
    wait_for(lambda: node.jobs("queued"), "a queued job")
    (task.rootfs / "app.wasm").write_bytes(old.replace(b"compile:fail", b"compile:pass"))
    node.release(*node.held())
    creation.result()
    assert not node.jobs("failed")


def test_a_failure_is_remembered_until_the_limits_change(node):
    wasm = module("fail")
    with pytest.raises(RpcError, match='compile "/app.wasm": refused as told'):
        node.start(wasm)
    with pytest.raises(RpcError, match=r"as before; not tried again for \d+ s\): refused as told"):
        node.start(wasm)
    (job,) = node.jobs("failed")
    assert "refused as told" in job["detail"]
    with pytest.raises(RpcError, match='compile "/app.wasm": refused as told'):
        node.start(wasm, compile_timeout="1h")


def test_execs_do_not_start_a_failed_background_compile_again(node):
    task = node.start(module("fail"), "idle", wait=False)
    task.log.wait_for("cannot compile /app.wasm to optimised code: refused as told")
    for _ in range(3):
        assert task.exec("#health").finish().returncode == 0
    assert task.log.so_far().count('msg="compiling ') == 1


@pytest.mark.parametrize(("size", "cache_size"), [(0, "1GiB"), (LARGE, "12MiB")], ids=["tiny-module", "small-cache"])
def test_one_module_cannot_take_the_cache(node, size, cache_size):
    node.start(module(), cache_size=cache_size).finish()
    kept = node.entries()
    task = node.start(module("bloat", size), cache_size=cache_size)
    assert task.finish().returncode == 0
    assert "cannot store the compiled code" in task.shut_down()
    assert node.entries() == kept


def test_the_log_and_the_tool_name_the_image(node, ctr, host):
    image = wasm_image(Layer(module("hold"), title="app.wasm"))
    running = ctr.start(image, options=node.options | {"wait_for_compile": True})
    (compiler,) = node.held()
    label = f"{image.name} (app.wasm)"
    assert [(job["image"], job["tier"]) for job in node.jobs("compiling")] == [(label, "optimised")]
    assert f'"{label}" to optimised code: compiling for ' in host.run("wherry", "cache", "list").stdout
    node.release(compiler)
    assert running.wait() == 0
    assert f"{COMPILED}{label} to optimised code in " in ctr.containerd.log()
    config = host.new_dir() / "config.toml"
    table = 'plugins."io.containerd.grpc.v1.cri".containerd.runtimes.scripted'
    config.write_text(
        f'version = 2\n[{table}]\nruntime_type = "io.containerd.scripted.v1"\n'
        f'[{table}.options]\ncache_dir = "{node.folder}"\n'
    )
    assert f'{node.entries()[0]}  "{label}"' in host.run("wherry", "cache", "list", "--config", config).stdout


def test_a_large_guest_starts_on_quick_code_and_is_handed_the_optimised(tiered):
    wasm = module("nothing/hold")
    optimised = f":{len(wasm)}"
    server = tiered.start(wasm, "run:code", "run:later-code", wait=False)
    (compiler,) = tiered.held()
    replica = tiered.start(wasm, "idle", wait=False)
    assert replica.exec("#x", "run:code").finish().stdout == f"whole(quick:{optimised})\n"
    tiered.release(compiler)
    assert server.finish().stdout == f"whole(quick:{optimised})\n({optimised})\n"
    assert replica.exec("#x", "run:code").finish().stdout == f"whole({optimised})\n"
    assert tiered.start(wasm, "run:code", "run:later-code", wait=False).finish().stdout == f"whole({optimised})\nnone\n"
    assert [name.endswith("-quick") for name in tiered.entries()] == [False]
    log = server.shut_down()
    assert f"{COMPILED}/app.wasm to quick code" in log and f"{COMPILED}/app.wasm to optimised code" in log


@pytest.mark.parametrize(
    ("word", "size", "wait"),
    [("", SMALL, False), ("", LARGE, True), ("fail/nothing", LARGE, False)],
    ids=["small", "told-to-wait", "refused"],
)
def test_some_guests_go_straight_to_optimised_code(tiered, word, size, wait):
    wasm = module(word, size)
    assert tiered.start(wasm, "run:code", wait=wait).finish().stdout == f"whole(:{len(wasm)})\n"
    assert not tiered.jobs("failed")


def test_a_guest_keeps_its_quick_code_if_the_optimised_compile_fails(tiered):
    assert tiered.start(module("nothing/fail"), "run:later-code", wait=False).finish().stdout == "none\n"


def test_a_pod_with_a_user_namespace_makes_its_own_copy(node, host):
    task = node.bundle(module(), wait=False, spec={"linux": user_namespace()})
    host.run("chown", "-R", "100000:100000", task.rootfs)
    task.create()
    task.start()
    assert task.finish().returncode == 0
