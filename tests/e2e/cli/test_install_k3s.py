"""`wherry install` on k3s's files. k3s itself is not here: Go's template engine and containerd read the result."""

import subprocess
from pathlib import Path

import pytest
from test_install import V2, V3, contents, effective

from support.containerd import NEWEST, OLDEST
from support.deps import cached, need, shim_path
from support.tool import refusal, wherry

BASE_LINE = '{{ template "base" . }}\n'


def base(version, imports=""):
    """The part of k3s's base template that matters here: it lists the shims that k3s found."""
    runtimes = f"{V3 if version == 3 else V2}.containerd.runtimes"
    return f"""version = {version}
{imports}
[{runtimes}.runc]
  runtime_type = "io.containerd.runc.v2"
{{{{ range $name, $found := .ExtraRuntimes }}}}
[{runtimes}.'{{{{$name}}}}']
  runtime_type = "{{{{$found.RuntimeType}}}}"
[{runtimes}.'{{{{$name}}}}'.options]
  BinaryName = "{{{{$found.BinaryName}}}}"
{{{{ end }}}}
"""


def start_k3s(folder, base_template, *found):
    source = Path(__file__).with_name("render_template.go")
    render = cached(
        "render_template",
        [source.read_bytes()],
        lambda output: subprocess.run([need("go") / "bin/go", "build", "-o", output, source], check=True),
    )
    page = next((path.read_text() for path in folder.glob("*.tmpl")), BASE_LINE)
    (folder / "config.toml").write_bytes(subprocess.check_output([render, base_template, page, *found]))
    return folder / "config.toml"


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "k3s/agent/etc/containerd"
    made.mkdir(parents=True)
    return made


@pytest.mark.parametrize("own", [None, BASE_LINE + "[debug]\n  level = {{ printf `%q` `warn` }}"])
@pytest.mark.parametrize(
    ("version", "name", "containerd"), [(2, "config.toml.tmpl", OLDEST), (3, "config-v3.toml.tmpl", NEWEST)]
)
def test_the_template_is_valid_whether_or_not_k3s_finds_the_shim(folder, shim_dir, version, name, containerd, own):
    if own:
        (folder / name).write_text(own)
    config = start_k3s(folder, base(version))
    original = contents(folder)
    command = "install", "--config", config, "--shim-dir", shim_dir
    assert "Restart k3s" in wherry(*command)
    assert {path.name for path, data in contents(folder).items() if original.get(path) != data} == (
        {name, "wherry.toml"} if version == 3 else {name}
    )

    rest, runtimes = effective(containerd, start_k3s(folder, base(version)))
    assert runtimes["wasmtime"]["pod_annotations"] == ["wherry/*"]
    assert rest["debug"]["level"] == ("warn" if own else "")
    assert "Nothing to change" in wherry(*command)
    _, runtimes = effective(containerd, start_k3s(folder, base(version), "wasmtime"))
    assert runtimes["wasmtime"]["runtime_type"] == "io.containerd.wasmtime.v1"
    if version == 3:
        assert runtimes["wasmtime"]["pod_annotations"] == ["wherry/*"]

    wherry("uninstall", "--config", config)
    start_k3s(folder, base(version))
    assert contents(folder) == original


def test_a_k3s_that_imports_drop_ins_gets_one(folder, shim_dir):
    template = base(3, f'imports = ["{folder}/config-v3.toml.d/*.toml"]')
    config = start_k3s(folder, template, "wasmtime")
    original = contents(folder)
    command = "install", "--config", config, "--shim-dir", shim_dir
    wherry(*command)
    assert set(contents(folder)) == {config, folder / "config-v3.toml.d/wherry.toml"}
    _, runtimes = effective(NEWEST, start_k3s(folder, template, "wasmtime"))
    assert runtimes["wasmtime"]["pod_annotations"] == runtimes["wasmtime"]["container_annotations"] == ["wherry/*"]
    assert "Nothing to change" in wherry(*command)
    wherry("uninstall", "--config", config)
    assert contents(folder) == original


def test_before_k3s_first_starts_the_template_must_be_named(folder, shim_dir):
    assert "start it once" in refusal("install", "--config", folder / "config.toml", "--shim-dir", shim_dir)
    wherry("install", "--config", folder / "config-v3.toml.tmpl", "--shim-dir", shim_dir)
    assert "wasmtime" in effective(NEWEST, start_k3s(folder, base(3)))[1]


def test_uninstall_keeps_the_base_for_the_operators_own_lines(folder, shim_dir):
    template = folder / "config-v3.toml.tmpl"
    wherry("install", "--config", template, "--shim-dir", shim_dir)
    template.write_text(template.read_text() + '[debug]\n  level = "warn"\n')
    wherry("uninstall", "--config", template)
    rest, runtimes = effective(NEWEST, start_k3s(folder, base(3)))
    assert (rest["debug"]["level"], list(runtimes)) == ("warn", ["runc"])
    assert "runtimes.runc" in (folder / "config.toml").read_text()


def ours(runtime):
    return runtime["pod_annotations"], runtime["container_annotations"]


@pytest.mark.parametrize("name", ["wasmtime", "wasm"])
@pytest.mark.parametrize(("version", "containerd"), [(2, OLDEST), (3, NEWEST)])
def test_the_operators_own_table_gains_the_annotations(folder, shim_dir, name, version, containerd):
    table = f"{V3 if version == 3 else V2}.containerd.runtimes.{name}"
    (folder / ("config-v3.toml.tmpl" if version == 3 else "config.toml.tmpl")).write_text(
        f'{BASE_LINE}[{table}]\n  runtime_type = "io.containerd.wasmtime.v1"\n  pod_annotations = ["a/*"]\n'
        f"[{table}.options]\n  network = {{{{ not true }}}}\n"
    )
    config = start_k3s(folder, base(version))
    original = contents(folder)
    wherry("install", "--config", config, "--shim-dir", shim_dir)
    runtime = effective(containerd, start_k3s(folder, base(version)))[1][name]
    assert (sorted(runtime["pod_annotations"]), runtime["container_annotations"]) == (["a/*", "wherry/*"], ["wherry/*"])
    assert runtime["options"] == {"network": False}
    assert "Nothing to change" in wherry("install", "--config", config, "--shim-dir", shim_dir)
    wherry("uninstall", "--config", config)
    start_k3s(folder, base(version))
    assert contents(folder) == original


@pytest.mark.parametrize("version", [2, 3])
def test_a_found_shim_has_its_annotations_before_and_after_k3s_learns_to_import(folder, shim_dir, version):
    programs = folder / "../../../data/current"
    programs.mkdir(parents=True)
    (programs / "bin").symlink_to(need(f"containerd-{NEWEST}") / "bin")
    config = start_k3s(folder, base(version), "wasmtime")
    before = effective(NEWEST, config)[0]
    wherry("install", "--config", config, "--shim-dir", shim_dir)
    drop_ins = "config-v3.toml.d" if version == 3 else "config.toml.d"
    for release in base(version), base(version, f'imports = ["{folder}/{drop_ins}/*.toml"]'):
        rest, runtimes = effective(NEWEST, start_k3s(folder, release, "wasmtime"))
        assert (rest, ours(runtimes["wasmtime"])) == (before, (["wherry/*"], ["wherry/*"]))
        assert "Nothing to change" in wherry("install", "--config", config, "--shim-dir", shim_dir)


def test_the_operators_own_imports_stay(folder, shim_dir):
    (folder / "debug.toml").write_text('version = 3\n[debug]\nlevel = "warn"\n')
    (folder / "config-v3.toml.tmpl").write_text(f'imports = ["debug.toml"]\n{BASE_LINE}')
    config = start_k3s(folder, base(3), "wasmtime")
    original = contents(folder)
    wherry("install", "--config", config, "--shim-dir", shim_dir)
    rest, runtimes = effective(NEWEST, start_k3s(folder, base(3), "wasmtime"))
    assert (rest["debug"]["level"], runtimes["wasmtime"]["pod_annotations"]) == ("warn", ["wherry/*"])
    wherry("uninstall", "--config", config)
    start_k3s(folder, base(3), "wasmtime")
    assert contents(folder) == original


@pytest.mark.parametrize(("version", "containerd"), [(2, OLDEST), (3, NEWEST)])
def test_installing_again_before_k3s_restarts(folder, shim_dir, version, containerd):
    command = "install", "--config", start_k3s(folder, base(version)), "--shim-dir", shim_dir
    wherry(*command)
    wherry("uninstall", "--config", start_k3s(folder, base(version)))
    wherry(*command)
    assert ours(effective(containerd, start_k3s(folder, base(version)))[1]["wasmtime"]) == (["wherry/*"], ["wherry/*"])


def test_with_containerd_1_a_shim_on_the_path_is_refused_until_it_moves(folder, shim_dir, bare_host):
    config = start_k3s(folder, base(2), "wasmtime")
    original = contents(folder)
    bare_host.run("ln", "-s", shim_path("wasmtime"), "/usr/local/bin")
    command = "wherry", "install", "--config", config, "--shim-dir", shim_dir
    done = bare_host.run(*command, check=False)
    assert done.returncode == 1 and "move the shims off its PATH" in done.stderr
    assert contents(folder) == original

    bare_host.run("rm", "/usr/local/bin/containerd-shim-wasmtime-v1")
    bare_host.run(*command)
    assert ours(effective(OLDEST, start_k3s(folder, base(2)))[1]["wasmtime"]) == (["wherry/*"], ["wherry/*"])


def test_with_containerd_1_a_drop_in_is_refused_although_k3s_imports_it(folder, shim_dir):
    config = start_k3s(folder, base(2, f'imports = ["{folder}/config.toml.d/*.toml"]'))
    named = folder / "config.toml.d/wherry.toml"
    assert "lose the node's own" in refusal("install", "--config", named, "--shim-dir", shim_dir)
    wherry("install", "--config", config, "--shim-dir", shim_dir)
    assert set(contents(folder)) == {config, folder / "config.toml.tmpl"}
