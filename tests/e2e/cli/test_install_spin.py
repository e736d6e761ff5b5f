"""The Spin shim's handlers, also on a node that has Spin's own shim."""

import re
import shutil

import pytest
from test_install import RUNC, V2, contents, effective
from test_install_k3s import base, start_k3s

from support.containerd import CONFIG, NEWEST, OLDEST
from support.deps import runtime_name, shim_path
from support.tool import run_tool, wherry

HANDLERS = {"spin", "spin-v2", "wherry-spin"}
SHIM = "containerd-shim-spin-v2"
PLAIN = f"version = 2\n{RUNC}"


@pytest.fixture
def shim_dir(shim_dir):
    (shim_dir / SHIM).symlink_to(shim_path("spin"))
    return shim_dir


def runtime(name, kind):
    table = f"{V2}.containerd.runtimes.{name}"
    return f'[{table}]\nruntime_type = "{kind}"\n[{table}.options]\nSystemdCgroup = true\n'


def annotated(runtimes):
    return {name for name, each in runtimes.items() if "wherry/*" in each.get("pod_annotations", [])}


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_it_gets_the_handlers_of_spinkube_and_one_of_its_own(config, install, shim_dir, version):
    config.write_text(PLAIN)
    install()
    runtimes = effective(version, config)[1]
    assert annotated(runtimes) == HANDLERS | {"wasmtime"}
    assert {(runtimes[name]["runtime_type"], runtimes[name]["runtime_path"]) for name in HANDLERS} == {
        ("io.containerd.spin.v2", str(shim_dir / SHIM))
    }
    assert "already registered: spin, wasmtime" in install()
    wherry("uninstall", "--config", config)
    assert config.read_text() == PLAIN


@pytest.mark.parametrize("whose", ["runc", "spin"], ids=["another's", "Wherry's"])
def test_a_runtime_from_runtime_class_manager_keeps_its_program(config, shim_dir, tmp_path, whose):
    program = tmp_path / SHIM
    shutil.copy(shim_path(whose), program)
    config.write_text(PLAIN + runtime("spin-v2", program))
    done = run_tool("install", "--config", config, "--shim-dir", shim_dir)
    assert done.returncode == 0, done.stderr
    runtimes = effective(NEWEST, config)[1]
    assert (runtimes["spin-v2"]["runtime_type"], runtimes["spin-v2"]["runtime_path"]) == (str(program), "")
    assert annotated(runtimes) - {"spin-v2"} == {"spin", "wherry-spin", "wasmtime"}
    is_ours = whose == "spin"
    assert ("spin-v2" in annotated(runtimes)) == is_ours
    assert (f"the runtime spin-v2 keeps running {program}" in done.stderr) != is_ours


def test_spins_own_shim_keeps_its_pods_until_it_is_removed(new_containerd, shim_dir):
    containerd = new_containerd()
    host = containerd.host
    host.env["PATH"] = ":".join(each for each in host.env["PATH"].split(":") if each != str(shim_path("spin").parent))
    host.run("cp", shim_path("runc"), f"/usr/local/bin/{SHIM}")
    tool = shim_path("spin").with_name("wherry")
    host.write(CONFIG, PLAIN + runtime("spin", runtime_name("spin")))

    assert f"keeps running /usr/local/bin/{SHIM}" in host.run(tool, "install", "--shim-dir", shim_dir).stderr
    runtimes = effective(NEWEST, host.path(CONFIG))[1]
    assert (runtimes["spin"]["runtime_path"], annotated(runtimes)) == ("", {"spin-v2", "wherry-spin", "wasmtime"})

    containerd.start()
    report = host.run(tool, "doctor", "--shim-dir", shim_dir, "--run").stdout
    assert re.search(rf"^warning +runtime +spin runs /usr/local/bin/{SHIM}, which is not", report, re.MULTILINE)
    assert set(re.findall(r"^ok +run +(\S+) ran", report, re.MULTILINE)) == {"spin-v2", "wherry-spin", "wasmtime"}
    assert "wherry-doctor" not in containerd.ctr("namespaces", "list").stdout

    host.run("rm", f"/usr/local/bin/{SHIM}")
    assert "keeps running" not in host.run(tool, "install", "--shim-dir", shim_dir).stderr
    assert effective(NEWEST, host.path(CONFIG))[1]["spin"]["runtime_path"] == str(shim_dir / SHIM)


@pytest.mark.parametrize(("version", "containerd"), [(2, OLDEST), (3, NEWEST)])
@pytest.mark.parametrize("has_own", [False, True], ids=["alone", "beside Spin's"])
def test_on_k3s(tmp_path, bare_host, shim_dir, version, containerd, has_own):
    folder = tmp_path / "k3s/agent/etc/containerd"
    folder.mkdir(parents=True)
    found = ["spin"] * has_own
    if has_own:
        bare_host.run("cp", shim_path("runc"), f"/usr/local/bin/{SHIM}")
    config = start_k3s(folder, base(version), *found)
    original = contents(folder)
    command = "wherry", "install", "--config", config, "--shim-dir", shim_dir
    bare_host.run(*command)

    runtimes = effective(containerd, start_k3s(folder, base(version), *found))[1]
    assert annotated(runtimes) == {"wasmtime", *HANDLERS} - set(found)
    assert runtimes["spin"]["runtime_path"] == ("" if has_own else str(shim_dir / SHIM))
    assert "Nothing to change" in bare_host.run(*command).stdout

    wherry("uninstall", "--config", config)
    start_k3s(folder, base(version), *found)
    assert contents(folder) == original
