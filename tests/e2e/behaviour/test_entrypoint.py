"""From an image and its arguments to a running guest."""

import pytest

from support.guests import exits_with, guest, module_text, wat
from support.images import RUNWASI_LAYER, WASM_LAYER, Layer, Link, rootfs_image, wasm_image
from support.marks import one_engine
from support.protocols import RpcError
from support.specs import bind
from support.tasks import PROBE


@pytest.mark.both_containerds
def test_a_module_in_the_root_file_system_runs(ctr):
    done = ctr.run(rootfs_image({"app/probe.wasm": guest("probe.c")}, ["/app/probe.wasm"]))
    assert (done.returncode, done.stdout, done.stderr) == (0, "hello\n", "")


@pytest.mark.both_containerds
@pytest.mark.parametrize("media_type", [WASM_LAYER, RUNWASI_LAYER], ids=["wasm", "runwasi"])
def test_a_wasm_layer_runs(ctr, media_type):
    done = ctr.run(wasm_image(Layer(guest("probe.c").read_bytes(), media_type)))
    assert (done.returncode, done.stdout, done.stderr) == (0, "hello\n", "")


@one_engine
@pytest.mark.parametrize("count", [8, pytest.param(120, marks=pytest.mark.slow)])
def test_a_root_of_many_layers_is_stacked_in_order(ctr, count):
    layers = [{"probe.wasm": guest("probe.c")}, *({"top": str(number)} for number in range(count))]
    assert ctr.run(rootfs_image(layers), PROBE, "cat", "/top").stdout == str(count - 1)


@one_engine
def test_layers_of_unknown_types_are_passed_over(ctr):
    image = wasm_image(Layer(b"notes", "application/vnd.example.notes"), guest("probe.c"))
    assert ctr.run(image).stdout == "hello\n"


@one_engine
def test_a_layer_needs_no_arguments(ctr):
    assert ctr.run(wasm_image(guest("probe.c"), entrypoint=[])).stdout == "hello\n"


@pytest.mark.parametrize("arg0", ["#health", "app.wasm#health"])
def test_arg0_names_an_export_of_a_layer(ctr, arg0):
    done = ctr.run(wasm_image(guest("probe.c")), arg0)
    assert (done.returncode, done.stdout) == (0, "healthy\n")


def test_arg0_names_an_export_of_a_file(tasks):
    assert tasks.run(f"{PROBE}#health").stdout == "healthy\n"


def test_arguments_arrive_unchanged(tasks):
    args = [PROBE, "args", "", "two words", "é☃", "--flag", "$HOME", "a\\b'\""]
    assert tasks.run(*args).stdout == "".join(f"{arg}\n" for arg in args)


@pytest.mark.parametrize(
    ("cwd", "env", "added"),
    [
        ("/", ["A=1", "EMPTY=", "B=x=y é", "LD_PRELOAD=/nothing.so"], []),
        ("/", [], []),
        ("/bin", ["A=1"], ["PWD=/bin"]),
        ("/bin", ["PWD=/mine"], []),
    ],
    ids=["exact", "empty", "adds-pwd", "keeps-pwd"],
)
def test_the_environment_is_the_specs(tasks, cwd, env, added):
    done = tasks.run(PROBE, "env", spec={"process": {"cwd": cwd, "env": env}})
    assert done.stdout.splitlines() == env + added


@one_engine
@pytest.mark.parametrize(
    ("arg0", "code"), [("both", 11), ("second", 12), ("local", 14), ("./both", 13), ("../two/both", 15), ("link", 12)]
)
def test_a_file_is_sought_in_path_and_then_in_the_working_directory(tasks, arg0, code):
    codes = {"one/both": 11, "two/both": 15, "two/second": 12, "work/both": 13, "work/local": 14}
    files = {name: exits_with(value) for name, value in codes.items()}
    files |= {"one/link": Link("/two/second"), "one/second/is-a-folder": ""}
    spec = {"process": {"cwd": "/work", "env": ["PATH=/missing:/one:/two"]}}
    assert tasks.run(arg0, spec=spec, files=files).returncode == code


@one_engine
def test_a_module_on_a_volume_hides_the_images(tasks, host):
    volume = host.new_dir()
    (volume / "app.wasm").write_bytes(exits_with(21))
    files = {"data/app.wasm": exits_with(22)}
    assert tasks.run("/data/app.wasm", files=files, spec={"mounts": [bind(volume, "/data", "ro")]}).returncode == 21
    single = [bind(volume / "app.wasm", "/new/app", "ro")]
    assert tasks.run("/new/app", spec={"mounts": single}).returncode == 21


@pytest.mark.parametrize("prefix", ["", ";; a comment\r\n", "\ufeff"], ids=["plain", "comment", "byte-order-mark"])
def test_wat_text_runs(tasks, prefix):
    text = module_text('(func (export "_start") (call $exit (i32.const 7)))')
    assert tasks.run("/app.wat", files={"app.wat": prefix + text}).returncode == 7


def test_a_reactor_is_initialised_before_its_export_is_called(tasks):
    reactor = module_text("""(global $calls (mut i32) (i32.const 40))
      (func (export "_initialize") (global.set $calls (i32.add (global.get $calls) (i32.const 1))))
      (func (export "work") (call $exit (global.get $calls)))""")
    assert tasks.run("/app.wasm#work", files={"app.wasm": wat(reactor)}).returncode == 41


@one_engine
def test_a_file_needs_an_argument(tasks):
    with pytest.raises(RpcError, match="arg|command"):
        tasks.create()


PROPOSALS = {
    "simd": "(func $f (result i32) (i32x4.extract_lane 1 (i32x4.abs (v128.const i32x4 0 -42 0 0))))",
    "tail-call": "(func $g (result i32) (i32.const 42)) (func $f (result i32) (return_call $g))",
    "multi-memory": "(memory $m 42) (func $f (result i32) (memory.size $m))",
    "memory64": "(memory $m i64 42) (func $f (result i32) (i32.wrap_i64 (memory.size $m)))",
    "gc": "(type $s (struct (field i32))) (func $f (result i32) (struct.get $s 0 (struct.new $s (i32.const 42))))",
    "exceptions": """(tag $t (param i32)) (func $f (result i32)
      (block $caught (result i32) (try_table (catch $t $caught) (throw $t (i32.const 42))) (i32.const 0)))""",
}


@pytest.mark.engines("wasmtime")
@pytest.mark.parametrize("proposal", PROPOSALS)
def test_a_standard_proposal_is_on_until_an_option_turns_it_off(tasks, proposal):
    files = {"app.wat": module_text(f'{PROPOSALS[proposal]} (func (export "_start") (call $exit (call $f)))')}
    assert tasks.run("/app.wat", files=files).returncode == 42
    with pytest.raises(RpcError, match="app.wat"):
        tasks.create("/app.wat", files=files, options={"disabled_proposals": [proposal]})
