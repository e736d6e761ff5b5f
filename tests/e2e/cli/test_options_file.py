"""/etc/wherry/ENGINE.toml: the shims and the tool read it alike, and a runtime's table overrides it key by key."""

import json

import pytest

from support import kernel
from support.cri import Cri
from support.ctr import Ctr
from support.deps import shim_path
from support.guests import guest
from support.images import rootfs_image
from support.marks import one_engine
from support.protocols import RpcError

READ_ONLY = 'preopens = ["/:ro"]\n'
WRITE = "/probe.wasm", "write", "/note", "text"


def image():
    return rootfs_image({"probe.wasm": guest("probe.c")})


def options_file(engine):
    return f"/etc/wherry/{engine}.toml"


@pytest.mark.both_containerds
def test_the_file_holds_for_each_new_container_and_a_table_overrides_only_its_own_keys(new_containerd, engine):
    containerd = new_containerd()
    containerd.add_runtime("other-keys", engine, BinaryName="shim", stack_size="1MiB")
    containerd.add_runtime("same-key", engine, preopens=["/"])
    containerd.add_runtime("by-path", engine, ConfigPath=str(containerd.options_file({"stack_size": "1MiB"})))
    containerd.start()
    cri = Cri(containerd, engine)

    def may_write(handler):
        return cri.wait(cri.start(cri.run_pod(handler), image(), *WRITE)).exit_code == 0

    assert may_write(engine)
    containerd.host.write(options_file(engine), "\ufeff# As Windows saves it.\r\n" + READ_ONLY.replace("\n", "\r\n"))
    assert [name for name in (engine, "other-keys", "same-key", "by-path") if may_write(name)] == ["same-key"]
    with pytest.raises(RpcError, match="more than the node allows"):
        cri.run_pod("other-keys", annotations={"wherry/preopens": "/"})
    cri.remove_pods()


@one_engine
@pytest.mark.parametrize(
    ("text", "cause"), [("netwrok = false\n", "netwrok"), ("\nnetwork =\n", "line 2"), (None, "Is a directory")]
)
def test_a_bad_file_fails_the_container_by_its_name(new_containerd, engine, text, cause):
    containerd = new_containerd()
    host, path = containerd.host, options_file(engine)
    host.write(path if text else f"{path}/inside", text or "")
    containerd.start()
    done = Ctr(containerd, engine).run(image(), *WRITE)
    assert done.returncode != 0 and path in done.stderr and cause in done.stderr
    assert path in host.run("wherry", "inspect", guest("probe.c")).stdout


@one_engine
def test_a_pod_in_a_user_namespace_runs_with_the_file_and_not_with_a_table(new_containerd, engine):
    containerd = new_containerd()
    host = containerd.host
    containerd.add_runtime("with-table", engine, preopens=["/:ro"])
    host.write(options_file(engine), 'preopens = ["/:ro", "/data"]\n')
    containerd.start()
    cri = Cri(containerd, engine)
    ids = [{"host_id": 200000, "container_id": 0, "length": 65536}]
    linux = {"security_context": {"namespace_options": {"pid": 1, "userns_options": {"uids": ids, "gids": ids}}}}
    # As kubelet asks for a volume.
    volume = {"container_path": "/data", "host_path": str(host.new_dir()), "uidMappings": ids, "gidMappings": ids}

    def start(handler, *command):
        return cri.start(cri.run_pod(handler, linux=linux), image(), *command, mounts=[volume])

    container = start(engine, "/probe.wasm", "write", "/data/note", "text", "idle")
    cri.wait_for_log(container, "ready")
    assert kernel.status(host.proc(cri.pid(container)))["Uid"].split()[0] == "200000"
    assert cri.exec(container, *WRITE).exit_code == 1
    with pytest.raises(RpcError, match="failed to get runtime v2 options"):
        start("with-table", *WRITE)
    cri.remove_pods()


@pytest.mark.engines("wasmtime")
def test_the_cache_commands_follow_the_file(bare_host, engine):
    host, shims = bare_host, bare_host.new_dir("shims")
    (shims / shim_path(engine).name).symlink_to(shim_path(engine))
    host.write(options_file(engine), 'cache_dir = "/var/cache/other"\n')
    host.run("wherry", "cache", "warm", "--shim-dir", shims, guest("probe.c"))
    listed = json.loads(host.run("wherry", "cache", "list", "--json").stdout)
    assert {entry["folder"] for entry in listed} == {"/var/cache/other"}
    assert not host.path("/var/cache/wherry").exists()
