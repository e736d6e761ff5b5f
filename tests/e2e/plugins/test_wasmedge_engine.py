"""What is particular to WasmEdge: interpreting first, native code in images, and its limits."""

import shutil
import subprocess
import uuid

import pytest

from support.ctr import Ctr
from support.deps import BUILD, cached, need
from support.guests import guest, unique, wat
from support.images import Layer, rootfs_image, wasm_image
from support.languages import cpython
from support.wait import PATIENCE

pytestmark = pytest.mark.engines("wasmedge")

COMPILED = {"wait_for_compile": True}
both_modes = pytest.mark.parametrize("options", [{}, COMPILED], ids=["interpreted", "compiled"])


def fresh_image(module):
    return wasm_image(Layer(unique(module, uuid.uuid4().hex)))


def exiting(code):
    return wat(f"""(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
                     (func (export "_start") (call $exit (i32.const {code}))))""")


def compiled_by_wasmedge(module, name):
    command = [need("wasmedge") / "compile/bin/wasmedge", "compile", module]
    return cached(name, [module.read_bytes()], lambda output: subprocess.run([*command, output], check=True))


def mappings_while_running(ctr, image, **keywords):
    running = ctr.start(image, "app.wasm", "idle", **keywords)
    running.wait_for_output("ready")
    maps = (ctr.containerd.host.proc(running.pid) / "maps").read_text()
    running.kill()
    assert running.wait() == 143
    return maps


def maps_cached_code(host, maps):
    entries = {str(entry.stat().st_ino) for entry in host.path("/var/cache/wherry/entries").glob("wasmedge-*")}
    return any(row[1] == "r-xp" and row[4] in entries for row in map(str.split, maps.splitlines()))


def test_first_start_interprets_and_later_ones_map_native_code_without_llvm(ctr, containerd):
    image = fresh_image(guest("probe.c"))
    seen = len(containerd.log())
    assert not maps_cached_code(containerd.host, mappings_while_running(ctr, image))
    assert "interpret" in containerd.log()[seen:]

    maps = mappings_while_running(ctr, image, options=COMPILED)
    assert maps_cached_code(containerd.host, maps)
    assert "libwasmedge" in maps
    system_has_wasmedge = "WASMEDGE_LIBRARY-NOTFOUND" not in (BUILD / "CMakeCache.txt").read_text()
    assert "LLVM" not in maps or system_has_wasmedge


def test_shim_links_no_wasmedge(engine):
    linked = subprocess.check_output(["ldd", BUILD / "bin/containerd-shim-wasmedge-v1"], text=True)
    assert "libc.so" in linked
    assert "wasmedge" not in linked


def test_upgrading_wasmedge_compiles_afresh(engine, new_containerd):
    containerd = new_containerd()
    prefix = containerd.host.dir / "prefix"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix, "--component", "runtime"], check=True)
    containerd.host.add_to_path(prefix / "bin")
    containerd.start()

    def entries_after_a_run():
        assert Ctr(containerd, engine).run(wasm_image(exiting(5)), options=COMPILED).returncode == 5
        return len(list(containerd.host.path("/var/cache/wherry/entries").iterdir()))

    assert [entries_after_a_run(), entries_after_a_run()] == [1, 1]
    library = prefix / "libexec/wherry/wasmedge-compile/libwasmedge.so.0"
    shutil.copy(library, prefix / "upgrade").replace(library)
    assert entries_after_a_run() == 2


@both_modes
def test_native_code_in_a_custom_section_is_ignored(ctr, options):
    other = exiting(66)
    section = compiled_by_wasmedge(other, "universal.wasm").read_bytes()[other.stat().st_size :]
    module = ctr.containerd.host.new_dir() / "mixed.wasm"
    module.write_bytes(exiting(5).read_bytes() + section)
    assert subprocess.run([need("wasmedge") / "compile/bin/wasmedge", module]).returncode == 66
    assert ctr.run(fresh_image(module), options=options).returncode == 5


@both_modes
def test_shared_object_as_a_layer_is_refused(ctr, options):
    done = ctr.run(wasm_image(compiled_by_wasmedge(exiting(66), "app.so")), options=options)
    assert done.returncode == 1
    assert "native" in done.stderr


@both_modes
def test_endless_recursion_is_a_trap(ctr, options):
    module = wat(
        """(module (memory 1) (func $f (export "_start") (call $f) (i32.store (i32.const 0) (i32.const 1))))"""
    )
    done = ctr.run(fresh_image(module), flags=["--memory-limit", str(256 << 20)], options=options)
    assert (done.returncode, done.stdout) == (134, "")
    assert "call stack exhausted" in done.stderr


@both_modes
def test_gc_is_off_where_wasmedge_lacks_its_fixes(ctr, host, options):
    # An array of three million bytes, whose length is checked. The assembler predates GC.
    types = b"\x01\x07\x02\x5e\x78\x01\x60\x00\x00"
    body = b"\x00\x41\xc0\x8d\xb7\x01\xfb\x07\x00\xfb\x0f\x41\xc0\x8d\xb7\x01\x47\x04\x40\x00\x0b\x0b"
    code = bytes([10, len(body) + 2, 1, len(body)]) + body
    module = host.new_dir() / "gc.wasm"
    module.write_bytes(b"\0asm\1\0\0\0" + types + b"\x03\x02\x01\x01\x07\x0a\x01\x06_start\x00\x00" + code)
    done = ctr.run(fresh_image(module), options=options)
    assert done.returncode == 1
    assert "Garbage Collection" in done.stderr


def test_a_module_too_large_to_interpret_within_the_limit_is_compiled_first(ctr, containerd):
    module = containerd.host.new_dir() / "large.wasm"
    module.write_bytes(wat(f"""(module (func (export "_start") {"nop " * 1_500_000}))""").read_bytes())
    done = ctr.run(fresh_image(module), flags=["--memory-limit", str(48 << 20)])
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_cpython_runs_at_128_mib(ctr):
    image = rootfs_image({"python.wasm": cpython()})
    flags = ["--memory-limit", str(128 << 20)]
    done = ctr.run(image, "/python.wasm", "-c", "print(6 * 7)", flags=flags, timeout=20 * PATIENCE)
    assert (done.returncode, done.stdout) == (0, "42\n"), done.stderr
