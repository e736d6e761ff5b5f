"""Components that run to an end: commands of WASI 0.2 and 0.3, and `#func`."""

import pytest
from serving import start_component

from support import specs
from support.components import assemble, rust
from support.images import wasm_image
from support.protocols import RpcError

pytestmark = pytest.mark.engines("wasmtime")

FUNCTIONS = """(component
  (core module $m
    (func (export "zero") (result i32) i32.const 0)
    (func (export "one") (result i32) i32.const 1)
    (func $crash (export "crash") unreachable)
    (func (export "take") (param i32)))
  (core instance $i (instantiate $m))
  (func $ok (result (result)) (canon lift (core func $i "zero")))
  (func $err (result (result)) (canon lift (core func $i "one")))
  (func (export "crash") (canon lift (core func $i "crash")))
  (func (export "take") (param "n" u32) (canon lift (core func $i "take")))
  (export "succeed" (func $ok))
  (export "fail" (func $err))
  (instance $a (export "inner" (func $ok)) (export "twice" (func $ok)))
  (instance $b (export "twice" (func $err)))
  (export "test:app/a" (instance $a))
  (export "test:app/b" (instance $b)))"""


@pytest.mark.both_containerds
def test_command_runs_from_a_layer(ctr):
    done = ctr.run(wasm_image(rust("command")), "app.wasm", "args", "two words")
    assert (done.returncode, done.stdout) == (0, "app.wasm|args|two words\n"), done.stderr


def test_command_gets_its_environment_and_working_directory(command):
    lines = command("env", "GREETING", "cwd", "", env={"GREETING": "a=b"}, spec={"process": {"cwd": "/bin"}})
    assert lines == ["a=b", "/bin"]


def test_command_reads_stdin_to_its_end(tasks):
    task = start_component(tasks, rust("command"), "stdin")
    task.stdin.write("some input")
    task.close_stdin()
    assert task.finish().stdout == "some input\n"


def test_command_reaches_files_and_volumes(command, host):
    volume = host.new_dir()
    lines = command(
        *("read", "/etc/motd", "write", "/data/out"),
        files={"/etc/motd": "welcome"},
        spec={"mounts": [specs.bind(volume, "/data")]},
    )
    assert lines == ["welcome", "7"]
    assert (volume / "out").read_text() == "written"


def test_preopens_limit_a_command(command):
    files = {"/data/in": "inside", "/etc/motd": "outside"}
    actions = "read", "/data/in", "read", "/etc/motd", "write", "/data/out"
    inside, outside, written = command(*actions, files=files, options={"preopens": ["/data:ro"]})
    assert (inside, outside) == ("inside", "error: no preopen")
    assert "read-only" in written


@pytest.mark.parametrize(("action", "code"), [("fail", 1), ("exit", 1), ("trap", 134)])
def test_command_endings(tasks, action, code):
    done = start_component(tasks, rust("command"), "print", "first", action).finish()
    assert done.returncode == code
    assert done.stdout.startswith("out first\n")
    assert ("wasm backtrace" in done.stderr) == (action == "trap")


@pytest.mark.parametrize(("argument", "code"), [("fine", 0), ("fail", 1)])
def test_command_of_wasi_0_3(tasks, argument, code):
    done = start_component(tasks, rust("command3"), "no newline", argument).finish()
    assert (done.returncode, done.stdout, done.stderr) == (code, f"no newline {argument}", "")


@pytest.mark.parametrize(
    ("func", "code", "message"),
    [
        ("#succeed", 0, ""),
        ("#fail", 1, ""),
        ("#inner", 0, ""),
        ("#test:app/b#twice", 1, ""),
        ("#crash", 134, "!crash"),
    ],
)
def test_named_function(tasks, func, code, message):
    done = tasks.run(f"/app.wasm{func}", files={"/app.wasm": assemble(FUNCTIONS)})
    assert done.returncode == code
    assert message in done.stderr if message else not done.stderr


@pytest.mark.parametrize(
    ("func", "message"),
    [
        ("#twice", 'the function "twice" is ambiguous'),
        ("#take", '"take" takes parameters'),
        ("#absent", 'exports no function "absent"'),
        ("", "exports neither wasi:cli/run nor a wasi:http handler"),
    ],
)
def test_a_function_that_cannot_be_run_fails_create(tasks, func, message):
    with pytest.raises(RpcError, match=message):
        tasks.create(f"/app.wasm{func}", files={"/app.wasm": assemble(FUNCTIONS)})


def test_component_runs_as_text(tasks):
    assert tasks.run("/app.wat#succeed", files={"/app.wat": "\ufeff" + FUNCTIONS.replace("\n", "\r\n")}).returncode == 0
