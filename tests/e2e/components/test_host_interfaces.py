"""wasi:logging, wasi:config and WASI 0.3's release candidate, and the manual's table of all interfaces."""

import json
import re

import pytest
from serving import start_component

from support import components
from support.deps import ROOT, shim_path
from support.images import Link
from support.protocols import RpcError
from support.specs import bind
from support.wait import wait_for

wasmtime = pytest.mark.engines("wasmtime")
CANDIDATE = "0.3.0-rc-2026-03-15"


def run_user(tasks, *requests, **bundle):
    return start_component(tasks, components.interface_user("user_command"), *requests, **bundle).finish()


def command_with(imports, version="0.2.0"):
    """A component that imports instances, and only succeeds."""
    return components.assemble(f"""(component {imports}
        (core module $m (func (export "run") (result i32) (i32.const 0)))
        (core instance $i (instantiate $m))
        (func $run (result (result)) (canon lift (core func $i "run")))
        (instance $r (export "run" (func $run)))
        (export "wasi:cli/run@{version}" (instance $r)))""")


def described_imports(host, engine):
    return [each["name"] for each in json.loads(host.run(shim_path(engine), "describe").stdout)["imports"]]


def test_the_manuals_table_is_what_the_shim_describes(host, engine):
    section = (ROOT / "docs/interfaces.md").read_text().split("## What each engine provides")[1].split("\n## ")[0]
    heading, _, *rows = (line.strip("|").split("|") for line in section.splitlines() if line.startswith("|"))
    column = [cell.strip().lower() for cell in heading].index(engine)
    listed = []
    for row in rows:
        names, versions = (re.findall(r"`(.*?)`", cell) for cell in row[:2])
        endings = [f"@{version}" for version in versions] or [""]
        listed += [name + ending for name in names for ending in endings if row[column].strip()]
    assert sorted(listed) == sorted(described_imports(host, engine))


@wasmtime
def test_every_interface_that_is_described_by_name_links(tasks, host):
    # Wasmtime lets an empty instance be missing, so each asks for a function in a wrong type, and is told which.
    functions = {"logging": "log", "runtime": "get", "atomics": "increment", "batch": "get-many"}
    names = [name for name in described_imports(host, "wasmtime") if "/" in name and "*" not in name]
    assert len(names) >= 12
    for name in names:
        function = functions.get(re.split("[/@]", name)[1], "open" if "keyvalue" in name else "get")
        guest = command_with(f'(import "{name}" (instance (export "{function}" (func (param "x" f32)))))')
        try:
            complaint = start_component(tasks, guest).finish().stderr
        except RpcError as error:
            complaint = str(error)
        assert re.search("type mismatch|expected .* found", complaint), name


@wasmtime
def test_log_lines_are_as_on_wasmedge(tasks):
    done = run_user(tasks, "log/0//a", "log/1/stdout/b", "log/2/shop/opened", "log/3/stderr/d", "log/4/x/é", "log/5/x/")
    assert done.stdout == "[trace] a\nlogged\n[debug] b\n" + 5 * "logged\n"
    assert done.stderr == "[info] shop: opened\n[warning] d\n[error] x: é\n[critical] x: \n"


@wasmtime
def test_a_handlers_log_line_reaches_the_log(serve):
    server = serve(components.interface_user())
    assert server.text("/log/2/shop/opened") == "logged"
    wait_for(lambda: server.failures == ["[info] shop: opened"], lambda: server.log)


@wasmtime
def test_a_handler_of_the_release_candidate_is_served_and_has_stores(serve):
    guest = components.interface_user("candidate")
    assert f"wasi:http/handler@{CANDIDATE}".encode() in guest.read_bytes()
    server = serve(guest)
    assert [server.text("/draft2/default/increment/n/2") for _ in range(2)] == ["2", "4"]


@wasmtime
def test_a_command_may_import_the_candidate_beside_the_release(tasks):
    random = '(import "wasi:random/random@{}" (instance (export "get-random-u64" (func (result u64)))))'
    guest = command_with(random.format(CANDIDATE) + random.format("0.3.0"), CANDIDATE)
    done = start_component(tasks, guest).finish()
    assert (done.returncode, done.stderr) == (0, "")


@wasmtime
def test_every_version_of_config_gives_the_environment_but_for_wherrys_own(tasks):
    requests = [
        f"config/{version}{key}" for version in ("runtime", "draft", "dated", "rc1") for key in ("/a.b", "/A", "")
    ]
    lines = run_user(tasks, *requests, env={"a.b": "c=d", "WHERRY_KEYVALUE_X": "redis://:secret@x"}).stdout.splitlines()
    assert lines == 4 * ['Ok(Some("c=d"))', "Ok(None)", 'Ok([("a.b", "c=d")])']


@wasmtime
def test_config_prefers_earlier_folders_and_reads_files_as_people_save_them(tasks):
    files = {
        "/one/first": "1\n",
        "/two/first": "2",
        "/two/windows": b"\xef\xbb\xbfa b\r\n",
        "/two/lines": "a\nb\n",
        "/two/empty": "",
        "/two/binary": b"\xff\xfe\x00",
        "/two/folder/inner": "",
        "/two/dangling": Link("nowhere"),
    }
    env = {"WHERRY_CONFIG_DIRS": "/one:/two/", "first": "0", "own": "3"}
    done = run_user(tasks, "config/rc1", "config/rc1/binary", "config/rc1/../app.wasm", files=files, env=env)
    assert done.stdout.splitlines() == [
        r'Ok([("empty", ""), ("first", "1"), ("lines", "a\nb\n"), ("own", "3"), ("windows", "a b")])',
        'Err(Error::Io("binary is not UTF-8 text"))',
        "Ok(None)",
    ]


@wasmtime
def test_config_follows_a_volume_as_kubelet_updates_it(serve, host):
    volume = host.new_dir()

    def publish(version, **values):
        (volume / version).mkdir()
        for name, value in values.items():
            (volume / version / name).write_text(value)
        (volume / "..data_tmp").symlink_to(version)
        (volume / "..data_tmp").rename(volume / "..data")
        for name in values.keys() - {each.name for each in volume.iterdir()}:
            (volume / name).symlink_to(f"..data/{name}")

    publish("..1", colour="red", old="x")
    spec = {"mounts": [bind(volume, "/config", "ro")]}
    server = serve(components.interface_user(), env={"WHERRY_CONFIG_DIRS": "/config"}, spec=spec)
    assert server.text("/config/rc1/colour") == 'Ok(Some("red"))'
    publish("..2", colour="blue", new="y")
    wait_for(lambda: server.text("/config/rc1/new") == 'Ok(Some("y"))', "the update")
    assert [server.text(f"/config/rc1/{key}") for key in ("colour", "old")] == ['Ok(Some("blue"))', "Ok(None)"]


@wasmtime
def test_config_reads_nothing_outside_the_preopens(tasks):
    bundle = {"files": {"/open/link": Link("/shut/token"), "/shut/token": "secret"}, "options": {"preopens": ["/open"]}}
    done = run_user(tasks, "config/rc1/token", env={"WHERRY_CONFIG_DIRS": "/shut"}, **bundle)
    assert (done.returncode, done.stdout) == (1, "")
    assert "WHERRY_CONFIG_DIRS: read /shut: it is outside the guest's preopens" in done.stderr
    done = run_user(tasks, "config/rc1/link", env={"WHERRY_CONFIG_DIRS": "/open"}, **bundle)
    assert done.stdout == 'Err(Error::Io("read /open/link: it is outside the guest\'s preopens"))\n'


@wasmtime
def test_a_guest_that_imports_none_of_them_is_not_touched_by_their_variables(serve, host):
    volume = host.new_dir()
    env = {"WHERRY_CONFIG_DIRS": "nowhere", "WHERRY_KEYVALUE_A": "sqlite:/data/a.db", "WHERRY_KEYVALUE_B": "wrong"}
    server = serve(components.rust("hello"), env=env, spec={"mounts": [bind(volume, "/data")]})
    assert (server.text("/"), server.failures, list(volume.iterdir())) == ("hello\n", [], [])
