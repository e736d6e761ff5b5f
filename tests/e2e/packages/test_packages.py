"""The tarball and the .deb, each in a root that has no build tools and no checkout."""

import os
import re
import shutil
import subprocess
import tarfile

import pytest

from support.clean_root import CleanRoot
from support.containerd import CONFIG
from support.deps import ROOT, built_engines, runtime_name
from support.host import Host
from support.packages import packages
from support.wait import wait_for

INSTALL = {"tarball": ["tar", "-C", "/usr/local", "-xzf"], "deb": ["dpkg", "--install"]}


def packaged_engines():
    """The shims of Wasmer and WAMR are build options, which no package holds."""
    return [engine for engine in built_engines() if engine not in ("wasmer", "wamr")]


def install(root, kind):
    shutil.copy(getattr(packages(), kind), root.given / kind)
    root.run(*INSTALL[kind], f"/given/{kind}")


@pytest.fixture
def root():
    """Minimal Debian with the .deb's dependencies."""
    depends = subprocess.check_output(["dpkg-deb", "--field", packages().deb, "Depends"], text=True)
    env = os.environ | {"WHERRY_ROOT_PACKAGES": re.sub(r"\(.*?\)|\s", "", depends)}
    files = subprocess.check_output([ROOT / "scripts/need", "clean-root"], env=env, text=True).strip()
    with Host() as host:
        yield CleanRoot(host, f"{files}/root")


@pytest.mark.parametrize("kind", INSTALL)
def test_installs_runs_guests_and_upgrades_under_them(root, kind):
    assert root.run("sh", "-c", "command -v cc make cmake cargo wherry", check=False).stdout == ""
    install(root, kind)
    root.run("wherry", "install")
    image = root.start_containerd()

    for engine in packaged_engines():
        assert runtime_name(engine) in (root.path / CONFIG[1:]).read_text()
        run = ["ctr", "run", "--rm", "--runtime", runtime_name(engine), image]
        log = root.host.dir / f"{engine}.log"
        running = root.start(engine, *run, engine, "probe.wasm", "idle")
        wait_for(lambda log=log: "ready" in log.read_text(), log.read_text)

        install(root, kind)
        assert root.run("ctr", "tasks", "exec", "--exec-id=check", engine, "#health").stdout == "healthy\n"
        assert root.run(*run, "new").stdout == "hello\n"
        root.run("ctr", "tasks", "kill", engine)
        assert running.wait() == 143


def test_removing_the_deb_leaves_no_file(root):
    before = root.run("find", "/usr", "/etc").stdout
    install(root, "deb")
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
