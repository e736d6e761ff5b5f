"""WasmEdge's plugins, from the host and from the container."""

import json
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

from support.deps import cached, need, shim_path
from support.guests import guest, wat
from support.images import rootfs_image, wasm_image

pytestmark = pytest.mark.engines("wasmedge")

SOURCES = Path(__file__).parent / "sources"
ZLIB = "libwasmedgePluginWasmEdgeZlib.so"
CHECKSUMS = f"{zlib.crc32(b'wherry'):08x} {zlib.adler32(b'wherry'):08x}\n"
REPORT = '(module (import "probe" "report" (func $report)) (func (export "_start") (call $report)))'
IN_PLUGINS = ["--env", "WASMEDGE_PLUGIN_PATH=/plugins"]


def plugin(*flags):
    source = SOURCES / "plugin.c"
    wasmedge = need("wasmedge") / "run"
    command = ["cc", "-shared", "-fPIC", f"-I{wasmedge}/include", source, f"-L{wasmedge}/lib", "-lwasmedge", *flags]
    inputs = [source.read_bytes(), str(command)]
    return cached("libexample.so", inputs, lambda output: subprocess.run([*command, "-o", output], check=True))


def other_library():
    def make(output):
        subprocess.run(["cc", "-shared", "-Wl,-soname,libabsent.so.1", "-xc", "/dev/null", "-o", output], check=True)

    return cached("libabsent.so", [], make)


def on_host(host, files):
    folder = host.new_dir("plugins")
    for name, source in files.items():
        shutil.copy(source, folder / name)
    return {"plugin_dirs": [str(folder)]}


def image_with(module, files, **config):
    return rootfs_image({"app.wasm": module, "marker-of-the-image": "", **files}, ["/app.wasm"], **config)


def output_of(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def error_of(done):
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


@pytest.mark.parametrize("wait", [False, True], ids=["interpreted", "compiled"])
def test_zlib_from_the_host_serves_an_image_without_files(ctr, host, wait):
    options = {"plugin_dirs": [str(need("wasmedge") / "plugins")], "wait_for_compile": wait}
    assert output_of(ctr.run(wasm_image(guest(SOURCES / "checksums.c")), options=options)) == CHECKSUMS


def test_zlib_from_the_container(ctr):
    libz = Path(subprocess.check_output(["cc", "-print-file-name=libz.so.1"], text=True).strip())
    files = {f"plugins/{ZLIB}": need("wasmedge") / "plugins" / ZLIB, "usr/lib/libz.so.1": libz}
    assert output_of(ctr.run(image_with(guest(SOURCES / "checksums.c"), files), flags=IN_PLUGINS)) == CHECKSUMS


def test_host_plugin_loads_before_the_root_changes_even_without_native_code(ctr, host):
    options = on_host(host, {"libexample.so": plugin()}) | {"allow_native": False}
    done = ctr.run(image_with(wat(REPORT), {}, User="1000:1000"), options=options)
    assert output_of(done) == "answer=42 uid=0 image=0\n"


def test_container_plugin_loads_only_once_confined(ctr):
    image = image_with(wat(REPORT), {"plugins/deep/libexample.so": plugin()}, User="1000:1000")
    done = ctr.run(image, flags=["--env", "WASMEDGE_PLUGIN_PATH=/absent::/plugins:"])
    assert output_of(done) == "answer=42 uid=1000 image=1\n"


def test_container_plugin_on_a_volume_beside_one_of_the_host(ctr, host):
    both = wat("""(module (import "probe" "report" (func $a)) (import "other" "report" (func $b))
                    (func (export "_start") (call $a) (call $b)))""")
    volume = on_host(host, {"b.so": plugin("-DANSWER=7", '-DNAME="second"', '-DIMPORT="other"')})["plugin_dirs"][0]
    flags = [*IN_PLUGINS, "--mount", f"type=bind,src={volume},dst=/plugins,options=rbind:ro"]
    done = ctr.run(wasm_image(both), flags=flags, options=on_host(host, {"a.so": plugin()}))
    assert output_of(done) == "answer=42 uid=0 image=0\nanswer=7 uid=0 image=0\n"


def test_threads_of_a_host_plugin_are_confined(ctr, host):
    forever = wat(REPORT.replace("(call $report)", "(call $report) (loop (br 0))"))
    options = on_host(host, {"libexample.so": plugin()})
    running = ctr.start(image_with(forever, {}, User="1000:1000"), flags=["--seccomp"], options=options)
    running.wait_for_output("answer=42")
    threads = list((host.proc(running.pid) / "task").iterdir())
    assert len(threads) >= 2
    for thread in threads:
        status = dict(line.split(":\t", 1) for line in (thread / "status").read_text().splitlines())
        assert (status["Uid"].split(), int(status["CapEff"], 16), status["Seccomp"]) == (["1000"] * 4, 0, "2")
        assert (thread / "root/marker-of-the-image").exists()
    running.kill()
    assert running.wait() == 143


def test_container_cannot_name_a_host_folder(ctr, host):
    folder = on_host(host, {"libexample.so": plugin()})["plugin_dirs"][0]
    error = error_of(ctr.run(wasm_image(wat(REPORT)), flags=["--env", f"WASMEDGE_PLUGIN_PATH={folder}"]))
    assert f"{folder} in the container: No such file or directory" in error


@pytest.mark.parametrize("how", ["option", "annotation"])
def test_container_plugins_are_refused_without_native_code(ctr, how):
    image = image_with(wat(REPORT), {"plugins/libexample.so": plugin()})
    flags = IN_PLUGINS + ["--annotation", "wherry/allow_native=false"] * (how == "annotation")
    assert "allow_native is false" in error_of(ctr.run(image, flags=flags, options={"allow_native": how != "option"}))


def test_each_host_plugin_is_indexed_once_and_loaded_only_when_imported(ctr, host):
    tally = "/run/plugin-loads"
    host.write(tally, "")
    unused = plugin(f'-DTALLY="{tally}"', '-DNAME="unused"', '-DIMPORT="other"')
    options = on_host(host, {"a.so": unused, "b.so": plugin(f'-DTALLY="{tally}"')})

    assert output_of(ctr.run(wasm_image(guest("probe.c")), options=options)) == "hello\n"
    assert host.path(tally).read_text() == ""
    for _ in range(2):
        assert "answer=42" in output_of(ctr.run(wasm_image(wat(REPORT)), options=options))
    assert host.path(tally).read_text().split() == ["unused", "example", "example", "example"]

    shutil.copy(plugin("-DANSWER=7"), f"{options['plugin_dirs'][0]}/a.so")
    assert "answer=7" in output_of(ctr.run(wasm_image(wat(REPORT)), options=options))


def test_missing_plugin_is_named_with_the_places_searched(ctr, host):
    options = on_host(host, {ZLIB: need("wasmedge") / "plugins" / ZLIB})
    options["plugin_dirs"].append("/absent")
    error = error_of(ctr.run(wasm_image(wat(REPORT)), options=options))
    assert 'Nothing provides these imports: "probe::report"' in error
    assert f'{options["plugin_dirs"][0]}/{ZLIB}: offers "wasmedge_zlib"' in error
    assert "/absent on the host: No such file or directory" in error
    assert "WASMEDGE_PLUGIN_PATH is not set" in error


def checked(ctr, image, options):
    archive = ctr.containerd.host.new_dir() / "image.tar"
    archive.write_bytes(image.archive())
    flags = ["--check", "--engine", "wasmedge", "--options", ctr.containerd.options_file(options)]
    return ctr.containerd.host.run("wherry", "inspect", *flags, archive, check=False)


@pytest.mark.parametrize("wait", [False, True], ids=["interpreted", "compiled"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (REPORT, None),
        (REPORT.replace('"report"', '"other"'), 'provides these imports: "probe::other"'),
        (REPORT.replace('"probe"', '"wasi_ephemeral_nn"'), "It needs the plugin wasi_nn."),
        (REPORT.replace("$report))", "$report (result i32)))", 1).replace("(call $report)", ""), "wrong type"),
    ],
    ids=["fits", "no-such-function", "no-such-plugin", "wrong-type"],
)
def test_inspect_and_create_agree_on_the_hosts_plugins(ctr, host, text, words, wait):
    options = on_host(host, {"a.so": plugin()}) | {"wait_for_compile": wait}
    image = wasm_image(wat(text))
    verdict, done = checked(ctr, image, options), ctr.run(image, options=options)
    assert verdict.returncode == done.returncode == bool(words), (verdict.stdout, done.stderr)
    if words:
        assert words in verdict.stdout and words in done.stderr and "failed to create shim task" in done.stderr


def test_inspect_never_loads_a_containers_plugin_and_says_so(ctr, host):
    tally = "/run/image-plugin-loads"
    host.write(tally, "")
    on_node = on_host(host, {"a.so": plugin(f'-DTALLY="{tally}"')})
    image = image_with(wat(REPORT), {}, Env=[f"WASMEDGE_PLUGIN_PATH={on_node['plugin_dirs'][0]}"])
    verdict = checked(ctr, image, {})
    assert (verdict.returncode, host.path(tally).read_text()) == (1, "")
    assert 'cannot tell: the container may bring a plugin for "probe"' in verdict.stdout
    assert checked(ctr, image, on_node).returncode == 0


@pytest.mark.parametrize("place", ["host", "container"])
def test_unusable_plugins_are_explained(ctr, host, place):
    files = {
        "a.so": plugin("-Wl,--no-as-needed", str(other_library())),
        "b.so": plugin("-DAPI_VERSION=1"),
        "c.so": SOURCES / "plugin.c",
        "d.so": other_library(),
    }
    if place == "host":
        done = ctr.run(wasm_image(wat(REPORT)), options=on_host(host, files))
    else:
        image = image_with(wat(REPORT), {f"plugins/{name}": file for name, file in files.items()})
        done = ctr.run(image, flags=IN_PLUGINS)
    error = error_of(done)
    assert "/a.so: libabsent.so.1: cannot open shared object file" in error
    assert "/b.so: built for plugin API version 1, but WasmEdge" in error
    assert "/c.so: invalid ELF header" in error
    assert "/d.so: not a plugin" in error


def test_shim_lists_the_host_plugins(engine, containerd, host):
    folder = on_host(host, {"a.so": plugin(), "b.so": plugin("-DAPI_VERSION=1"), "c.so": other_library()})[
        "plugin_dirs"
    ][0]
    cache = host.new_dir() / "cache"
    options = containerd.options_file({"cache_dir": str(cache), "plugin_dirs": [folder, "/absent"]})
    findings = json.loads(host.run(shim_path(engine), "-options", options, "diagnose").stdout)
    rows = [(each["level"], each["text"]) for each in findings if each["subject"] == "plugin"]
    assert rows[0] == ("ok", f"{folder}/a.so provides probe")
    assert rows[1][0] == "fault" and rows[1][1].startswith(f"{folder}/b.so: ")
    assert rows[2:] == [("fault", "/absent: No such file or directory")]
    assert any(each["subject"] == "engine" and "GC" in each["text"] for each in findings)
    assert len(list((cache / "plugins").iterdir())) == 2


@pytest.mark.parametrize(
    ("preload", "cause"),
    [
        ("model.pt", "expected NAME:BACKEND:DEVICE:PATH"),
        ("m:Torch:CPU:/app.wasm", 'the backend "torch" is none of'),
        ("m:PyTorch:abacus:/app.wasm", 'the device "abacus" is none of auto, cpu, gpu, tpu'),
        ("m:PyTorch:CPU:/app.wasm, n:GGML:AUTO:/bin/sh", "read /bin/sh in the container: No such file or directory"),
        ("m:PyTorch:CPU:/", "not a regular file"),
        ("m:PyTorch:CPU:/app.wasm,m:PyTorch:CPU:/app.wasm", "an earlier entry has the same name"),
    ],
)
def test_bad_preload_is_named(ctr, host, preload, cause):
    options = on_host(host, {"libexample.so": plugin('-DNAME="wasi_nn"')})
    image = image_with(wat(REPORT), {}, Env=[f"WASMEDGE_WASINN_PRELOAD={preload}"])
    error = error_of(ctr.run(image, options=options))
    entry = preload.split(",")[-1].strip()
    assert f'WASMEDGE_WASINN_PRELOAD entry "{entry}"' in error
    assert cause in error


def test_wasi_logging_needs_no_plugin(ctr):
    module = wat("""(module (import "wasi:logging/logging" "log" (func $log (param i32 i32 i32 i32 i32)))
      (memory (export "memory") 1) (data (i32.const 0) "/filehello")
      (func (export "_start")
        (call $log (i32.const 2) (i32.const 0) (i32.const 0) (i32.const 5) (i32.const 5))
        (call $log (i32.const 4) (i32.const 0) (i32.const 5) (i32.const 5) (i32.const 5))))""")
    done = ctr.run(wasm_image(module))
    assert (done.returncode, done.stdout, done.stderr) == (0, "[info] hello\n", "[error] /file: hello\n")
