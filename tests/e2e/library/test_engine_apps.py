"""Apps of several parts, which a manifest lists. tests/engine/main.cpp explains the engine."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import kernel
from support.ctr import new_id
from support.guests import padded, wat
from support.images import Layer, Link, rootfs_image, wasm_image
from support.protocols import RpcError
from support.scripted import COMPILED, user_namespace
from support.tasks import NATIVE
from support.wait import wait_for

pytestmark = pytest.mark.engines("scripted")

MANIFEST = Layer(b"parts", "test/manifest", "the manifest")
NOBODY = {"process": {"user": {"uid": 1234, "gid": 1234}, "capabilities": None}}


def module(word="nothing", size=0):
    return padded(wat("(module)"), new_id().encode() + bytes(size) + f"compile:{word}".encode())


def compiles(containerd):
    return containerd.log().count('msg="compiled ')


def release_when_held(host, count):
    def held():
        pids = [pid for pid in kernel.compilers(host) if kernel.status(host.proc(pid))["Name"] == "held"]
        return pids if len(pids) == count else None

    for pid in wait_for(held, f"{count} compilers at once"):
        host.kill(pid, signal.SIGUSR1)


def test_a_manifest_layer_is_the_entry_whatever_the_command_names(ctr):
    image = wasm_image(Layer(module(), title="a.wasm"), MANIFEST, Layer(module(), title="b.wasm"))
    for command in "/", "a.wasm":
        assert ctr.run(image, command, "run:entry", "run:code").stdout == "the manifest(parts)\n\n"


def test_two_manifest_layers_are_refused(ctr):
    image = wasm_image(MANIFEST, Layer(b"other", "test/manifest"))
    assert "has 2 layers of the type test/manifest" in ctr.run(image, "/").stderr


def test_every_wasm_layer_of_an_app_must_be_wasm(ctr):
    image = wasm_image(MANIFEST, Layer(module(), title="a+"), Layer(b"prose", title="b+"))
    assert '"b+" is not a WebAssembly module' in ctr.run(image, "/").stderr


def test_layers_take_none_of_the_containers_descriptors(ctr):
    def free(count):
        layers = [Layer(str(number).encode(), "test/data") for number in range(count)]
        flags = "--rlimit-nofile", "100:100"
        return int(ctr.run(wasm_image(MANIFEST, *layers), "/", "run:free-descriptors", flags=flags).stdout)

    assert 80 < free(1) <= free(511) < 100


def test_artifacts_are_compiled_at_the_same_time(ctr, host):
    layers = [Layer(module("hold"), title=f"{name}+") for name in "abc"]
    running = ctr.start(wasm_image(MANIFEST, *layers), "/", "run:code", options=COMPILED | {"compile_jobs": 3})
    release_when_held(host, 3)
    assert running.wait() == 0 and running.stdout.count("application/wasm") == 3


def test_so_is_their_quick_code_and_the_optimised_code_comes_by_their_names(tasks, host):
    tasks.env["SCRIPTED_TIERS"] = "1"
    files = {"a+": module("hold/nothing", 600_000), "b+": module("hold/nothing", 600_000), "c+": module()}
    commands = "run:code", "run:later-code", "run:later-code", "run:later-code"
    task = tasks.bundle("/", *commands, files={"manifest": "/a+\n/b+\n/c+", **files}, options={"compile_jobs": 2})
    with ThreadPoolExecutor() as pool:
        creation = pool.submit(task.create)
        release_when_held(host, 2)
        creation.result()
    task.start()
    first, *later, end = task.finish().stdout.splitlines()
    large, small = (f"application/wasm:{len(files[name])}" for name in ("a+", "c+"))
    assert first == f"/a(quick:{large}) /b(quick:{large}) /c({small})"
    assert (sorted(later), end) == ([f"/a({large})", f"/b({large})"], "none")


def test_each_file_of_a_manifest_is_cached_by_its_own_bytes(ctr, host):
    volume = host.new_dir()
    flags = "--mount", f"type=bind,src={volume},dst=/data,options=rbind:ro"
    fixed, manifest = module(), "/a+\n/data/b+"
    image = rootfs_image({"manifest": manifest, "a+": fixed})

    def run(changeable):
        (volume / "b+").write_bytes(changeable)
        before = compiles(ctr.containerd)
        done = ctr.run(image, "/", "run:entry", "run:code", flags=flags, options=COMPILED)
        code = f"/a(application/wasm:{len(fixed)}) /data/b(application/wasm:{len(changeable)})"
        assert done.stdout == f"/manifest({manifest})\n{code}\n", done.stderr
        return compiles(ctr.containerd) - before

    first, second = module(), module(size=5)
    assert [run(first), run(first), run(second), run(fixed)] == [2, 0, 1, 0]


def test_a_native_command_runs_beside_a_manifest(tasks):
    assert tasks.run(NATIVE, "exit", "7", files={"manifest": "/missing"}).returncode == 7


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"manifest": "/missing"}, '"/manifest" names "/missing", which is no file in the container'),
        ({"manifest": NATIVE}, '"/probe" is not a WebAssembly module'),
        ({"manifest": Link(NATIVE)}, "is a program, not a manifest"),
        ({"manifest": "\n".join(f"/{number}" for number in range(512))}, "over the limit of 511"),
        ({}, "working directory, and no /manifest"),
    ],
    ids=["missing", "native", "program", "too-many", "none"],
)
def test_a_faulty_app_is_refused(tasks, files, words):
    with pytest.raises(RpcError, match=words):
        tasks.create("/", files=files)


@pytest.mark.parametrize("closed", ["manifest", "a+"])
def test_an_apps_files_are_opened_with_the_containers_rights(tasks, closed):
    task = tasks.bundle("/", files={"manifest": "/a+", "a+": module()}, spec=NOBODY)
    (task.rootfs / closed).chmod(0o600)
    with pytest.raises(RpcError, match="cannot be read by the container's user"):
        task.create()


@pytest.mark.parametrize(
    "spec", [NOBODY | {"root": {"readonly": True}}, {"linux": user_namespace()}], ids=["nobody", "user-namespace"]
)
def test_a_private_folder_can_be_written_and_leads_nowhere(tasks, spec):
    files = {"manifest": ""}
    assert tasks.run("/", "needs:private_folder", "load:private-folder", files=files, spec=spec).stdout == "made\n"
    assert tasks.run("/", "load:private-folder", files=files, spec=spec).stdout == "none\n"
