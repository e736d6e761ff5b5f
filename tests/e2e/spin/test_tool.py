"""`wherry inspect` on Spin apps. images/test_pack_spin.py and run/test_run_spin.py have the other commands."""

import pytest
from locked_images import locked_image

from support import components
from support.images import digest, rootfs_image
from support.spin import component, manifest, write_app
from support.tool import inspect, refusal, run_tool, wherry

TEXT = manifest(
    '[variables]\ntoken = { required = true }\nkey = { default = "hunter2", secret = true }',
    component("web", "hello", files=["static/*"], key_value_stores=["default"]),
    '[[trigger.http]]\nroute = "/gone"\nstatic_response = { status_code = 410 }',
)


@pytest.fixture(scope="module")
def hello():
    return components.rust("hello").read_bytes()


def image_report(tmp_path, image):
    (tmp_path / "image.tar").write_bytes(image.archive())
    return inspect(tmp_path / "image.tar")["images"][0]


def test_a_manifest_is_judged_as_the_image_that_it_packs_to(tmp_path, hello):
    path = write_app(tmp_path / "app", TEXT, {"hello.wasm": hello, "static/a": "a"})
    wherry("pack", path, "-t", "app", "-o", tmp_path / "app.tar")
    (direct,), (packed,) = (inspect(each)["images"] for each in (path.parent, tmp_path / "app.tar"))
    for key in "digest", "app", "engines":
        assert direct[key] == packed[key]
    assert (packed["format"], packed["starts"], packed["objections"]) == ("spin", True, [])
    assert packed["engines"]["spin"]["runs"]
    assert packed["engines"]["wasmtime"] == {"runs": False, "reason": "it is a Spin app"}
    assert packed["app"]["triggers"] == [{"route": "/web/...", "component": "web"}, {"route": "/gone", "status": 410}]
    assert packed["app"]["components"][0]["source"] == digest(hello)

    printed = wherry("inspect", "--check", path)
    for words in "test 1.2.3", "/web/... goes to web", "/gone answers 410", "stores: default", "token (required)":
        assert words in printed
    assert "hunter2" not in printed


def test_spins_own_image_only_lacks_a_command(tmp_path, hello):
    report = image_report(tmp_path, locked_image({"a": hello}))
    assert report["starts"]
    assert [(each["id"], each["fatal"]) for each in report["objections"]] == [("no-command", False)]


def test_a_manifest_in_an_images_root_is_found(tmp_path, hello):
    report = image_report(tmp_path, rootfs_image({"spin.toml": TEXT, "hello.wasm": hello}, ["/"]))
    assert report["starts"], report
    assert report["app"]["components"][0]["source"] == "/hello.wasm"

    report = image_report(tmp_path, rootfs_image({"spin.toml": TEXT}, ["/"]))
    assert not report["starts"]
    assert "hello.wasm" in report["engines"]["spin"]["reason"]


def test_an_app_that_would_be_refused_fails_the_check(tmp_path, hello):
    (objection, _) = sorted(
        image_report(tmp_path, locked_image({"a": hello}, trigger_types={"a": "mqtt"}))["objections"],
        key=lambda each: each["id"],
    )
    assert (objection["id"], objection["fatal"]) == ("bad-app", True)
    assert '"mqtt"' in objection["problem"]
    assert run_tool("inspect", "--check", tmp_path / "image.tar").returncode == 1


def test_a_malformed_manifest_is_an_error(tmp_path):
    assert "spin.toml is not valid TOML: line 5" in refusal("inspect", write_app(tmp_path, manifest("[")))
