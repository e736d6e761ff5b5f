"""A large guest starts on Winch's code, and gives the same results as on Cranelift's."""

import re

import pytest
from serving import MIB, memory_limit

from support.components import assemble, crashing, rust
from support.guests import module_text, section, wat
from support.images import Layer, wasm_image
from support.tiers import PAST_THE_THRESHOLD, large, quick_starts

pytestmark = pytest.mark.engines("wasmtime")

WAIT = {"wait_for_compile": True}


def run(tasks, wasm, *args, quick, options=None, **bundle):
    """Its exit code and output. `quick` says which code it must have run on."""
    task = tasks.start(*args or ["/app.wasm"], files={"/app.wasm": wasm}, options=options, **bundle)
    done = task.finish()
    log = task.shut_down()
    assert quick_starts(log) == quick, log
    return done.returncode, done.stdout, done.stderr


def large_text(body):
    return f"{module_text(body)} ;; {'.' * PAST_THE_THRESHOLD}\n"


def exiting_with(value, declarations=""):
    return f'{declarations} (func (export "_start") (call $exit {value}))'


def on_both_tiers(tasks, body):
    text = large_text(body)
    quick = run(tasks, text, quick=True)
    assert quick == run(tasks, text, quick=False, options=WAIT)
    return quick


TABLE = "(table 2 funcref) (elem (i32.const 0) $exit)"
SHARED = "(memory $shared 1 2 shared)"
WIDE = "(memory $wide i64 1)"
TRAPS = {
    "unreachable": ("(unreachable)", ""),
    "divide by zero": ("(i32.div_u (i32.const 1) (i32.load (i32.const 0)))", ""),
    "integer overflow": ("(i32.div_s (i32.const 0x80000000) (i32.const -1))", ""),
    "invalid conversion": ("(i32.trunc_f32_s (f32.const nan))", ""),
    "out of bounds memory": ("(i32.load offset=0xffffffff (i32.const -1))", ""),
    "memory access": ("(i32.load $wide (i64.const 0x100000000))", WIDE),
    "type mismatch": ("(call_indirect (result i32) (i32.const 0))", TABLE),
    "uninitialized element": ("(call_indirect (result i32) (i32.const 1))", TABLE),
    "out of bounds table": ("(call_indirect (result i32) (i32.const 2))", TABLE),
    "unaligned atomic": ("(i32.atomic.load $shared (i32.const 1))", SHARED),
}


@pytest.mark.parametrize("words", TRAPS)
def test_a_trap_reads_the_same(tasks, words):
    code, _, message = on_both_tiers(tasks, exiting_with(*TRAPS[words]))
    assert code == 134
    assert words in message


FORTY_TWO = {
    "threads": (
        """(drop (i32.atomic.rmw.add $shared (i32.const 8) (i32.const 39)))
           (i32.add (i32.add (i32.atomic.load $shared (i32.const 8)) (memory.grow $shared (i32.const 1)))
                    (memory.atomic.wait32 $shared (i32.const 0) (i32.const 0) (i64.const 1000)))""",
        SHARED,
    ),
    "memory64": (
        """(drop (memory.grow $wide (i64.const 0x10000)))
           (i32.store $wide (i64.const 0x100000000) (i32.const 42))
           (i32.add (i32.load $wide (i64.const 0x100000000)) (i32.load $wide (i64.const 0)))""",
        WIDE,
    ),
    "multi-memory": (
        "(memory.copy 0 $other (i32.const 0) (i32.const 0) (i32.const 1)) (i32.load (i32.const 0))",
        '(memory $other (data "*"))',
    ),
    "simd": ("(i32x4.extract_lane 2 (i64x2.mul (v128.const i64x2 1 6) (i64x2.splat (i64.const 7))))", ""),
    "wide arithmetic": ("(i32.wrap_i64 (i64.add (i64.mul_wide_u (i64.const 6) (i64.const 7))))", ""),
}


@pytest.mark.parametrize("proposal", FORTY_TWO)
def test_a_proposal_gives_the_same_result(tasks, proposal):
    assert on_both_tiers(tasks, exiting_with(*FORTY_TWO[proposal])) == (42, "", "")


ANSWER = "(type $answer (func (result i32))) (func $answer (type $answer) (i32.const 42)) (elem declare func $answer)"
BEYOND_WINCH = {
    "tail calls": ("(call $tail)", f"{ANSWER} (func $tail (result i32) (return_call $answer))"),
    "function references": ("(call_ref $answer (ref.func $answer))", ANSWER),
    "gc": ("(i31.get_u (ref.i31 (i32.const 42)))", ""),
    "exceptions": (
        "(block $caught (result i32) (try_table (catch $tag $caught) (throw $tag (i32.const 42))) (unreachable))",
        "(tag $tag (param i32))",
    ),
    "relaxed simd": ("(i32x4.extract_lane 0 (i32x4.relaxed_trunc_f32x4_s (f32x4.splat (f32.const 42))))", ""),
    "externref": ("(i32.add (i32.const 41) (ref.is_null (ref.null extern)))", ""),
    "growing tables": ("(table.grow (ref.null func) (i32.const 1))", "(table 42 funcref)"),
}


@pytest.mark.parametrize("proposal", BEYOND_WINCH)
def test_a_guest_that_winch_cannot_compile_waits_for_cranelift(tasks, proposal):
    assert run(tasks, large_text(exiting_with(*BEYOND_WINCH[proposal])), quick=False) == (42, "", "")


def test_a_disabled_proposal_is_refused_on_both_tiers(tasks):
    with pytest.raises(Exception, match="SIMD"):
        run(tasks, large_text(exiting_with(*FORTY_TWO["simd"])), quick=False, options={"disabled_proposals": ["simd"]})


def test_a_trap_of_a_debug_build_shows_its_line(tasks):
    wasm = crashing(as_component=True) + section(0, bytes(PAST_THE_THRESHOLD))
    _, _, message = run(tasks, wasm, "/app.wasm#crash", quick=True)
    assert re.search(r"at .*<stdin>:2:\d+", message), message


def descent(locals_count):
    """Endless recursion that leaves its depth in a file. Cranelift keeps none of its locals on the stack."""
    return f"""(module
      (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
      (memory (export "memory") 1) (data (i32.const 0) "\\08\\00\\00\\00\\01\\00\\00\\00.")
      (func $descend (param $depth i32) (local {"i64 " * locals_count})
        (if (i32.eqz (i32.rem_u (local.get $depth) (i32.const 1000)))
          (then (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))))
        (call $descend (i32.add (local.get $depth) (i32.const 1))))
      (func (export "_start") (call $descend (i32.const 1))))"""


@pytest.mark.parametrize("locals_count", [0, 16])
def test_calls_nest_at_least_as_deep(tasks, locals_count):
    wasm = large(wat(descent(locals_count)))
    quick, optimised = run(tasks, wasm, quick=True), run(tasks, wasm, quick=False, options=WAIT)
    for code, _, message in quick, optimised:
        assert code == 134
        assert "call stack exhausted" in message
    assert len(quick[1]) >= len(optimised[1]) > 100


@pytest.mark.parametrize("mebibytes", [24, 64])
def test_endless_recursion_is_a_trap_in_little_memory(tasks, mebibytes):
    code, _, message = run(tasks, large(wat(descent(0))), quick=True, spec=memory_limit(mebibytes))
    assert code == 134
    assert "call stack exhausted" in message


def test_commands_of_both_versions_of_wasi_run(tasks):
    done = run(tasks, large(rust("command")), "/app.wasm", "sleep", "1", "recurse", "200000", quick=True)
    assert done == (0, "sleeping\nslept\n200000\n", "")
    assert run(tasks, large(rust("command3")), "/app.wasm", "exit", quick=True) == (7, "exit", "")


def test_composed_components_run(ctr, containerd):
    exit_by_trapping = """(component
      (core module $m (func $replaced (export "exit") (param i32) unreachable))
      (core instance $i (instantiate $m))
      (func $exit (param "status" (result)) (canon lift (core func $i "exit")))
      (instance $out (export "exit" (func $exit)))
      (export "wasi:cli/exit@0.2.0" (instance $out)))"""
    before = quick_starts(containerd.log())
    image = wasm_image(assemble(exit_by_trapping, "exit"), Layer(large(rust("command"))))
    done = ctr.run(image, "", "print", "composed", "exit")
    assert (done.returncode, done.stdout) == (134, "out composed\nprinted\n"), done.stderr
    assert "!replaced" in done.stderr
    assert quick_starts(containerd.log()) == before + 1


def test_a_small_guest_with_sparse_memories_has_a_small_entry(tasks, host):
    memories = "".join(
        f'(memory $m{n} 256) (data (memory $m{n}) (i32.const 0) "a") (data (memory $m{n}) (i32.const 16000000) "*")'
        for n in range(4)
    )
    cache = host.new_dir()
    text = module_text(exiting_with("(i32.load $m3 (i32.const 16000000))", memories))
    assert run(tasks, text, quick=False, options={"cache_dir": str(cache)}) == (42, "", "")
    (entry,) = (cache / "entries").iterdir()
    assert entry.stat().st_size < MIB
