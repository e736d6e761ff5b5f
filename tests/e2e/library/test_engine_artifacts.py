"""What a compile is given, and what is cached by what. tests/engine/main.cpp explains the engine."""

import pytest

from support.deps import shim_path
from support.guests import exits_with
from support.images import Layer, wasm_image

pytestmark = pytest.mark.engines("scripted")

MODULE = exits_with(0)
WASM = f"application/wasm:{len(MODULE)}"
APP = Layer(MODULE, title="app.wasm")


class Node:
    def __init__(self, ctr, host):
        self.ctr, self.host, self.folder = ctr, host, host.new_dir("cache")
        self.options = {"cache_dir": str(self.folder), "wait_for_compile": True}

    def code(self, *layers, commands=()):
        """The compiled code that an image of these layers runs with, and how many compiles that took."""
        before = self.ctr.containerd.log().count('msg="compiled ')
        done = self.ctr.run(wasm_image(*layers), "app.wasm", *commands, "run:code", options=self.options)
        return (done.stdout or done.stderr).strip(), self.ctr.containerd.log().count('msg="compiled ') - before

    def warm(self, *layers):
        containerd = self.ctr.containerd
        flags = "-namespace", "default", "-address", "/run/containerd/containerd.sock"
        options, image = containerd.options_file(self.options), containerd.load(wasm_image(*layers))
        return self.host.run(shim_path("scripted"), *flags, "-options", options, "warm-image", image).stdout.split()


@pytest.fixture
def node(ctr, host):
    return Node(ctr, host)


def test_a_compile_sees_the_engines_own_layers_after_the_wasm(node):
    layers = Layer(b"a", "test/settings"), APP, Layer(b"data", "test/data")
    assert node.code(*layers) == (f"whole({WASM},test/settings:1,test/data:4)", 1)


def test_the_bytes_and_the_type_of_such_a_layer_count_in_the_key(node):
    layers = Layer(b"a", "test/settings"), Layer(b"b", "test/settings"), Layer(b"a", "test/data")
    assert [node.code(APP, layer)[1] for layer in layers * 2] == [1, 1, 1, 0, 0, 0]


def test_such_a_layer_may_hold_native_code(node):
    assert node.code(APP, Layer(b"\x7fELF", "test/data")) == (f"whole({WASM},test/data:4)", 1)


def test_each_artifact_is_cached_by_its_own_inputs(node):
    first = Layer(MODULE, title="first+code"), Layer(b"ab", "test/data", "first+data")
    second, changed = (Layer(data, "test/data", "second+data") for data in (b"x", b"xyz"))
    expected = f"first({WASM},test/data:2) second(test/data:{{}})"
    assert node.code(APP, *first, second) == (expected.format(1), 2)
    assert node.code(APP, *first, changed) == (expected.format(3), 1)
    assert node.code(APP, *first, second) == (expected.format(1), 0)


def test_data_loss_compiles_every_artifact_afresh_once(node):
    parts = [Layer(name.encode(), "test/data", f"{name}+") for name in ("a", "b")]
    output, compiles = node.code(APP, *parts, commands=["load:fail=15"])
    assert "failed as told" in output and compiles == 4


def test_an_artifact_without_a_name_is_refused(node):
    assert "has no name" in node.code(APP, Layer(b"a", "test/data", "+"))[0]


def test_an_image_may_have_an_artifact_for_each_of_its_most_layers(node):
    parts = [Layer(b"same", "test/data", f"{number:03}+") for number in range(511)]
    assert node.code(APP, *parts) == (" ".join(f"{number:03}(test/data:4)" for number in range(511)), 1)


@pytest.mark.parametrize("titles", [("one+", "two+"), ("one", "two")], ids=["artifacts", "whole"])
def test_warming_compiles_what_a_start_needs(node, titles):
    layers = APP, *(Layer(title.encode(), "test/data", title) for title in titles)
    assert set(node.warm(*layers)) == {"compiled"}
    code, compiles = node.code(*layers)
    assert "test/data" in code and compiles == 0
