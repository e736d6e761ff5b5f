"""`wherry install` on k3s's files. k3s itself is not here: Go's template engine and containerd read the result."""

import subprocess
from pathlib import Path

import pytest
from test_install import V2, V3, contents, effective

from support.containerd import NEWEST, OLDEST
from support.deps import cached, need
from support.tool import refusal, run_tool, wherry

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
    assert {path.name for path, data in contents(folder).items() if original.get(path) != data} == {name}

    rest, runtimes = effective(containerd, start_k3s(folder, base(version)))
    assert runtimes["wasmtime"]["pod_annotations"] == ["wherry/*"]
    assert rest["debug"]["level"] == ("warn" if own else "")
    assert "Nothing to change" in wherry(*command)
    _, runtimes = effective(containerd, start_k3s(folder, base(version), "wasmtime"))
    assert runtimes["wasmtime"]["runtime_type"] == "io.containerd.wasmtime.v1"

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


def test_the_operators_own_table_is_not_doubled(folder, shim_dir):
    template = folder / "config.toml.tmpl"
    own = f'{BASE_LINE}[{V2}.containerd.runtimes.wasmtime]\n  runtime_type = "io.containerd.wasmtime.v1"\n'
    template.write_text(own)
    assert "your own table for wasmtime" in run_tool("install", "--config", template, "--shim-dir", shim_dir).stderr
    assert template.read_text() == own
