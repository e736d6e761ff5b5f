"""Each patch of engines/wasmedge/patches, shown with WasmEdge's own tool, and what is said of builds without them."""

import os
import resource
import subprocess
from pathlib import Path

import pytest

from support.deps import ROOT, cached, need
from support.guests import module_text, wat
from support.wait import PATIENCE

PROPOSALS = ["--enable-tail-call", "--enable-function-reference", "--enable-threads", "--enable-multi-memory"]
EFAULT = 21
both_modes = pytest.mark.parametrize("compiled", [False, True], ids=["interpreted", "compiled"])


def library():
    return need("wasmedge") / "run/lib/libwasmedge.so.0"


@pytest.fixture
def run(tmp_path):
    """Runs a module, or its text. What WasmEdge logs is in stdout."""
    tool = need("wasmedge") / "compile/bin/wasmedge"
    env = os.environ | {"LD_LIBRARY_PATH": str(need("wasmedge") / "compile/lib")}

    def run(module, compiled=False, address_space=resource.RLIM_INFINITY):
        path = tmp_path / "app.wasm"
        path.write_bytes(wat(module).read_bytes() if isinstance(module, str) else module)
        if compiled:
            subprocess.run([tool, "compile", *PROPOSALS, path, tmp_path / "app.so"], env=env, check=True)
            path = tmp_path / "app.so"
        command = ["prlimit", f"--as={address_space}", tool, "run", *PROPOSALS, path]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)

    return run


def exiting_with(expression, declarations=""):
    return module_text(f'{declarations} (func (export "_start") (call $exit {expression}))')


def binary(sections):
    """A module of short sections in hexadecimal, by their ids. The assembler predates typed references and GC."""
    bodies = {number: bytes.fromhex(text) for number, text in sections.items()}
    return b"\0asm\1\0\0\0" + b"".join(bytes([number, len(body)]) + body for number, body in bodies.items())


def test_array_whose_size_wraps_is_out_of_bounds(run):
    # 2^28 subscriptions and as many events take a multiple of 4 GiB each.
    module = """(module
      (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
      (memory (export "memory") 1)
      (func (export "_start")
        (call $exit (call $poll (i32.const 0) (i32.const 0) (i32.const 0x10000000) (i32.const 0)))))"""
    assert run(module).returncode == EFAULT


def waiting_for_zero(address):
    return f"""(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
      (memory 1 1 shared) (data (i32.const 8) "x")
      (func (export "_start")
        (call $exit (i32.add (i32.const 40)
          (memory.atomic.wait32 offset=8 (i32.const {address}) (i32.const 0) (i64.const 0))))))"""


@both_modes
def test_atomic_wait_adds_its_offset(run, compiled):
    not_equal, timed_out = 41, 42
    assert run(waiting_for_zero(0), compiled).returncode == not_equal
    assert run(waiting_for_zero(8), compiled).returncode == timed_out
    assert "out of bounds memory access" in run(waiting_for_zero(-8), compiled).stdout


@pytest.mark.parametrize("locals_", [0, 20_000])
def test_endless_recursion_in_the_interpreter_is_a_trap(run, locals_):
    module = f'(module (func $f (export "_start") (local {"i64 " * locals_}) (call $f)))'
    assert "call stack exhausted" in run(module, address_space=1 << 30).stdout


def test_deep_recursion_and_endless_tail_calls_are_within_the_limit(run):
    def descending(call, depth):
        function = f"""(func $down (param i32) (result i32)
          (if (result i32) (local.get 0) (then ({call} $down (i32.sub (local.get 0) (i32.const 1))))
                                         (else (i32.const 7))))"""
        return exiting_with(f"(call $down (i32.const {depth}))", function)

    assert run(descending("call", 100_000)).returncode == 7
    assert run(descending("return_call", 1_000_000)).returncode == 7
    assert "call stack exhausted" in run(descending("call", 1_000_000)).stdout


def test_compiled_function_touches_each_page_of_its_frame(run, tmp_path):
    # All of the values are loaded before a call and stored after it, so the frame holds them: three pages.
    loads = "".join(f"(i32.const 0) (v128.load offset={16 * each} (i32.const 0))" for each in range(768))
    call = "(drop (memory.grow (i32.const 1)))"
    module = exiting_with(f"(block (result i32) {loads} {call} {'v128.store ' * 768} (i32.const 0))")
    assert run(module, compiled=True).returncode == 0
    code = subprocess.check_output(["objdump", "-d", tmp_path / "app.so"], text=True)
    assert "sub    $0x1000,%rsp" in code


@both_modes
def test_tail_call_to_an_import_returns_once(run, compiled):
    module = """(module
      (import "wasi_snapshot_preview1" "fd_close" (func $close (param i32) (result i32)))
      (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
      (memory (export "memory") 1)
      (func $forward (param i32 i32 i32) (result i32) (return_call $close (local.get 0)))
      (func (export "_start") (call $exit (call $forward (i32.const 99) (i32.const 0) (i32.const 0)))))"""
    ebadf = 8
    assert run(module, compiled).returncode == ebadf


def table_of_type(index):
    """Types 0 and 1 differ. The table's first element is the only function, which has type 0."""
    return binary(
        {
            1: "02 600000 60017f00",
            3: "01 00",
            4: f"01 63{index:02x} 0001",
            7: "01 06" + b"_start".hex() + "0000",
            9: "01 06 00 41000b 6300 01 d2000b",
            10: "01 02 00 0b",
        }
    )


def test_table_takes_only_functions_of_its_type(run):
    assert run(table_of_type(0)).returncode == 0
    assert "type mismatch" in run(table_of_type(1)).stdout


@pytest.mark.parametrize(
    "definition",
    ["5f00", "5e7f00", "500100600000", "4f00600000", "4e01600000"],
    ids=["struct", "array", "its own subtype", "final", "recursive"],
)
def test_gc_type_is_refused_while_gc_is_off(run, definition):
    done = run(binary({1: f"01 {definition}"}))
    assert done.returncode == 1
    assert "Garbage Collection" in done.stdout


@both_modes
def test_table_does_not_grow_beyond_the_limit(run, compiled):
    def grown_by(count):
        old_size = f"(table.grow 0 (ref.null func) (i32.const {count}))"
        return run(exiting_with(old_size, "(table 3 funcref)"), compiled).returncode

    assert [grown_by(1000), grown_by(0xFFFFFFF0)] == [3, 255]


def test_huge_table_is_an_error(run):
    assert (
        "table has more than 10000000 elements"
        in run(exiting_with("(i32.const 0)", "(table 0xffffffff funcref)")).stdout
    )


@both_modes
def test_memory_without_address_space_is_an_error(run, compiled):
    done = run(exiting_with("(i32.load (i32.const 0))"), compiled, address_space=4 << 30)
    assert "cannot reserve address space for a memory" in done.stdout


def advisories(version, patched=False):
    """The verdict on the two proposals, and the missing fixes."""
    sources = [Path(__file__).parent / "sources/advisories_main.cpp", ROOT / "engines/wasmedge/advisories.cpp"]
    command = ["c++", "-std=c++20", f"-I{need('wasmedge')}/run/include", *sources, "-o"]
    program = cached("advisories", map(Path.read_bytes, sources), lambda out: subprocess.check_call([*command, out]))
    env = {"LD_PRELOAD": str(library())} if patched else {}
    verdict, *missing = subprocess.check_output([program, *version.split(".")], env=env, text=True).splitlines()
    return verdict, missing


@pytest.mark.parametrize(
    ("version", "verdict"),
    [
        ("0.14.1", "gc=0 exceptions=0"),
        ("0.16.3", "gc=0 exceptions=0"),
        ("0.16.4", "gc=1 exceptions=0"),
        ("0.17.0", "gc=0 exceptions=0"),
        ("0.17.1", "gc=1 exceptions=0"),
        ("0.18.0", "gc=1 exceptions=1"),
        ("1.0.0", "gc=1 exceptions=1"),
    ],
)
def test_proposals_are_safe_from_the_releases_that_mend_them(version, verdict):
    assert advisories(version)[0] == verdict


def test_missing_fixes_follow_the_version_and_the_patches():
    def lacks(*arguments):
        text = "\n".join(advisories(*arguments)[1])
        return [each for each in ["CVE-2025-69261", "tail call", "call-depth"] if each in text]

    assert lacks("0.14.1") == ["CVE-2025-69261", "tail call", "call-depth"]
    assert lacks("0.15.1") == ["tail call", "call-depth"]
    assert lacks("0.18.0") == ["call-depth"]
    assert [each.split(",")[0] for each in advisories("0.14.1", True)[1]] == [
        "The GC proposal is off",
        "The exceptions proposal is off",
    ]
