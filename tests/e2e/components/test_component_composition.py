"""An image of several components runs as one."""

import pytest

from support.components import assemble, rust
from support.images import wasm_image

pytestmark = pytest.mark.engines("wasmtime")


def adder(name, imports=(), export=None, adds=0, kind="u32"):
    """Sums `adds` and the `value` of each import. It exports that sum, or else `check`, which fails unless it is 42."""
    numbered = list(enumerate(imports))
    text = "(component"
    for n, each in numbered:
        text += f'(import "{each}" (instance $i{n} (export "value" (func (result u32)))))'
        text += f'(core func $f{n} (canon lower (func $i{n} "value")))'
    text += "(core module $m" + "".join(f'(import "" "{n}" (func (result i32)))' for n, _ in numbered)
    total = f"i32.const {adds}" + "".join(f" call {n} i32.add" for n, _ in numbered)
    text += (
        f'(func (export "sum") (result i32) {total}) (func (export "check") (result i32) {total} i32.const 42 i32.ne))'
    )
    lowered = "".join(f'(export "{n}" (func $f{n}))' for n, _ in numbered)
    text += f'(core instance $c (instantiate $m (with "" (instance {lowered}))))'
    if export:
        text += f'(func $sum (result {kind}) (canon lift (core func $c "sum")))'
        text += f'(instance $out (export "value" (func $sum))) (export "{export}" (instance $out))'
    else:
        text += '(func (export "check") (result (result)) (canon lift (core func $c "check")))'
    return assemble(text + ")", name)


def check(ctr, *layers):
    return ctr.run(wasm_image(*layers, entrypoint=["app.wasm#check"]))


@pytest.mark.parametrize(("base", "code"), [(20, 0), (21, 1)])
def test_layers_satisfy_each_others_imports_in_any_order(ctr, base, code):
    done = check(
        ctr,
        adder("base", export="test:math/base", adds=base),
        adder("app", ["test:math/middle@1.0.0", "test:math/base"]),
        adder("unused", export="test:math/unused"),
        adder("middle", ["test:math/base"], export="test:math/middle@1.2.0", adds=2),
    )
    assert done.returncode == code, done.stderr
    assert "import" not in done.stderr


def test_a_layer_may_replace_part_of_wasi(ctr):
    exit_by_trapping = """(component
      (core module $m (func $replaced (export "exit") (param i32) unreachable))
      (core instance $i (instantiate $m))
      (func $exit (param "status" (result)) (canon lift (core func $i "exit")))
      (instance $out (export "exit" (func $exit)))
      (export "wasi:cli/exit@0.2.0" (instance $out)))"""
    done = ctr.run(wasm_image(assemble(exit_by_trapping, "exit"), rust("command")), "", "print", "composed", "exit")
    assert (done.returncode, done.stdout) == (134, "out composed\nprinted\n"), done.stderr
    assert "!replaced" in done.stderr


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ([{"name": "other", "export": "test:math/other"}], ["Nothing provides"]),
        ([{"name": "one"}, {"name": "two", "adds": 1}], ["ambiguous", "one.wasm", "two.wasm"]),
        ([{"name": "signed", "kind": "s32"}], ["does not fit", "signed.wasm"]),
        (
            [
                {"name": "one", "imports": ["test:math/other"]},
                {"name": "two", "imports": ["test:math/wanted"], "export": "test:math/other"},
            ],
            ["cycle"],
        ),
    ],
    ids=["unsatisfied", "ambiguous", "mismatched", "cyclic"],
)
def test_a_bad_import_is_named(ctr, others, words):
    layers = [adder(**{"export": "test:math/wanted", **other}) for other in others]
    done = check(ctr, adder("app", ["test:math/wanted"]), *layers)
    assert done.returncode == 1
    assert [word for word in ["test:math/wanted", *words] if word not in done.stderr] == [], done.stderr
