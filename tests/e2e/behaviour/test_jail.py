"""Each confinement of the jail, as the guest and the kernel see it."""

import json
import os
import stat

import pytest

from support import kernel, specs
from support.deps import ROOT, need
from support.guests import guest
from support.images import Link, rootfs_image
from support.leaks import descriptors
from support.marks import one_engine
from support.protocols import RpcError
from support.specs import bind, mount
from support.tasks import PROBE

on_kernel = pytest.mark.kernel
MAPPING = [{"containerID": 0, "hostID": 100_000, "size": 65536}]
USER_NAMESPACE = {
    "linux": {"namespaces": [*specs.namespaces(), {"type": "user"}], "uidMappings": MAPPING, "gidMappings": MAPPING}
}


def test_the_guest_sees_its_root_and_not_the_hosts(tasks):
    listed = tasks.run(PROBE, "ls", "/").stdout.split()
    assert {"bin", "dev", "probe.wasm"} <= set(listed) and not {"usr", "var", "tmp"} & set(listed)


@pytest.mark.parametrize("path", ["/proc/self/mem", "/proc/1/environ", "/sys/kernel/notes"])
def test_the_guest_cannot_reach_the_process_that_runs_it(tasks, path):
    done = tasks.run(PROBE, "peek", path)
    assert (done.returncode, done.stdout) == (1, "")
    assert path in done.stderr


@one_engine
@on_kernel
def test_procfs_and_sysfs_stay_out_of_reach_inside_a_volume(tasks, host):
    volume = host.new_dir()
    (volume / "note").write_text("visible\n")
    for kind in "proc", "sysfs":
        host.run("mount", "--mkdir", "-t", kind, kind, volume / kind)
    try:
        task = tasks.idle(first=["cat", "/data/note"], spec={"mounts": [bind(volume, "/data")]})
        assert task.stdout.so_far().startswith("visible")
        for path in "/data/proc/version", "/data/sysfs/kernel/notes":
            assert task.exec(PROBE, "peek", path).finish().returncode == 1
        task.close()
    finally:
        host.run("umount", volume / "proc", volume / "sysfs")


@one_engine
@on_kernel
def test_namespaces_are_new_and_nothing_of_the_shim_is_inherited(tasks, host):
    tasks.env["NODE_SECRET"] = "not for guests"
    spec = {"hostname": "inside", "linux": {"namespaces": [*specs.namespaces(), {"type": "cgroup"}]}}
    task = tasks.idle(spec=spec)
    inside, outside = kernel.namespaces(host.proc(task.pid)), kernel.namespaces(host.proc(task.shim_pid))
    assert {kind for kind in inside if inside[kind] == outside[kind]} == {"user"}
    assert host.run("nsenter", "-t", task.pid, "--uts", "uname", "-n").stdout == "inside\n"
    assert "UP" in host.run("nsenter", "-t", task.pid, "--net", "ip", "link", "show", "lo").stdout.partition(">")[0]
    assert b"NODE_SECRET" not in (host.proc(task.pid) / "environ").read_bytes()
    for target in descriptors(host, task.pid):
        assert not target.startswith(("/sys", "/proc", "/run", "/var/lib"))


@one_engine
@on_kernel
def test_the_user_groups_limits_and_score_are_the_specs(tasks, host):
    process = {
        "user": {"uid": 1000, "gid": 2000, "additionalGids": [3000, 4000], "umask": 0o077},
        "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 100, "hard": 200}],
        "oomScoreAdj": 900,
    }
    task = tasks.idle(first=["write", "/dev/shm/mine", "x"], spec={"process": process})
    proc = host.proc(task.pid)
    status = kernel.status(proc)
    assert (status["Uid"], status["Gid"], status["Groups"]) == ("1000 " * 3 + "1000", "2000 " * 3 + "2000", "3000 4000")
    assert (int(status["CapEff"], 16), int(status["CapPrm"], 16), status["NoNewPrivs"]) == (0, 0, "1")
    assert "Max open files 100 200" in " ".join((proc / "limits").read_text().split())
    assert (proc / "oom_score_adj").read_text() == "900\n"
    made = (proc / "root/dev/shm/mine").stat()
    assert (made.st_uid, made.st_gid, made.st_mode & 0o077) == (1000, 2000, 0)


def test_file_permissions_hold_for_a_user_who_is_not_root(tasks):
    task = tasks.bundle(PROBE, "cat", "/secret", files={"secret": "x"}, spec={"process": {"user": {"uid": 1000}}})
    (task.rootfs / "secret").chmod(0o600)
    task.create()
    task.start()
    assert task.finish().stderr == "/secret: Permission denied\n"


@one_engine
@on_kernel
def test_seccomp_filters_the_guests_calls(tasks, host):
    rule = {"names": ["getdents64"], "action": "SCMP_ACT_ERRNO", "errnoRet": 1}
    spec = {"linux": {"seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}}}
    assert "bin" not in tasks.run(PROBE, "ls", "/", spec=spec).stdout
    assert kernel.status(host.proc(tasks.idle(spec=spec).pid))["Seccomp"] == "2"


@pytest.mark.both_containerds
def test_a_guest_runs_under_containerds_default_seccomp_profile(ctr):
    image = rootfs_image({"probe.wasm": guest("probe.c")})
    done = ctr.run(image, PROBE, "write", "/note", "kept", "cat", "/note", "sleep", "1", flags=["--seccomp"])
    assert (done.returncode, done.stdout) == (0, "kept")


@on_kernel
def test_a_read_only_root_leaves_volumes_writable(tasks, host):
    writable, fixed = host.new_dir(), host.new_dir()
    spec = {"root": {"readonly": True}, "mounts": [bind(writable, "/rw"), bind(fixed, "/ro", "ro")]}
    task = tasks.idle(first=["write", "/rw/note", "kept"], spec=spec)
    assert (writable / "note").read_text() == "kept"
    for path in "/note", "/ro/note":
        assert task.exec(PROBE, "write", path, "x").finish().stderr.startswith(f"{path}: ")
    assert not (task.rootfs / "note").exists() and not (fixed / "note").exists()


@one_engine
@on_kernel
def test_masked_and_read_only_paths(tasks):
    files = {"secret": "hidden", "private/key": "hidden", "etc/setting": "fixed"}
    paths = {"maskedPaths": ["/secret", "/private", "/absent"], "readonlyPaths": ["/etc", "/absent"]}
    commands = "cat", "/secret", "ls", "/private", "cat", "/etc/setting", "write", "/etc/setting", "x"
    done = tasks.run(PROBE, *commands, files=files, spec={"linux": paths})
    assert (done.returncode, done.stdout) == (1, "fixed") and done.stderr.startswith("/etc/setting: ")


@one_engine
@on_kernel
def test_mounts_get_their_options(tasks, host):
    task = tasks.idle(
        spec={"mounts": [mount("/a/b", "tmpfs", "noexec nosuid size=64k"), bind(host.new_dir(), "/c", "nodev")]}
    )
    mounts = kernel.mounts(host.proc(task.pid))
    assert {"tmpfs", "noexec", "nosuid"} <= set(mounts["/a/b"]) and "nodev" in mounts["/c"]
    space = os.statvfs(host.proc(task.pid) / "root/a/b")
    assert space.f_blocks * space.f_frsize == 64 << 10
    assert not {"proc", "sysfs", "cgroup", "cgroup2"} & {details[0] for details in mounts.values()}


@one_engine
@on_kernel
@pytest.mark.parametrize(("propagation", "arrives"), [("rslave", True), ("rprivate", False)])
def test_a_later_mount_of_the_host_follows_the_volumes_propagation(tasks, host, propagation, arrives):
    volume = host.new_dir()
    spec = {"mounts": [bind(volume, "/data", propagation)], "linux": {"rootfsPropagation": "rslave"}}
    task = tasks.idle(spec=spec)
    host.run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", volume / "later")
    try:
        assert ("/data/later" in kernel.mounts(host.proc(task.pid))) == arrives
    finally:
        host.run("umount", volume / "later")


@one_engine
@on_kernel
def test_a_volume_that_is_private_only_at_its_top_gets_no_later_mount_beneath(tasks, host):
    volume = host.new_dir()
    host.run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", volume / "inner")
    try:
        task = tasks.idle(spec={"mounts": [bind(volume, "/data", "private")]})
        host.run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", volume / "inner/later")
        assert [path for path in kernel.mounts(host.proc(task.pid)) if "inner" in path] == ["/data/inner"]
    finally:
        host.run("umount", "--recursive", volume / "inner")


@on_kernel
def test_procfs_and_sysfs_stay_out_of_reach_when_they_arrive_later(tasks, host):
    volume = host.new_dir()
    task = tasks.idle(spec={"mounts": [bind(volume, "/data", "rslave")], "linux": {"rootfsPropagation": "rslave"}})
    kinds = "proc", "sysfs", "tmpfs"
    for kind in kinds:
        host.run("mount", "--mkdir", "-t", kind, kind, volume / kind)
    try:
        host.write(volume / "tmpfs/note", "seen")
        assert task.exec(PROBE, "cat", "/data/tmpfs/note").finish().stdout == "seen"
        for path in "proc/version", "proc/self/maps", "proc/self/root/probe.wasm", "sysfs/kernel/notes":
            done = task.exec(PROBE, "peek", f"/data/{path}").finish()
            assert (done.returncode, done.stdout) == (1, ""), path
        assert task.exec(PROBE, "ls", "/data/proc").finish().stdout == ""
    finally:
        host.run("umount", *(volume / kind for kind in kinds))


@pytest.mark.engines("wasmedge")
def test_a_plugin_is_refused_beside_a_volume_that_receives_later_mounts(tasks, host):
    def run(propagation):
        return tasks.run(
            "/app.wasm",
            files={"app.wasm": guest(ROOT / "tests/e2e/plugins/sources/checksums.c")},
            options={"plugin_dirs": [str(need("wasmedge") / "plugins")]},
            spec={"mounts": [bind(host.new_dir(), "/data", propagation)]},
        )

    assert run("rprivate").returncode == 0
    with pytest.raises(RpcError, match='plugin, so the mount at "/data"'):
        run("rslave")


@one_engine
@on_kernel
def test_the_flags_of_a_file_system_apply_to_a_new_one_and_pass_on_a_bind(tasks, host):
    flags = "async sync dirsync nolazytime lazytime loud silent noiversion iversion mand nomand"
    mounts = [bind(host.new_dir(), "/bound", *flags.split(), "acl", "noacl"), mount("/new", "tmpfs", flags)]
    task = tasks.idle(first=["write", "/bound/note", "x"], spec={"mounts": mounts})
    [line] = (line for line in (host.proc(task.pid) / "mountinfo").read_text().splitlines() if " /new " in line)
    assert {"sync", "dirsync", "lazytime"} <= set(line.split()[-1].split(","))


@one_engine
def test_an_unknown_word_on_a_bind_is_refused(tasks, host):
    with pytest.raises(RpcError, match="nofuture"):
        tasks.create(PROBE, spec={"mounts": [bind(host.new_dir(), "/data", "nofuture")]})


@pytest.mark.parametrize("name", ["hosts", "resolv.conf"])
@pytest.mark.parametrize("restricted", [True, False])
def test_allowed_hosts_makes_the_files_of_name_lookup_read_only(tasks, host, name, restricted):
    source = host.new_dir() / name
    source.write_text("#a\n")
    task = tasks.idle(
        first=["cat", f"/etc/{name}"],
        # The image chooses where the mount lands.
        files={f"etc/{name}": Link("../elsewhere")},
        spec={"mounts": [bind(source, f"/etc//{name}", "rw")]},
        options={"allowed_hosts": ["example.test"]} if restricted else {},
    )
    assert task.stdout.so_far().startswith("#a\n")
    for path in f"/etc/{name}", "/elsewhere":
        assert task.exec(PROBE, "write", path, "#b").finish().returncode == (1 if restricted else 0)
    assert source.read_text() == ("#a\n" if restricted else "#b\n")


@one_engine
@on_kernel
def test_the_default_devices_work(tasks):
    done = tasks.run(PROBE, "write", "/dev/null", "x", "peek", "/dev/zero", "ls", "/dev")
    assert done.stdout.startswith("\0\0\0\0")
    assert {"null", "zero", "full", "random", "urandom", "tty"} <= set(done.stdout[4:].split())


@one_engine
@on_kernel
@pytest.mark.parametrize("allowed", [True, False])
def test_a_device_of_the_spec_opens_only_if_a_rule_allows_it(tasks, host, allowed):
    # /dev/net/tun: opening it changes nothing, and no default rule covers it.
    numbers = {"type": "c", "major": 10, "minor": 200}
    rules = [{"allow": False, "access": "rwm"}, *[{"allow": True, "access": "rw", **numbers}] * allowed]
    device = {"path": "/dev/extra/tun", "fileMode": 0o640, "uid": 7, "gid": 8, **numbers}
    task = tasks.idle(spec={"linux": {"devices": [device], "resources": {"devices": rules}}})
    node = (host.proc(task.pid) / "root/dev/extra/tun").stat()
    assert (node.st_mode, node.st_rdev, node.st_uid, node.st_gid) == (stat.S_IFCHR | 0o640, os.makedev(10, 200), 7, 8)
    stderr = task.exec(PROBE, "peek", "/dev/extra/tun").finish().stderr
    assert ("not permitted" in stderr) != allowed


@one_engine
@on_kernel
def test_sysctls_are_set_in_the_containers_namespaces(tasks, host):
    setting = "/proc/sys/net/ipv4/ip_default_ttl"
    task = tasks.idle(spec={"linux": {"sysctl": {"net.ipv4.ip_default_ttl": "33"}}})
    assert host.run("nsenter", "-t", task.pid, "--net", "cat", setting).stdout == "33\n"
    assert host.run("cat", setting).stdout == "64\n"


@one_engine
def test_a_sysctl_of_a_shared_namespace_is_refused(tasks, host):
    shared = [each for each in specs.namespaces() if each["type"] != "network"]
    with pytest.raises(RpcError, match="ip_default_ttl"):
        tasks.create(PROBE, spec={"linux": {"namespaces": shared, "sysctl": {"net.ipv4.ip_default_ttl": "33"}}})
    assert host.run("cat", "/proc/sys/net/ipv4/ip_default_ttl").stdout == "64\n"


@on_kernel
def test_a_user_namespace_maps_ids_and_idmapped_volumes(tasks, host):
    volume = host.new_dir()
    idmapped = bind(volume, "/data") | {"uidMappings": MAPPING, "gidMappings": MAPPING}
    task = tasks.bundle(PROBE, "write", "/data/note", "x", "idle", spec=USER_NAMESPACE | {"mounts": [idmapped]})
    host.run("chown", "-R", "100000:100000", task.rootfs)
    task.create()
    task.start()
    task.stdout.wait_for("ready")
    assert kernel.status(host.proc(task.pid))["Uid"].split()[0] == "100000"
    assert (volume / "note").stat().st_uid == 0
    assert task.exec(PROBE, "write", "/made", "x").finish().returncode == 0
    assert (task.rootfs / "made").stat().st_uid == 100_000


@one_engine
def test_a_pod_runs_in_a_user_namespace_through_cri(cri, host):
    ids = [{"host_id": 200_000, "container_id": 0, "length": 65536}]
    namespaces = {"pid": 1, "userns_options": {"mode": 0, "uids": ids, "gids": ids}}
    pod = cri.run_pod(linux={"security_context": {"namespace_options": namespaces}})
    container = cri.start(pod, rootfs_image({"probe.wasm": guest("probe.c")}), PROBE, "write", "/note", "x", "idle")
    cri.wait_for_log(container, "ready")
    pid = json.loads(cri.runtime.ContainerStatus(container_id=container, verbose=True).info["info"])["pid"]
    assert kernel.status(host.proc(pid))["Uid"].split()[0] == "200000"


@one_engine
@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"linux": {"intelRdt": {"closID": "x"}}}, "intelRdt"),
        ({"linux": {"futureConfinement": {"on": True}}}, "futureConfinement"),
        ({"process": {"scheduler": {"policy": "SCHED_IDLE"}}}, "scheduler"),
        ({"process": {"rlimits": [{"type": "RLIMIT_FUTURE", "soft": 1, "hard": 1}]}}, "RLIMIT_FUTURE"),
        ({"process": {"apparmorProfile": "absent-profile"}}, "(?i)apparmor"),
        ({"linux": {"seccomp": {"defaultAction": "SCMP_ACT_FUTURE"}}}, "SCMP_ACT_FUTURE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_confinement_that_cannot_be_applied_is_refused_by_name(tasks, changes, field):
    with pytest.raises(RpcError, match=field):
        tasks.run(PROBE, spec=changes)
