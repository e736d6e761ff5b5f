"""A task's streams: FIFOs, terminals, files and logging programs, for Wasm and native containers alike."""

import fcntl
import os
import struct
import termios

import pytest

from support.guests import guest, wat
from support.images import wasm_image
from support.marks import both_kinds, one_engine
from support.tasks import NATIVE, PROBE, SHELL, counted
from support.wait import wait_for

TERMINAL = {"process": {"terminal": True}}


@pytest.mark.both_containerds
def test_stdin_reaches_its_end_through_ctr(ctr):
    running = ctr.start(wasm_image(guest("probe.c")), "probe", "warn", "ready", "stdin")
    running.wait_for_output("ready")
    text = counted(50_000)
    assert running.wait(text.encode()) == 0
    assert running.stdout == text


@one_engine
@pytest.mark.both_containerds
@pytest.mark.parametrize("text", ["", "piped\n"], ids=["empty", "short"])
def test_stdin_that_ended_before_ctr_began_reaches_its_end(ctr, text):
    done = ctr.run(wasm_image(guest("probe.c")), "probe", "stdin", input=text)
    assert (done.returncode, done.stdout) == (0, text)


@one_engine
@both_kinds
def test_stdin_stays_open_until_close_io(tasks, program):
    task = tasks.start(program, "stdin")
    task.stdin.write("one\n")
    task.stdout.wait_for("one")
    task.stdin.close()
    with open(task.stdin.path, "w") as second_client:
        second_client.write("two\n")
    task.stdout.wait_for("two")
    task.close_stdin()
    assert task.finish().stdout == "one\ntwo\n"


@one_engine
@both_kinds
def test_input_sent_and_closed_before_start_arrives(tasks, program):
    task = tasks.create(program, "stdin")
    task.stdin.write("early\n")
    task.close_stdin()
    task.start()
    assert task.finish().stdout == "early\n"


@both_kinds
def test_no_output_is_lost(tasks, program):
    assert tasks.run(program, "count", "200000").stdout == counted(200_000)


def writing(*pieces):
    """A module that passes (offset, length) pieces to one fd_write, and exits with the count written or 100 + errno."""
    stores = (f"(i64.store (i32.const {8 * i}) (i64.const {size << 32 | at}))" for i, (at, size) in enumerate(pieces))
    return wat(f"""(module
      (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
      (memory (export "memory") 1)
      (data (i32.const 200) "line\\n")
      (func (export "_start") (local $errno i32)
        {"".join(stores)}
        (local.set $errno (call $write (i32.const 1) (i32.const 0) (i32.const {len(pieces)}) (i32.const 100)))
        (if (local.get $errno) (then (call $exit (i32.add (i32.const 100) (local.get $errno)))))
        (call $exit (i32.load (i32.const 100)))))""")


def test_a_line_in_several_pieces_is_written_by_one_call(tasks):
    done = tasks.run("/app.wasm", files={"app.wasm": writing((200, 2), (0, 0), (202, 2), (204, 1))})
    assert (done.returncode, done.stdout) == (5, "line\n")


def test_long_pieces_are_written_whole(tasks):
    done = tasks.run("/app.wasm", files={"app.wasm": writing((200, 4), (1000, 5000))})
    assert (done.returncode, done.stdout) == (5004 % 256, "line" + "\0" * 5000)


@pytest.mark.parametrize("second", [(65530, 100), (200, 2**31 - 1)], ids=["outside", "huge"])
def test_a_piece_outside_the_memory_is_a_fault(tasks, second):
    done = tasks.run("/app.wasm", files={"app.wasm": writing((200, 4), second)})
    assert (done.returncode, done.stdout) == (100 + 21, "")


@one_engine
@both_kinds
def test_a_task_needs_no_streams(tasks, program):
    task = tasks.bundle(program, "stdin", "count", "50000", "exit", "5")
    task.create(stdin="", stdout="", stderr="")
    task.start()
    assert task.wait() == 5


@one_engine
@both_kinds
def test_a_file_gets_both_streams_appended_in_the_order_written(tasks, host, program):
    log = host.new_dir() / "new folder" / "task.log"
    uri = log.as_uri()
    for word in "one", "two":
        task = tasks.bundle(program, *["echo", word, "warn", word.upper()] * 50)
        task.create(stdin="", stdout=uri, stderr=uri)
        task.start()
        assert task.wait() == 0
        task.delete()
    assert log.read_text() == "one\nONE\n" * 50 + "two\nTWO\n" * 50


@one_engine
@both_kinds
def test_a_logging_program_gets_both_streams(tasks, host, program):
    folder = host.new_dir()
    logger = folder / "logger"
    logger.write_text(
        f'#!/bin/sh\ncd {folder}\necho "$CONTAINER_NAMESPACE $CONTAINER_ID $1 $2" >call\n'
        "exec 5>&-\ncat <&4 >err &\ncat <&3 >out\nwait\n"
    )
    logger.chmod(0o755)
    uri = f"binary://{logger}?key=a+b%26c"
    task = tasks.bundle(program, "count", "30000", "warn", "oops")
    task.create(stdin="", stdout=uri, stderr=uri)
    task.start()
    assert task.wait() == 0
    task.delete()
    assert (folder / "call").read_text() == f"default {task.id} key a b&c\n"
    assert (folder / "out").read_text() == counted(30_000)
    assert (folder / "err").read_text() == "oops\n"


def test_a_fifo_is_not_taken_for_a_terminal(tasks):
    assert tasks.run(PROBE, "tty").stdout == "no terminal\n"


@both_kinds
def test_a_terminal_carries_input_and_both_outputs(tasks, program):
    task = tasks.start(program, "tty", "warn", "ready", "line", spec=TERMINAL)
    task.stdout.wait_for("ready\r\n")
    task.stdin.write("typed\n")
    assert task.wait() == 0
    assert task.stdout.all() == "terminal\r\nready\r\ntyped\r\ntyped\r\n"


@one_engine
@both_kinds
def test_a_terminal_loses_no_output_at_the_exit(tasks, program):
    task = tasks.start(program, "count", "20000", spec=TERMINAL)
    assert task.wait() == 0
    assert task.stdout.all() == counted(20_000).replace("\n", "\r\n")


@one_engine
def test_control_c_interrupts_a_guest(tasks):
    task = tasks.idle(spec=TERMINAL)
    task.stdin.write("\x03")
    assert task.wait() == 130


@one_engine
def test_a_guests_terminal_is_resized(tasks, host):
    task = tasks.idle(spec=TERMINAL)
    task.api.ResizePty(id=task.id, width=101, height=31)
    with open(
        host.proc(task.pid) / "fd/1", "rb", opener=lambda path, flags: os.open(path, flags | os.O_NOCTTY)
    ) as terminal:
        assert struct.unpack("HH4x", fcntl.ioctl(terminal, termios.TIOCGWINSZ, bytes(8))) == (31, 101)


@one_engine
def test_a_native_terminal_is_resized(tasks):
    task = tasks.start(*SHELL, "read line; busybox stty size", spec=TERMINAL)
    task.api.ResizePty(id=task.id, width=101, height=31)
    task.stdin.write("\n")
    task.stdout.wait_for("31 101")


@one_engine
def test_ctr_logs_to_a_file(ctr, host):
    log = host.new_dir() / "task.log"
    assert ctr.run(wasm_image(guest("probe.c")), flags=["--log-uri", log.as_uri()]).returncode == 0
    wait_for(lambda: log.read_text() == "hello\n", "the log")


def test_a_guest_that_opens_its_output_by_name_gets_an_error_and_no_file(tasks):
    done = tasks.run(PROBE, "write", "/dev/stdout", "would be lost")
    assert done.returncode == 1 and "/dev/stdout" in done.stderr


@one_engine
def test_a_native_program_that_is_not_root_opens_its_output_by_name(tasks):
    done = tasks.run(NATIVE, "write", "/dev/stdout", "by name", spec={"process": {"user": {"uid": 1000}}})
    assert (done.returncode, done.stdout) == (0, "by name")


@one_engine
@both_kinds
def test_a_terminal_needs_no_stderr_fifo_although_one_is_named(tasks, program):
    task = tasks.bundle(program, "tty", spec=TERMINAL)
    task.create(stderr=str(task.bundle / "never-created"))
    task.start()
    assert (task.wait(), task.stdout.all()) == (0, "terminal\r\n")
