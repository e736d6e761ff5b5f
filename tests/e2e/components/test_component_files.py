"""wasi:filesystem of 0.2 and 0.3, through the library's paths."""

import json
import re

import pytest

from support import components, specs
from support.images import Link

pytestmark = pytest.mark.engines("wasmtime")

TOKEN = {"/run/token": "secret", "/var/run": Link("/run")}
CHANGES = [
    "write,/ro/new",
    "write,/ro/file",
    "truncate,/ro/file",
    "mkdir,/ro/new",
    "rmdir,/ro/folder",
    "unlink,/ro/file",
    "rename,/ro/file,/ro/new",
    "link,/ro/file,/ro/new",
    "symlink,file,/ro/new",
    "touch,/ro/file",
    "touch-open,/ro/file",
    "touch-open,/ro/folder",
]


@pytest.fixture
def files_of(serve, handler):
    """Starts a handler, and returns a function that makes a call. An error is given by its name in lower case."""

    def start(**bundle):
        server = serve(handler, **bundle)

        def call(request):
            answer = server.text(f"/file?{request}")
            error = re.match(r'error: (?:.*name: "([\w-]+)"|ErrorCode::(\w+))', answer)
            return (error[1] or error[2]).replace("-", "").lower() if error else answer

        call.server = server
        return call

    return start


@pytest.fixture
def volume(host):
    folder = host.new_dir()
    (folder / "file").write_text("kept")
    (folder / "folder").mkdir()
    return folder


def test_each_call_does_its_work(files_of, volume):
    call = files_of(spec={"mounts": [specs.bind(volume, "/data")]})
    for request in (
        *("mkdir,/data/made", "write,/data/made/a", "rename,/data/made/a,/data/b", "link,/data/b,/data/c"),
        *("symlink,c,/data/d", "unlink,/data/b", "rmdir,/data/made", "touch,/data/d", "truncate,/data/file"),
    ):
        assert call(request) == "done", request
    assert {each.name: each.is_file() and each.read_text() for each in volume.iterdir()} == {
        "c": "written",
        "d": "written",
        "file": "",
        "folder": False,
    }
    answers = {
        "read,/data/d": "written",
        "size,/data/d": "7",
        "readlink,/data/d": "c",
        "same,/data/c,/data/d": "true",
        "same,/data/c,/data/file": "false",
        "size,/data/absent": "noentry",
        "rename,/data/c,/moved": "crossdevice",
        "symlink,/etc,/data/e": "notpermitted",
    }
    assert {request: call(request) for request in answers} == answers


def test_a_link_with_an_absolute_target_is_followed(files_of):
    call = files_of(files=TOKEN)
    assert [call(f"{name},/var/run/token") for name in ("read", "size")] == ["secret", "6"]
    assert call("readlink,/var/run") == "/run"
    assert call("write,/var/run/new") == call("mkdir,/var/run/folder") == "done"
    assert call("list,/run") == "3"


def test_no_link_leads_past_the_preopens(files_of):
    links = {"/data/out": Link("/run"), "/data/up": Link("../run"), "/data/in": Link("/data/file"), "/data/file": "in"}
    call = files_of(files={**TOKEN, **links}, options={"preopens": ["/data"]})
    assert call("read,/data/in") == "in"
    for way in "out", "up", "../run":
        for name in "read", "size", "write", "unlink", "touch":
            assert call(f"{name},/data/{way}/token") == "notpermitted", (name, way)
        assert call(f"rmdir,/data/{way}/") == "notpermitted"


@pytest.mark.parametrize("by", ["mount", "preopen"])
def test_every_change_to_what_is_read_only_says_so(files_of, volume, by):
    mount = specs.bind(volume, "/ro", "ro" if by == "mount" else "rw")
    # The guest starts each path at the first preopen, which is writable.
    call = files_of(spec={"mounts": [mount]}, options={"preopens": ["/", "/ro:ro"]} if by == "preopen" else {})
    assert {request: call(request) for request in CHANGES} == dict.fromkeys(CHANGES, "readonly")
    assert call("read,/ro/file") == "kept"
    assert sorted(each.name for each in volume.iterdir()) == ["file", "folder"]


def test_a_relative_path_is_in_the_working_directory_until_the_guest_asks_for_that(files_of, volume):
    call = files_of(spec={"mounts": [specs.bind(volume, "/data")], "process": {"cwd": "/data"}})
    assert call("write,result.txt") == "done"
    assert (volume / "result.txt").read_text() == "written"

    assert call.server.text("/cwd") == "/data"
    assert call("read,/result.txt") == "noentry"
    assert call("read,/data/result.txt") == "written"


def fill(folder, count):
    folder.mkdir()
    for number in range(count):
        (folder / f"file-{number}").touch()


def test_a_large_folder_is_listed_whole(files_of, volume):
    fill(volume / "many", 20_000)
    assert files_of(spec={"mounts": [specs.bind(volume, "/data")]})("list,/data/many") == "20000"


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_python_finds_its_files(serve, host, volume, monkeypatch):
    monkeypatch.setattr("support.ttrpc.PATIENCE", 900)
    fill(volume / "many", 20_000)
    mounts = [specs.bind(volume, "/data"), specs.bind(host.new_dir(), "/secrets", "ro")]
    spec = {"mounts": mounts, "process": {"cwd": "/data"}}
    server = serve(components.python(), files=TOKEN, spec=spec, options={"wait_for_compile": True})
    assert json.loads(server.text("/files")) == {
        "token": "secret",
        "refusal": "Read-only file system",
        "listed": 20_000,
    }
    assert (volume / "result.txt").read_text() == "written"
