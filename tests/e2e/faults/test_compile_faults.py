"""Compiles that are interrupted, killed, or too much for the compiler."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import kernel
from support.guests import laborious
from support.protocols import NOT_FOUND, RpcError
from support.tasks import PROBE, RUNNING, status_of

pytestmark = pytest.mark.engines("wasmtime")


def heavy(tasks, functions=100, options=None, **bundle):
    """With a cache of its own, and so without the memory of another test's failure."""
    options = {"cache_dir": str(tasks.containerd.host.new_dir()), "wait_for_compile": True} | (options or {})
    return tasks.bundle("/heavy.wasm", files={"heavy.wasm": laborious(functions)}, options=options, **bundle)


@pytest.mark.parametrize("call", ["kill", "delete"])
def test_kill_and_delete_end_the_wait_for_a_compile(tasks, host, call):
    task = heavy(tasks)
    with ThreadPoolExecutor() as pool:
        creation = pool.submit(task.create)
        compiler = kernel.hold_compiler(host)
        assert status_of(getattr(task, call)) in (0, NOT_FOUND)
        assert isinstance(creation.exception(), RpcError)
    assert status_of(task.state) == NOT_FOUND
    assert compiler in host.processes()
    kernel.end_compiles(host)


def test_a_killed_compiler_fails_the_container_and_a_second_try_works(tasks, host):
    task = heavy(tasks)
    with ThreadPoolExecutor() as pool:
        creation = pool.submit(task.create)
        host.kill(kernel.hold_compiler(host))
        with pytest.raises(RpcError, match="heavy.wasm.*compiler"):
            creation.result()
    (task.rootfs / "heavy.wasm").write_bytes(laborious(1))
    task.create()
    task.start()
    assert task.wait() == 0


def test_a_waiting_replica_gets_the_compile_of_a_killed_one(tasks, host):
    options = {"cache_dir": str(host.new_dir())}
    first, second = heavy(tasks, 30, options=options), heavy(tasks, 30, options=options)
    with ThreadPoolExecutor() as pool:
        abandoned = pool.submit(first.create)
        compiler = kernel.hold_compiler(host)
        creation = pool.submit(second.create)
        status_of(first.kill)
        assert isinstance(abandoned.exception(), RpcError)
        first.shut_down()
        host.kill(compiler, signal.SIGCONT)
        creation.result()
    second.start()
    assert second.finish().returncode == 0
    assert second.shut_down().count('msg="compiled ') == 1


def test_a_compile_blocks_no_other_container_of_the_pod(tasks, host):
    neighbour = tasks.idle(pod="p")
    task = heavy(tasks, pod="p")
    with ThreadPoolExecutor() as pool:
        pool.submit(task.create)
        compiler = kernel.hold_compiler(host)
        assert neighbour.state().status == RUNNING
        assert tasks.run(PROBE, pod="p").stdout == "hello\n"
        host.kill(compiler)


@pytest.mark.parametrize("limit", [{"compile_timeout": "200ms"}, {"compile_memory": "48MiB"}], ids=["time", "memory"])
def test_a_module_that_exhausts_the_compiler_is_refused_with_the_limits_name(tasks, limit):
    with pytest.raises(RpcError, match=next(iter(limit))):
        heavy(tasks, 500, options=limit).create()
    assert tasks.run(PROBE).stdout == "hello\n"
