"""The tarball and the .deb, each in a root that has no build tools and no checkout."""

import os
import re
import shutil
import subprocess
import tarfile

import pytest

from support.containerd import ADDRESS, CONFIG
from support.deps import ROOT, built_engines, need, runtime_name
from support.guests import guest
from support.host import Host
from support.packages import packages
from support.wait import wait_for

INSTALL = {"tarball": ["tar", "-C", "/usr/local", "-xzf"], "deb": ["dpkg", "--install"]}
# pivot_root, since a jail cannot be built inside a chroot.
ENTER_CLEAN_ROOT = """
mkdir -p /run/clean/upper /run/clean/work /run/clean/root
mount -t overlay -o "lowerdir=$1,upperdir=/run/clean/upper,workdir=/run/clean/work" overlay /run/clean/root
cd /run/clean/root
mkdir -p given var/lib/containerd machine
for folder in proc sys dev; do mount --rbind /$folder $folder; done
for folder in run var/lib/containerd; do mount -t tmpfs tmpfs $folder; done
mount --bind "$2" given
pivot_root . machine
/given/busybox umount -l /machine
touch /given/entered
exec sleep infinity
"""


def packaged_engines():
    """Wasmer's shim is a build option, which no package holds."""
    return [engine for engine in built_engines() if engine != "wasmer"]


class CleanRoot:
    """Minimal Debian with the .deb's dependencies, and containerd. Files in `given` appear at /given."""

    def __init__(self, host, files):
        self.host = host
        self.given = host.new_dir()
        programs = [need("containerd-2") / "bin" / name for name in ["containerd", "ctr"]]
        for each in [*programs, need("busybox") / "bin/busybox", guest("probe.c")]:
            shutil.copy(each, self.given)
        host.daemon("root", "unshare", "--mount", "sh", "-ec", ENTER_CLEAN_ROOT, "sh", files, self.given)
        wait_for((self.given / "entered").exists, (host.dir / "root.log").read_text)
        (pid,) = (pid for pid, command in host.processes().items() if command == ["sleep", "infinity"])
        self.path = host.proc(pid) / "root"
        self._enter = ["nsenter", "-t", pid, "-m", "env", "-i", "PATH=/usr/local/bin:/usr/bin:/usr/sbin:/given"]

    def run(self, *command, **options):
        return self.host.run(*self._enter, *command, **options)

    def start(self, name, *command):
        return self.host.daemon(name, *self._enter, *command)

    def install(self, kind):
        package = getattr(packages(), kind)
        shutil.copy(package, self.given / kind)
        self.run(*INSTALL[kind], f"/given/{kind}")


@pytest.fixture
def root():
    depends = subprocess.check_output(["dpkg-deb", "--field", packages().deb, "Depends"], text=True)
    env = os.environ | {"WHERRY_ROOT_PACKAGES": re.sub(r"\(.*?\)|\s", "", depends)}
    files = subprocess.check_output([ROOT / "scripts/need", "clean-root"], env=env, text=True).strip()
    with Host() as host:
        yield CleanRoot(host, f"{files}/root")


@pytest.mark.parametrize("kind", INSTALL)
def test_installs_runs_guests_and_upgrades_under_them(root, kind):
    assert root.run("sh", "-c", "command -v cc make cmake cargo wherry", check=False).stdout == ""
    root.install(kind)
    root.run("wherry", "install")
    root.start("containerd", "containerd")
    wait_for((root.path / ADDRESS[1:]).exists, "containerd")
    root.run("wherry", "pack", "/given/probe.wasm", "-t", "wherry.test/probe:1", "-o", "/tmp/probe.tar")
    root.run("ctr", "images", "import", "/tmp/probe.tar")

    for engine in packaged_engines():
        assert runtime_name(engine) in (root.path / CONFIG[1:]).read_text()
        run = ["ctr", "run", "--rm", "--runtime", runtime_name(engine), "wherry.test/probe:1"]
        log = root.host.dir / f"{engine}.log"
        running = root.start(engine, *run, engine, "probe.wasm", "idle")
        wait_for(lambda log=log: "ready" in log.read_text(), log.read_text)

        root.install(kind)
        assert root.run("ctr", "tasks", "exec", "--exec-id=check", engine, "#health").stdout == "healthy\n"
        assert root.run(*run, "new").stdout == "hello\n"
        root.run("ctr", "tasks", "kill", engine)
        assert running.wait() == 143


def test_removing_the_deb_leaves_no_file(root):
    before = root.run("find", "/usr", "/etc").stdout
    root.install("deb")
    root.run("dpkg", "--purge", "wherry")
    assert sorted(root.run("find", "/usr", "/etc").stdout.splitlines()) == sorted(before.splitlines())


def test_tarball_holds_the_programs_completions_and_licences():
    with tarfile.open(packages().tarball) as tarball:
        members = {each.name: each for each in tarball}
        licences = tarball.extractfile("share/doc/wherry/third-party-licences").read().decode(errors="replace")
    assert members.keys() >= {
        *(f"bin/containerd-shim-{engine}-v1" for engine in packaged_engines()),
        "bin/wherry",
        "bin/oci-tar-builder",
        "share/bash-completion/completions/wherry",
        "share/zsh/vendor-completions/_wherry",
        "share/fish/vendor_completions.d/wherry.fish",
        "share/doc/wherry/copyright",
    }
    assert all(each.uid == 0 and (each.issym() or not each.mode & 0o6022) for each in members.values())
    named = {name.lower() for name in re.findall(r"^======== (\S+)", licences, re.MULTILINE)}
    assert named >= {"libseccomp", "protobuf", "libarchive", *packaged_engines()}
