"""`wherry cache`, against the entries that real starts make and use."""

import json
import os
import signal
import subprocess
import time

import pytest

from support.cri import NAMESPACE
from support.ctr import new_id
from support.deps import BIN, runtime_name
from support.guests import guest, unique, wat
from support.images import Layer, rootfs_image, wasm_image
from support.tool import refusal, wherry
from support.wait import wait_for


class Cache:
    """The tool, reading a configuration whose runtime has a cache of its own."""

    def __init__(self, host, engine):
        self.host = host
        self.engine = engine
        self.folder = host.new_dir("cache")
        self.options = {"cache_dir": str(self.folder), "log_level": "debug"}
        self.config = host.new_dir("config") / "config.toml"
        table = f'plugins."io.containerd.grpc.v1.cri".containerd.runtimes.{engine}'
        self.config.write_text(
            f'version = 2\n[{table}]\nruntime_type = "{runtime_name(engine)}"\n'
            f'[{table}.options]\ncache_dir = "{self.folder}"\n'
        )

    def __call__(self, command, *args, check=True):
        engine = ["--engine", self.engine] if command == "warm" else []
        return self.host.run("wherry", "cache", command, "--config", self.config, *engine, *args, check=check)

    def names(self):
        listed = json.loads(self("list", "--json").stdout)
        return [entry["name"] for entry in listed if (entry["folder"], entry["state"]) == (str(self.folder), "stored")]

    def file(self, data, name="app.wasm"):
        path = self.host.new_dir() / name
        path.write_bytes(data)
        return path


def new_module():
    return unique(wat('(module (memory (export "memory") 1) (func (export "_start")))'), new_id())


@pytest.fixture
def cache(host, engine):
    return Cache(host, engine)


@pytest.mark.parametrize("target", ["file", "archive", "rootfs-archive", "image"])
def test_a_start_uses_what_warm_compiled(cache, ctr, target):
    module = new_module()
    image = rootfs_image({"app.wasm": module}, ["/app.wasm"]) if "rootfs" in target else wasm_image(Layer(module))
    if target == "image":
        argument = ctr.containerd.load(image, NAMESPACE)
    else:
        argument = cache.file(module) if target == "file" else cache.file(image.archive(), "image.tar")

    first = cache("warm", argument)
    assert f"[1/1] {argument}: preparing for {cache.engine}" in first.stderr
    assert f"[1/1] {argument}: compiled for {cache.engine}" in first.stdout
    assert ": cached for" in cache("warm", argument).stdout
    (name,) = cache.names()
    inode = (cache.folder / "entries" / name).stat().st_ino
    os.utime(cache.folder / "entries" / name, (0, 0))
    assert ctr.run(image, options=cache.options).returncode == 0
    assert cache.names() == [name]
    used = (cache.folder / "entries" / name).stat()
    assert (used.st_ino, used.st_mtime > 0) == (inode, True)


@pytest.mark.one_engine
def test_warm_goes_on_after_a_failure_and_names_it(cache):
    invalid = cache.file(b"\0asm\1\0\0\0\x03\x02\x01\x00", "invalid.wasm")
    done = cache("warm", "gone.wasm", invalid, "wherry.test/absent:1", cache.file(new_module()), check=False)
    assert done.returncode == 1
    errors = [line for line in done.stderr.splitlines() if ": error: " in line]
    assert [line[:5] for line in errors] == ["[1/4]", "[2/4]", "[3/4]"]
    assert "No such file" in errors[0]
    assert "pull it first" in errors[2]
    assert len(cache.names()) == 1
    assert "no Wherry shim for absent" in cache("warm", "--engine", "absent", invalid, check=False).stderr


@pytest.mark.one_engine
def test_list_and_prune(new_containerd, engine):
    cache = Cache(new_containerd().host, engine)
    assert "Nothing has been compiled" in cache("list").stdout
    cache("warm", *(cache.file(new_module()) for _ in range(5)))
    entries = sorted((cache.folder / "entries").iterdir())
    for entry, days in zip(entries, (0, 1, 2, 4, 8), strict=True):
        os.utime(entry, (0, time.time() - days * 86400))
    names = [entry.name for entry in entries]
    assert cache.names() == names
    assert f"{cache.folder}: 5 entries" in cache("list").stdout

    assert "--keep" in cache("prune", "--keep", "much", check=False).stderr
    assert "Removed 1 entry" in cache("prune").stdout
    assert cache.names() == names[:4]
    cache("prune", "--unused-for", "72h")
    assert cache.names() == names[:3]
    cache("prune", "--keep", sum(entry.stat().st_size for entry in entries[:2]))
    assert cache.names() == names[:2]
    assert "Removed 2 entries" in cache("prune", "--all").stdout
    assert list((cache.folder / "entries").iterdir()) == []


def test_interrupting_warm_ends_the_shim(tmp_path):
    shim, pid = tmp_path / "containerd-shim-slow-v1", tmp_path / "pid"
    shim.write_text(f'#!/bin/sh\n[ "$1" != -v ] || exec echo Wherry\necho $$ >{pid}\nexec sleep 200\n')
    shim.chmod(0o755)
    flags = ["--config", os.devnull, "--shim-dir", tmp_path, "--engine", "slow"]
    with subprocess.Popen([BIN / "wherry", "cache", "warm", *flags, guest("probe.c")]) as warming:
        started = wait_for(lambda: pid.exists() and pid.read_text().strip(), "the shim")
        warming.send_signal(signal.SIGINT)
    assert warming.returncode == 1
    assert not os.path.exists(f"/proc/{started}")


def test_an_archive_with_an_engines_own_layer_is_not_warmed_in_vain(tmp_path):
    shim, archive = tmp_path / "containerd-shim-novel-v1", tmp_path / "app.tar"
    described = json.dumps({"wherry": "1", "layerTypes": ["application/wasm", "application/x.model"]})
    shim.write_text(f"#!/bin/sh\n[ $1 != -v ] || exec echo '{described}'\necho compiled\n")
    shim.chmod(0o755)
    warm = "cache", "warm", "--config", os.devnull, "--shim-dir", tmp_path, "--engine", "novel", archive
    archive.write_bytes(wasm_image(guest("probe.c"), Layer(b"notes", "application/x.notes")).archive())
    assert "compiled for novel" in wherry(*warm)
    archive.write_bytes(wasm_image(guest("probe.c"), Layer(b"weights", "application/x.model")).archive())
    assert "application/x.model; import the image" in refusal(*warm)
