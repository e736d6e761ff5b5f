"""A guest that cannot link fails at Create, and `inspect --check` and `cache warm` say the same in the same words."""

import json
import os

import pytest

from support import components, kernel, kit, languages
from support.components import assemble, rust
from support.ctr import new_id
from support.deps import BIN, shim_path
from support.guests import guest, laborious, unique, wat
from support.protocols import RpcError

START = '(func (export "_start"))'
WASI = '(import "wasi_snapshot_preview1"'
RUN = """(core module $m (func (export "run") (result i32) i32.const 0))
  (core instance $i (instantiate $m))
  (func $run (result (result)) (canon lift (core func $i "run")))
  (instance $out (export "run" (func $run)))
  (export "wasi:cli/run@0.2.0" (instance $out))"""


def module(*imports, body=START):
    return f"(module {' '.join(imports)} {body})"


def calling(*names):
    """A module that imports each MODULE::NAME as a function."""
    return module(*('(import "{}" "{}" (func))'.format(*name.split("::")) for name in names))


def component(*imports, body=RUN):
    return f"(component {' '.join(imports)} {body})"


def interface(name, items='(export "call" (func))'):
    return f'(import "{name}" (instance {items}))'


# Each guest, with the words of its refusal. One that starts has none.
MODULES = {
    "plain": (module(), []),
    "wasi": (module(f'{WASI} "proc_exit" (func (param i32)))'), []),
    "wasi-twice": (module(*[f'{WASI} "sched_yield" (func (result i32)))'] * 2), []),
    "unstable": (module('(import "wasi_unstable" "fd_close" (func (param i32) (result i32)))'), []),
    "several": (calling("one::a", "one::b", "two::c"), ['"one::a", "one::b", "two::c"']),
    "not-in-wasi": (
        calling("wasi_snapshot_preview1::fork"),
        ['provides these imports: "wasi_snapshot_preview1::fork"'],
    ),
    "wrong-types": (
        module(
            f'{WASI} "fd_close" (func (param i64) (result i32)))',
            f'{WASI} "proc_exit" (func (param i32) (result i32)))',
            f'{WASI} "fd_sync" (global i32))',
            '(import "else" "where" (table 1 funcref))',
        ),
        ["(i64) -> i32, but provided as (i32) -> i32", "::proc_exit", "as a global", '"else::where" (a table)'],
    ),
    "threads": (
        module('(import "env" "memory" (memory 1 1 shared))', '(import "wasi" "thread-spawn" (func (param i32)))'),
        ["wasi-threads", '"env::memory" (a memory), "wasi::thread-spawn"'],
    ),
    "spin": (calling("fermyon:spin/key-value::open"), ["built for Spin"]),
    "go-js": (calling("gojs::runtime.wasmExit"), ["JavaScript host", "GOOS=wasip1"]),
    "bindgen": (calling("wbg::__wbindgen_throw"), ["JavaScript host", "wasm-bindgen"]),
    "emscripten": (calling("env::emscripten_memcpy_js"), ["JavaScript host", "Emscripten"]),
    "no-start": (module(body='(func (export "other"))'), ['exports no function "_start"', "app.wasm#func"]),
    "start-is-memory": (module(body='(memory (export "_start") 1)'), ['exports no function "_start"']),
    "start-takes": (module(body='(func (export "_start") (param i32))'), ["takes parameters"]),
    "initialize-takes": (module(body=START + '(func (export "_initialize") (param i32))'), ["takes parameters"]),
}

RANDOM = "wasi:random/random@0.2.0"
COMPONENTS = {
    "plain": (component(), []),
    "wasi": (component(interface(RANDOM, '(export "get-random-u64" (func (result u64)))')), []),
    "only-types": (
        component(interface("some:app/types", '(type $r (record (field "a" u8))) (export "r" (type (eq $r)))')),
        [],
    ),
    "several": (
        component(interface("some:app/one"), interface("some:app/two@1.0.0"), '(import "three" (func))'),
        ['"some:app/one", "some:app/two@1.0.0", "three"'],
    ),
    "resource": (component(interface("some:app/things", '(export "thing" (type (sub resource)))')), ["app/things"]),
    "spin": (component(interface("fermyon:spin/key-value@2.0.0"), interface("spin:redis/redis")), ["Spin", "redis"]),
    "old-wasi": (
        component(interface("wasi:io/poll@0.2.0-rc-2023-10-18"), interface("wasi:cli/exit@0.9.0")),
        ['"wasi:io/poll@0.2.0-rc-2023-10-18", "wasi:cli/exit@0.9.0"'],
    ),
    "not-in-interface": (component(interface(RANDOM)), [f'Nothing provides these imports: "{RANDOM}::call"']),
    "not-in-package": (component(interface("wasi:cli/dance@0.2.0")), ["Nothing provides", "wasi:cli/dance@0.2.0"]),
    "wrong-type": (
        component(interface(RANDOM, '(export "get-random-u64" (func (result u8)))')),
        [f'wrong type: "{RANDOM}::get-random-u64"'],
    ),
    "library": (component(body=""), ["exports neither wasi:cli/run nor a wasi:http handler"]),
}


def refusal_at_create(tasks, path, command="", **options):
    try:
        tasks.create(f"/{path.name}{command}", files={path.name: path}, options=options)
    except RpcError as error:
        return str(error)
    return None


def agree(tasks, path, words, command="", **options):
    """Holds Create and `inspect --check` to one verdict."""
    flags = ["--engine", tasks.engine, "--command", command, "--options", tasks.containerd.options_file(options)]
    checked = tasks.containerd.host.run("wherry", "inspect", "--check", "--json", *flags, path, check=False)
    verdict = json.loads(checked.stdout)["engines"][tasks.engine]
    refusal = refusal_at_create(tasks, path, command, **options)
    assert (checked.returncode, verdict["runs"], refusal is None) == (bool(words), not words, not words), (
        verdict,
        refusal,
    )
    for said in (verdict["reason"], refusal) if words else ():
        assert [word for word in words if word not in said] == [], said


def saved(tmp_path, text, form):
    if form == "binary":
        return assemble(text) if text.startswith("(component") else wat(text)
    (tmp_path / "app.wat").write_text(text)
    return tmp_path / "app.wat"


@pytest.mark.parametrize("form", ["binary", "text"])
@pytest.mark.parametrize("name", MODULES)
def test_a_module(tasks, tmp_path, name, form):
    text, words = MODULES[name]
    agree(tasks, saved(tmp_path, text, form), words)


@pytest.mark.engines("wasmtime")
@pytest.mark.parametrize("form", ["binary", "text"])
@pytest.mark.parametrize("name", COMPONENTS)
def test_a_component(tasks, tmp_path, name, form):
    text, words = COMPONENTS[name]
    agree(tasks, saved(tmp_path, text, form), words)


def test_invalid_code(tasks, tmp_path):
    good = wat(module(body='(func (export "_start") (drop (i32.const 1)))')).read_bytes()
    (tmp_path / "invalid.wasm").write_bytes(good.replace(b"\x41\x01\x1a", b"\x41\x01\x6a"))
    agree(tasks, tmp_path / "invalid.wasm", ["invalid.wasm"])


def test_the_command_and_the_options_count_even_once_it_is_compiled(tasks):
    simd = wat(module(body='(func (export "work") (drop (v128.const i64x2 0 0)))'))
    if tasks.engine != "wamr":
        agree(tasks, simd, [], "#work", wait_for_compile=True)
        agree(tasks, simd, ['no function "rest"'], "#rest", wait_for_compile=True)
        agree(tasks, simd, ["app.wasm"], "#work", disabled_proposals=["simd"])
    agree(tasks, guest("probe.c"), ["netwrok"], netwrok=False)


PROGRAMS = {
    **{name: lambda name=name: guest(f"{name}.c") for name in ("probe", "files", "sockets", "demo", "read_only")},
    **{name: lambda name=name: rust(name) for name in ("hello", "command", "command3", "handler", "handler3")},
}
LARGE_PROGRAMS = {
    "go": lambda: languages.go_guest("pod"),
    "rust": lambda: languages.rust_guest("pod"),
    "cpython": languages.cpython,
    **{name: lambda name=name: components.service(name) for name in ("flask", "hono")},
}


@pytest.mark.parametrize("name", [*PROGRAMS, *(pytest.param(name, marks=pytest.mark.slow) for name in LARGE_PROGRAMS)])
def test_a_real_program(tasks, name):
    path = (PROGRAMS | LARGE_PROGRAMS)[name]()
    is_component = path.read_bytes()[6] == 1
    runs = kit.description(shim_path(tasks.engine))["runsComponents"] or not is_component
    agree(tasks, path, [] if runs else ["is a component"])
    kernel.end_compiles(tasks.containerd.host)


def compiles_of(host, cache):
    listed = json.loads(host.run("wherry", "cache", "list", "--json").stdout)
    return [*cache.rglob("entries/*"), *(entry for entry in listed if entry["folder"] == str(cache))]


@pytest.mark.parametrize(
    "text", [MODULES["several"][0], MODULES["no-start"][0], COMPONENTS["spin"][0], COMPONENTS["library"][0]]
)
def test_no_compile_is_even_begun(tasks, host, tmp_path, text):
    cache = host.new_dir("cache")
    path = tmp_path / "app.wasm"
    path.write_bytes(unique(saved(tmp_path, text, "binary"), new_id()))
    assert refusal_at_create(tasks, path, cache_dir=str(cache), wait_for_compile=True)
    assert compiles_of(host, cache) == []


@pytest.mark.engines("wasmtime", "wasmedge")
def test_warm_refuses_what_no_pod_could_link(host, engine):
    def warm(path):
        return host.run("wherry", "cache", "warm", "--config", os.devnull, "--engine", engine, path, check=False)

    for text, words in [
        MODULES["threads"],
        MODULES["wrong-types"],
        *[COMPONENTS["wrong-type"]] * (engine == "wasmtime"),
    ]:
        done = warm(saved(None, text, "binary"))
        assert done.returncode == 1 and all(word in done.stderr for word in words), done.stderr
    # A pod may name its export.
    assert warm(wat(MODULES["no-start"][0])).returncode == 0


def test_a_long_list_is_whole(tasks):
    names = [f"host::function_{number}" for number in range(500)]
    agree(tasks, wat(calling(*names)), [f'"{name}"' for name in names])


@pytest.mark.engines("wasmtime")
@pytest.mark.parametrize("who", ["nobody", "root-without-capabilities"])
def test_any_user_gets_the_verdict(host, engine, who):
    # The build may lie in a folder that only root can enter.
    host.run("mkdir", "-p", "/run/anyone")
    host.run("mount", "--bind", BIN.parent, "/run/anyone")
    try:
        drop = ["--reuid=65534", "--regid=65534", "--clear-groups"] if who == "nobody" else ["--bounding-set=-all"]
        command = ["setpriv", *drop, "/run/anyone/bin/wherry", "inspect", "--check", "--engine", engine, "-"]
        guests = laborious(1), MODULES["several"][0].encode()
        good, bad = (host.run(*command, input=each, text=False, check=False) for each in guests)
    finally:
        host.run("umount", "/run/anyone")
    assert (good.returncode, bad.returncode) == (0, 1), (good.stdout, good.stderr)
    assert b"cannot run it" in bad.stdout and b'"two::c"' in bad.stdout
