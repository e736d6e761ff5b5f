"""`wherry inspect` and `wherry pack` judge a guest by what the shims at hand say of it."""

import json

import pytest

from support.deps import shim_path
from support.guests import wat
from support.tool import run_tool


@pytest.fixture
def shims(tmp_path):
    folder = tmp_path / "shims"
    folder.mkdir()
    return folder


def add_shim(folder, name, answer, verdict=None):
    """Without a verdict, it fails at anything but describing itself."""
    path = folder / f"containerd-shim-{name}-v1"
    otherwise = f"exec echo '{json.dumps(verdict)}'" if verdict else "{ echo no such action >&2; exit 1; }"
    path.write_text(f"#!/bin/sh\n[ $1 = -v ] || {otherwise}\ncat <<'END'\n{answer}\nEND\n")
    path.chmod(0o755)


def importing(*modules):
    return wat("(module " + "".join(f'(import "{module}" "call" (func))' for module in modules) + ")")


def judge(shims, module):
    done = run_tool("inspect", "--json", "--shim-dir", shims, module)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["engines"], done.stderr


def check(shims, *flags):
    return run_tool("inspect", "--check", "--shim-dir", shims, *flags, importing("host")).returncode


def test_any_makers_shim_is_judged_by_its_own_word(shims):
    verdicts = {"able": {"runs": True}, "unable": {"runs": False, "reason": "no"}, "unsure": {"runs": None}}
    for name, verdict in verdicts.items():
        add_shim(shims, name, json.dumps({"wherry": "9.0.0"}), verdict | {"aLaterField": 1})
    assert judge(shims, importing("host")) == (verdicts, "")
    assert check(shims) == check(shims, "--engine", "able") == 0
    for other in "unable", "unsure", "absent":
        assert check(shims, "--engine", other) == check(shims, "--engine", "able", "--engine", other) == 1


def test_a_shim_that_gives_no_verdict_is_not_taken_to_refuse(shims):
    add_shim(shims, "early", json.dumps({"wherry": "0.1.0"}))
    shown = run_tool("inspect", "--shim-dir", shims, importing("host")).stdout
    assert "early      cannot tell: its shim gave no verdict" in shown and "no such action" in shown
    assert check(shims) == 1


def test_without_a_shim_inspect_still_describes_and_says_what_it_left_out(shims):
    done = run_tool("inspect", "--shim-dir", shims, importing("host"))
    assert done.returncode == 0 and "imports    host" in done.stdout and "run" not in done.stdout.partition("\n")[2]
    assert f"found no Wherry shim in {shims}" in done.stderr
    assert check(shims) == 1


def test_a_shim_that_gives_no_description_is_not_judged(shims):
    add_shim(shims, "terse", "containerd-shim-terse-v1 (Wherry):")
    add_shim(shims, "garbled", '{"wherry": ')
    (shims / "containerd-shim-foreign-v1").symlink_to(shim_path("runc"))
    note = f"note: {shims}/containerd-shim-terse-v1 does not say what it can run\n"
    assert judge(shims, importing("host")) == ({}, note)


def test_pack_says_when_no_shim_at_hand_can_run_the_image(shims, tmp_path):
    def notes():
        archive = tmp_path / "app.tar"
        done = run_tool("pack", "--shim-dir", shims, importing("host"), "-t", "example.com/app:1", "-o", archive)
        assert done.returncode == 0 and archive.exists()
        return [line for line in done.stderr.splitlines() if line.startswith("note:")]

    assert notes() == []
    (shims / shim_path("wasmtime").name).symlink_to(shim_path("wasmtime"))
    (note,) = notes()
    assert note.startswith("note: this machine's wasmtime cannot run it: ") and '"host::call"' in note
    add_shim(shims, "novel", json.dumps({"wherry": "9.0.0"}), {"runs": True})
    assert notes() == []
