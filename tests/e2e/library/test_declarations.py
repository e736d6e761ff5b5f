"""What follows from an engine's declarations, shown on a shim that the library and the tool have never heard of."""

import re

import pytest

from support.ctr import Ctr
from support.guests import exits_with
from support.images import Layer, wasm_image


@pytest.fixture
def node(bare_shim, new_containerd):
    containerd = new_containerd()
    containerd.host.add_to_path(bare_shim.parent)
    containerd.host.run("ln", "-s", bare_shim, "/usr/local/bin")
    return containerd


def test_a_restriction_that_the_engine_does_not_enforce_refuses_the_container(node):
    node.start()
    ctr, image = Ctr(node, "bare"), wasm_image(Layer(exits_with(0)))
    assert ctr.run(image).returncode == 7
    assert ctr.run(image, options={"code": 9, "network": True, "preopens": ["/"]}).returncode == 9
    for key, value, annotation in [
        ("preopens", ["/data"], "/data"),
        ("network", False, "false"),
        ("allowed_hosts", ["example.com"], "example.com"),
    ]:
        for asked in {"options": {key: value}}, {"flags": ["--annotation", f"wherry/{key}={annotation}"]}:
            done = ctr.run(image, **asked)
            assert done.returncode == 1
            assert f"the option {key} is set, and the engine bare cannot enforce it" in done.stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, r"ok +device +seen by bare-runner\n"),
        ({"ailment": "worn"}, r"warning +device +it is worn\n +Fix: replace it\n"),
        ({"ailment": "broken"}, r"FAULT +device +it is broken\n +Fix: replace it\n"),
        ({"ailment": "error"}, r"FAULT +engine .*the device is gone\n"),
        ({"ailment": "crash"}, r"FAULT +engine .*bare-runner .*(signal|SIG)"),
        ({"code": "many"}, r'FAULT +runtime +the runtime mine: .*"code".*"many"'),
        ({"http_queue_length": 1}, r"FAULT +runtime +the runtime mine: .*no such option"),
        ({"network": False}, r"FAULT +runtime +the runtime mine: .*bare cannot enforce it"),
    ],
    ids=["ok", "warning", "fault", "error", "crash", "bad-value", "unknown-key", "unenforced"],
)
def test_the_doctor_prints_what_the_shim_finds(node, bare_shim, options, expected):
    node.add_runtime("mine", "bare", **options)
    node.start()
    done = node.host.run("wherry", "doctor", "--shim-dir", bare_shim.parent, check=False)
    assert re.search(f"^{expected}", done.stdout, re.MULTILINE), done.stdout
    assert done.returncode == done.stdout.count("FAULT") == expected.count("FAULT")
    assert "chatter" not in done.stdout
    assert not re.search(r"^\w+ +cache ", done.stdout, re.MULTILINE), "it compiles nothing"
