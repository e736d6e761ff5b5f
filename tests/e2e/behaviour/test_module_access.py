"""A module is opened with the rights and the view of the process that is to run it."""

import os
import struct

import pytest

from support import specs
from support.guests import exits_with, native
from support.images import Link
from support.protocols import RpcError
from support.specs import bind
from support.tool import wherry

pytestmark = pytest.mark.one_engine

APP, RAN, DENIED = "/app/app.wasm", 7, "permission denied"
MAPPING = [{"containerID": 0, "hostID": 100_000, "size": 65536}]
IDMAP = {"uidMappings": MAPPING, "gidMappings": MAPPING}
USER_NAMESPACE = {"linux": {"namespaces": [*specs.namespaces(), {"type": "user"}], **IDMAP}}


def user(uid, gid=None, groups=(), capabilities="", ambient=False):
    sets = specs.capabilities(capabilities)
    if ambient:
        sets |= {"inheritable": sets["permitted"], "ambient": sets["permitted"]}
    ids = {"uid": uid, "gid": uid if gid is None else gid, "additionalGids": list(groups)}
    return {"user": ids, "capabilities": sets}


def own(path, mode, uid=0, gid=0):
    os.chown(path, uid, gid)
    path.chmod(mode)


def app(tasks, process, command=APP, files=None, **spec):
    return tasks.bundle(command, files={APP: exits_with(RAN), **(files or {})}, spec={"process": process, **spec})


def outcome(start):
    """The exit code, or DENIED."""
    try:
        return start().finish().returncode
    except RpcError as error:
        if DENIED not in str(error):
            raise
        return DENIED


def run(task):
    def start():
        task.create()
        task.start()
        return task

    return outcome(start)


RIGHTS = {
    "stranger": (user(1000), DENIED),
    "owner": (user(500), RAN),
    "group": (user(1000, 600), RAN),
    "additional-group": (user(1000, groups=[5, 600]), RAN),
    "root-without-capabilities": (user(0), DENIED),
    "root-with-override": (user(0, capabilities="DAC_OVERRIDE"), RAN),
    "root-with-read-search": (user(0, capabilities="DAC_READ_SEARCH"), RAN),
    "capability-lost-at-exec": (user(1000, capabilities="DAC_OVERRIDE"), DENIED),
    "ambient-capability": (user(1000, capabilities="DAC_READ_SEARCH", ambient=True), RAN),
}


@pytest.mark.parametrize("closed", [APP, "/app"], ids=["file", "folder"])
@pytest.mark.parametrize("who", RIGHTS)
def test_the_containers_user_must_be_able_to_read_it(tasks, who, closed):
    process, expected = RIGHTS[who]
    task = app(tasks, process)
    own(task.rootfs / closed[1:], 0o750, 500, 600)
    assert run(task) == expected


def test_an_exec_is_judged_by_its_own_user(tasks):
    task = tasks.idle(files={APP: exits_with(RAN)})
    own(task.rootfs / APP[1:], 0o640, 500, 600)
    # Refusals and successes alternate on the shim's threads, and the code is cached from the first success on.
    for who, (process, expected) in RIGHTS.items():
        assert outcome(lambda process=process: task.exec(APP, **process)) == expected, who


@pytest.mark.parametrize("command", ["#health", "/probe.wasm#health"])
def test_an_exec_of_the_containers_own_module_is_judged_too(tasks, command):
    task = tasks.idle()
    own(task.rootfs / "probe.wasm", 0o600)
    assert outcome(lambda: task.exec(command, **user(1000))) == DENIED
    assert outcome(lambda: task.exec(command)) == 0


def test_cached_code_is_no_way_around(tasks):
    for uid, expected in (0, RAN), (1000, DENIED):
        task = app(tasks, user(uid))
        own(task.rootfs / APP[1:], 0o600)
        assert run(task) == expected


@pytest.mark.parametrize("content", ["(secret words", "secret words"], ids=["like-wat", "other"])
def test_the_error_tells_nothing_of_the_content(tasks, content):
    task = app(tasks, user(1000), files={APP: content})
    own(task.rootfs / APP[1:], 0o600)
    with pytest.raises(RpcError, match=f"app.wasm.*{DENIED}") as refusal:
        task.create()
    assert "secret" not in str(refusal.value) + task.log.so_far()


@pytest.mark.parametrize(("uid", "expected"), [(1000, RAN), (1001, DENIED)])
def test_an_access_control_list_counts(tasks, uid, expected):
    task = app(tasks, user(uid))
    # Tag, permissions and id of: the owner, the user 1000, the group, the mask, others.
    entries = [(1, 6, -1), (2, 4, 1000), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(task.rootfs / APP[1:], "system.posix_acl_access", acl)
    assert run(task) == expected


@pytest.mark.parametrize(
    ("command", "cwd", "expected"),
    [
        ("/link", "/", DENIED),
        ("/closed/../app/app.wasm", "/", DENIED),
        ("/closed/volume/app.wasm", "/", DENIED),
        ("inner.wasm", "/closed/open", RAN),
        ("../open/inner.wasm", "/closed/open", DENIED),
        ("/volume/app.wasm", "/", RAN),
    ],
)
def test_each_folder_on_the_way_counts_and_no_other(tasks, host, command, cwd, expected):
    volume = host.new_dir() / "volume"
    volume.mkdir()
    volume.parent.chmod(0o700)
    (volume / "app.wasm").write_bytes(exits_with(RAN))
    files = {"closed/open/inner.wasm": exits_with(RAN), "link": Link("/closed/open/inner.wasm")}
    mounts = [bind(volume, "/volume"), bind(volume, "/closed/volume")]
    task = app(tasks, user(1000) | {"cwd": cwd}, command, files, mounts=mounts)
    own(task.rootfs / "closed", 0o700)
    assert run(task) == expected


def test_a_closed_folder_in_path_is_passed_over(tasks):
    process = user(1000) | {"env": ["PATH=/closed:/app"]}
    found, missing = (app(tasks, process, name, {"closed/app.wasm": exits_with(66)}) for name in ("app.wasm", "none"))
    for task in found, missing:
        own(task.rootfs / "closed", 0o700)
    assert run(found) == RAN
    with pytest.raises(RpcError, match="executable file not found"):
        missing.create()


@pytest.mark.parametrize(("masked", "command"), [(APP, APP), ("/app", APP), (APP, "/link"), ("/link", APP)])
def test_a_masked_module_is_not_there(tasks, masked, command):
    bundle = {"files": {APP: exits_with(RAN), "link": Link(APP)}, "spec": {"linux": {"maskedPaths": [masked]}}}
    with pytest.raises(RpcError, match="no such file"):
        tasks.create(command, **bundle)
    with pytest.raises(RpcError, match="cannot exec|not a regular file"):
        tasks.idle(**bundle).exec(command)


def test_a_bind_without_submounts_shows_what_they_cover(tasks, host):
    volume = host.new_dir()
    (volume / "app.wasm").write_bytes(exits_with(RAN))
    (volume / "cover").write_bytes(exits_with(66))
    host.run("mount", "--bind", volume / "cover", volume / "app.wasm")
    try:
        task = app(tasks, user(0), mounts=[bind(volume, "/app") | {"options": ["bind"]}])
        assert run(task) == RAN
    finally:
        host.run("umount", volume / "app.wasm")


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("process", "owner", "expected"),
    [
        (user(1000), (101_000, 0), RAN),
        (user(1000), (1000, 1000), DENIED),
        (user(1000, groups=[600]), (0, 100_600), RAN),
        (user(0, capabilities="DAC_OVERRIDE"), (100_500, 100_500), RAN),
        (user(0, capabilities="DAC_OVERRIDE"), (0, 0), DENIED),
        (user(0, capabilities="DAC_OVERRIDE"), (100_500, 0), DENIED),
    ],
    ids=["owner", "same-number", "group", "mapped", "unmapped", "group-unmapped"],
)
def test_a_user_namespace_maps_the_user_and_bounds_its_capabilities(tasks, host, process, owner, expected):
    task = app(tasks, process, **USER_NAMESPACE)
    host.run("chown", "-R", "100000:100000", task.rootfs)
    own(task.rootfs / APP[1:], 0o640, *owner)
    assert run(task) == expected


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("mount", "uid", "expected"),
    [(IDMAP, 1000, RAN), ({"options": ["rbind", "idmap"]}, 1000, RAN), (IDMAP, 1001, DENIED), ({}, 1000, DENIED)],
    ids=["own-mappings", "idmap-option", "stranger", "not-idmapped"],
)
def test_an_idmapped_volume_maps_the_owner(tasks, host, mount, uid, expected):
    volume = host.new_dir()
    (volume / "app.wasm").write_bytes(exits_with(RAN))
    own(volume / "app.wasm", 0o600, 1000, 1000)
    task = app(tasks, user(uid), mounts=[bind(volume, "/app") | mount], **USER_NAMESPACE)
    host.run("chown", "-R", "100000:100000", task.rootfs)
    assert run(task) == expected


@pytest.mark.kernel
def test_root_in_a_joined_user_namespace_is_not_the_nodes_root(tasks, host):
    first = app(tasks, user(0), **USER_NAMESPACE)
    host.run("chown", "-R", "100000:100000", first.rootfs)
    first.create()
    joined = [*specs.namespaces(), {"type": "user", "path": f"/proc/{first.pid}/ns/user"}]
    task = app(tasks, user(0, capabilities="DAC_OVERRIDE"), linux={"namespaces": joined})
    own(task.rootfs / APP[1:], 0o600)
    assert run(task) == DENIED


def test_a_native_program_need_not_be_readable(tasks):
    files = {"bin/only-run": native("probe.c")}
    task = tasks.bundle("only-run", "exit", "9", files=files, spec={"process": user(1000)})
    own(task.rootfs / "bin/only-run", 0o711)
    assert run(task) == 9


def test_a_packed_root_file_system_runs_as_any_user(ctr, tmp_path):
    module, name = tmp_path / "private.wasm", "wherry.test/private:1"
    module.write_bytes(exits_with(RAN))
    module.chmod(0o600)
    archive = wherry("pack", "--format", "rootfs", module, "-t", name, "-o", "-", text=False, umask=0o077)
    ctr.containerd.ctr("image", "import", "-", input=archive, text=False)
    assert ctr.run(name, flags=["--user", "1000:1000"]).returncode == RAN
