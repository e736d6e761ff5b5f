"""The library's code knows no engine. A comment may name one, as the source of a calling convention."""

import re

import pytest

from support.deps import ROOT

ENGINES = sorted(path.parent.name for path in ROOT.glob("engines/*/CMakeLists.txt"))


def mentions(folder, engines=ENGINES):
    names = re.compile("|".join(engines), re.IGNORECASE)
    files = [path for path in (ROOT / folder).rglob("*") if path.is_file()]
    assert files and "wasmtime" in ENGINES
    return [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for path in files
        for line in [path.name, *path.read_text().splitlines()]
        if names.search(line) and not line.lstrip().startswith("//")
    ]


@pytest.mark.parametrize("folder", ["src", "include", "proto"])
def test_the_library_names_no_engine(folder):
    # That file knows the hosts that a guest may have been built for, to say why it does not link.
    assert [line for line in mentions(folder) if not line.startswith("src/guest/link_faults.cpp")] == []


def test_the_tool_names_an_engine_only_as_the_default_for_completions_and_as_k3s_seeks_them():
    offered, default, sought = sorted(mentions("cli", set(ENGINES) - {"spin"}))
    assert "kEngines =" in offered
    assert "kDefaultEngine =" in default
    assert sought.startswith("cli/node/k3s.cpp") and "searched_for" in sought


def test_the_tool_has_only_spins_formats_and_not_its_shim():
    included = [line for line in mentions("cli", ["spin/"]) if "#include" in line]
    assert included
    assert [line for line in included if '"spin/app/' not in line] == []
