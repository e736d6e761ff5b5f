"""Readers that do not read, hooks that do not return, and clients that break the protocol."""

import os
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.marks import both_kinds, one_engine
from support.protocols import RESOURCE_EXHAUSTED, message
from support.tasks import CREATED, NATIVE, PROBE, RUNNING, counted, status_of
from support.ttrpc import REQUEST, EventSink, frame, read_frame
from support.wait import wait_for

pytestmark = one_engine


def fill(fifo):
    with open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as writer:
        while writer.write(b"\n" * 4096):
            pass


@pytest.mark.parametrize("state", ["full", "no-reader"])
def test_a_log_that_nobody_reads_stops_nothing(tasks, state):
    task = tasks.bundle(PROBE, options={"log_level": "debug"})
    if state == "full":
        fill(task.log.path)
    else:
        task.log.close()
        task.log.all()
    task.create()
    task.start()
    assert task.finish().stdout == "hello\n"


@both_kinds
@pytest.mark.parametrize("terminal", [False, True], ids=["fifo", "terminal"])
def test_output_that_nobody_reads_blocks_only_its_guest(tasks, program, terminal):
    stuck = tasks.start(program, "count", "1000000", pod="p", spec={"process": {"terminal": terminal}})
    assert tasks.run(PROBE, pod="p").stdout == "hello\n"
    assert stuck.state().status == RUNNING
    stuck.kill()
    assert stuck.api.Wait(id=stuck.id).exit_status == 137
    assert stuck.delete().exit_status == 137


@both_kinds
def test_output_waits_for_a_reader_that_comes_back(tasks, program):
    task = tasks.start(program, "line", "count", "100000")
    task.stdout.close()
    task.stdout.all()
    task.stdin.write("\n")
    assert task.state().status == RUNNING
    with open(task.stdout.path) as second_reader:
        assert second_reader.read() == "\n" + counted(100_000)
    assert task.wait() == 0


def test_a_hook_that_hangs_blocks_no_other_container(tasks, host):
    gate = host.new_dir() / "gate"
    script = f"echo >{gate}.reached; until [ -e {gate} ]; do /bin/sleep 0.05; done"
    stuck = tasks.bundle(
        PROBE, pod="p", spec={"hooks": {"createRuntime": [{"path": "/bin/sh", "args": ["sh", "-c", script]}]}}
    )
    with ThreadPoolExecutor() as pool:
        creation = pool.submit(stuck.create)
        try:
            wait_for(gate.with_suffix(".reached").exists, "the hook")
            assert tasks.run(PROBE, pod="p").stdout == "hello\n"
        finally:
            gate.touch()
        creation.result()


def test_a_jail_that_stops_before_its_start_blocks_no_other_container(tasks, host):
    stuck = tasks.create(PROBE, "idle", pod="p")
    host.kill(stuck.pid, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        pool.submit(status_of, stuck.start)
        assert tasks.run(PROBE, pod="p").stdout == "hello\n"
        stuck.kill()
    assert stuck.wait() == 137


def test_a_runtime_that_hangs_in_an_exec_does_not_hold_back_the_exit(tasks, host):
    runtime = host.new_dir() / "runtime"
    runtime.write_text(
        f'#!/bin/sh\ncase "$*" in *" exec "*) echo >{runtime}.reached; exec sleep 1000;; esac\nexec runc "$@"\n'
    )
    runtime.chmod(0o755)
    task = tasks.idle(NATIVE, options={"oci_runtime": str(runtime)})
    extra = task.add_exec(NATIVE)
    with ThreadPoolExecutor() as pool:
        start = pool.submit(status_of, extra.start)
        wait_for(runtime.with_suffix(".reached").exists, "the runtime")
        task.kill()
        assert task.wait() == 137
        assert start.result() != 0
    assert (extra.state().status, extra.api.Wait(**extra.ids).exit_status) == (CREATED, 137)


def test_an_event_service_that_never_answers_stops_nothing(tasks):
    address = tasks.events.address
    tasks.events.close()
    with socket.create_server(str(address), family=socket.AF_UNIX):
        task = tasks.start(PROBE)
        assert task.finish().stdout == "hello\n"
        address.unlink()
    tasks.events = EventSink(address)
    assert tasks.events.topics(task.id) == ["create", "start", "exit", "delete"]


def test_broken_frames_harm_only_their_own_call(tasks, host):
    task = tasks.idle()
    with socket.socket(socket.AF_UNIX) as rogue:
        rogue.connect(str(host.path(task.address.removeprefix("unix://"))))
        rogue.sendall(frame(1, REQUEST, bytes(5 << 20)))
        assert message("ttrpc.Response").FromString(read_frame(rogue)[1]).status.code == RESOURCE_EXHAUSTED
        rogue.sendall(frame(3, REQUEST, b"\xff" * 50))
        assert message("ttrpc.Response").FromString(read_frame(rogue)[1]).status.code != 0
        rogue.sendall(struct.pack(">IIBB", 1000, 5, REQUEST, 0) + b"half")
        assert task.state().status == RUNNING
    assert task.state().status == RUNNING
