"""The shape of the source tree."""

import graphlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.deps import ROOT, need

BRIDGE = ROOT / "engines/wasmtime/bridge"
INCLUDE_FOLDERS = [ROOT / name for name in ("include", "src", "engines", "tests/unit", ".")]


def sources(*suffixes):
    for top in "include", "src", "engines", "cli", "bench", "examples", "tests":
        for folder, inner, files in os.walk(ROOT / top):
            inner[:] = [name for name in inner if name not in ("target", "build", "node_modules")]
            yield from (Path(folder, name) for name in files if name.endswith(suffixes))


def circle_in(graph):
    try:
        graphlib.TopologicalSorter({node: edges - {node} for node, edges in graph.items()}).prepare()
    except graphlib.CycleError as error:
        return [str(node) for node in error.args[1]]
    return None


def cpp_graph(files):
    """A header and the source beside it count as one."""
    graph = {}
    for file in files:
        edges = graph.setdefault(file.with_suffix(""), set())
        for name in re.findall(r'^#include ["<](.*\.h)[">]', file.read_text(), re.MULTILINE):
            found = [folder / name for folder in (file.parent, *INCLUDE_FOLDERS) if (folder / name).is_file()]
            edges.update(header.resolve().with_suffix("") for header in found[:1])
    return graph


def rust_graph(files):
    """A module is its file's path without an ending. It depends on those that it declares or names."""
    modules = {file.parent if file.stem in ("mod", "lib") else file.with_suffix(""): file for file in files}
    graph = {}
    for module, file in modules.items():
        text = re.sub(r"//.*|\n +use super::\*;", "", file.read_text())  # The latter is an inline module's.
        crate = next((each for each in (module, *module.parents) if (each / "lib.rs").exists()), module)
        named = [module / child for child in re.findall(r"\bmod (\w+);", text)]
        for start, path, group in re.findall(r"\b(crate|super)::((?:\w+::)*)(\{[^;]*\}|\w+)", text):
            base = (crate if start == "crate" else module.parent).joinpath(*path.split("::"))
            named += [base / item.strip().replace("::", "/") for item in group.strip("{}").split(",") if item.strip()]
        graph[module] = {next((each for each in (name, *name.parents) if each in modules), module) for name in named}
    return graph


def test_no_cpp_files_include_each_other_in_a_circle():
    graph = cpp_graph(sources(".h", ".cpp"))
    assert ROOT / "include/wherry/engine" in graph[ROOT / "engines/wasmtime/compile"]
    assert circle_in(graph) is None


def test_no_rust_modules_use_each_other_in_a_circle():
    graph = rust_graph(sources(".rs"))
    assert BRIDGE / "src/server/exchange" in graph[BRIDGE / "src/server/connection"]
    assert circle_in(graph) is None


@pytest.mark.parametrize(
    ("graph_of", "files"),
    [
        (cpp_graph, {"a.h": "", "b.h": "", "a.cpp": '#include "b.h"', "b.cpp": '#include "a.h"'}),
        (rust_graph, {"lib.rs": "mod a; mod b;", "a.rs": "use crate::{b::B, c};", "b.rs": "fn f() { crate::a::g() }"}),
        (rust_graph, {"lib.rs": "mod a; struct Top;", "a.rs": "use super::Top;"}),
    ],
)
def test_a_circle_is_found(tmp_path, graph_of, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert circle_in(graph_of([tmp_path / name for name in files]))


def test_the_bridges_header_is_what_its_rust_declares():
    need("cbindgen")
    command = "cbindgen", "-q", "-c", "cbindgen.toml", "src/lib.rs"
    generated = subprocess.run(command, cwd=BRIDGE, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert (BRIDGE.parent / "bridge.h").read_text() == generated, "generate it again, as cbindgen.toml says"


def test_the_bridge_names_the_versions_of_wasi_that_wasmtime_defines():
    """Under any other version, the bridge's files and lookups would not replace Wasmtime's own."""
    locked = re.search(r'name = "wasmtime-wasi"\nversion = "(.*)"', (BRIDGE / "Cargo.lock").read_text())[1]
    script = f"source {need('rust')}/env && cargo metadata --locked --format-version 1 --filter-platform host-tuple"
    metadata = subprocess.run(["bash", "-c", script], cwd=BRIDGE, check=True, stdout=subprocess.PIPE, text=True).stdout
    crate = Path(re.search(rf'"manifest_path":"([^"]*wasmtime-wasi-{locked})/', metadata)[1])
    ours = (BRIDGE / "src/interfaces/versions.rs").read_text()
    replaced = (BRIDGE / "src/interfaces/filesystem.rs").read_text()
    for name, version in re.findall(r'const (\w+): &str = "(.*)"', ours):
        wit = crate / "src" / name.lower() / "wit/deps"
        for package in "cli", "filesystem", "sockets":
            assert f"package wasi:{package}@{version};" in (wit / f"{package}.wit").read_text()
        with_paths = re.findall(
            r"([\w-]+): (?:async )?func\([^;]*path: string", without_comments(wit / "filesystem.wit")
        )
        assert len(with_paths) >= 11
        assert [call for call in with_paths if f'descriptor.{call}"' not in replaced] == []


def without_comments(file):
    return re.sub(r"//.*", "", file.read_text())
