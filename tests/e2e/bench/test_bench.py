"""The benchmark runs and reports. How fast anything is does not matter here."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from support.deps import ROOT, shim_path


def bench(*args):
    return subprocess.run([ROOT / "bench/run", *args], capture_output=True, text=True)


def test_a_peer_is_measured_in_turn_and_a_missed_goal_is_marked(tmp_path):
    done = bench("--quick", "latency", "--peers", f"twin={shim_path('wasmtime')}", "--output", tmp_path)
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    median = results["measures"]["latency"][0]["values"]
    assert set(median) == {"Wherry", "twin", "runc", "floor", "system calls"}, done.stderr

    row = next(line for line in done.stdout.splitlines() if "create to delete, median" in line)
    ratio = median["twin"] / median["Wherry"]
    assert f"{ratio:.3g}x twin (goal 4x{', missed' if ratio < 4 else ''})" in row
    assert f"{ratio:.3g}x" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--peers", "/no/such/shim"], "/no/such/shim is not an executable file"),
        (["--peers", "runc=/bin/true"], "the name runc is taken"),
        (["latncy"], "no measure is called latncy"),
    ],
)
def test_bad_arguments_are_named(args, message):
    done = bench(*args)
    assert done.returncode == 2
    assert message in done.stderr
