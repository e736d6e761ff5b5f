"""The packages, in a root that has no build tools and no checkout."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile

import pytest

from support import spin
from support.clean_root import CleanRoot
from support.containerd import CONFIG
from support.deps import BIN, ROOT, built_engines, runtime_name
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
    env = os.environ | {"WHERRY_ROOT_PACKAGES": re.sub(r"\(.*?\)|\s", "", depends) or "libc6"}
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
        "bin/containerd-shim-spin-v2",
        "bin/wherry",
        "bin/oci-tar-builder",
        "share/bash-completion/completions/wherry",
        "share/zsh/vendor-completions/_wherry",
        "share/fish/vendor_completions.d/wherry.fish",
        "share/doc/wherry/copyright",
    }
    assert all(each.uid == 0 and (each.issym() or not each.mode & 0o6022) for each in members.values())
    named = {name.lower() for name in re.findall(r"^======== (\S+)", licences, re.MULTILINE)}
    assert named >= {"glibc", "curl", "dbus", "libseccomp", "protobuf", "libarchive", *packaged_engines()}
    assert named >= {"redis", "tokio-postgres", "wit-component", "wasi-preview1-component-adapter-provider"}


def test_the_rpm_installs_the_tarballs_files_and_leaves_none(tmp_path):
    def files():
        return {str(path.relative_to(tmp_path / "usr")) for path in tmp_path.glob("usr/**/*") if not path.is_dir()}

    rpm = ["rpm", "--root", tmp_path, "--dbpath", "/database"]
    subprocess.run([*rpm, "--install", "--nodeps", "--excludedocs", packages().rpm], check=True)
    with tarfile.open(packages().tarball) as tarball:
        expected = {each.name for each in tarball if not each.isdir()}
    assert files() == {name.replace("zsh/vendor-completions", "zsh/site-functions") for name in expected}
    subprocess.run([tmp_path / "usr/bin/containerd-shim-wasmtime-v1", "-v"], check=True)
    subprocess.run([*rpm, "--verify", "--nodeps", "--nouser", "--nogroup", "wherry"], check=True)
    subprocess.run([*rpm, "--erase", "wherry"], check=True)
    assert files() == set()


def test_the_packages_ask_for_no_more_than_glibc_2_34():
    deb = subprocess.check_output(["dpkg-deb", "--field", packages().deb, "Depends"], text=True)
    rpm = subprocess.check_output(["rpm", "--query", "--requires", "--package", packages().rpm], text=True)
    expected = ["2.34"] * 2 if "wasmedge" in packaged_engines() else []
    assert re.findall(r"libc6? \(?>= ([\d.]+)", deb + rpm) == expected


def unpack_as_runtime_class_manager(root, resource, archive):
    """It copies one file to the node, names the handler after it, and gives its path as the runtime."""
    text = resource.read_text()
    (checksum,) = re.findall(rf'location: "DOWNLOADS/{re.escape(archive.name)}", sha256: "(\w+)"', text)
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == checksum
    name = re.search(r"^metadata:\n  name: (.*)", text, re.MULTILINE)[1]
    assert f"handler: {name}\n" in text
    subprocess.run(["tar", "-C", root.given, "-xzf", archive, f"containerd-shim-{name}"], check=True)
    return f"/given/containerd-shim-{name}"


def test_runtime_class_manager_finds_each_shim_in_an_archive_of_the_stated_checksum(root):
    shutil.copy(BIN / "wherry", root.given)
    shim = unpack_as_runtime_class_manager(root, packages().shim_resource, packages().shim_archive)
    assert root.run("ctr", "run", "--rm", "--runtime", shim, root.start_containerd(), "app").stdout == "hello\n"
    shim = unpack_as_runtime_class_manager(root, packages().spin_resource, packages().spin_archive)
    assert root.serve_spin_app(shim).get().text == spin.HELLO


def test_the_checksums_cover_every_package():
    made = vars(packages()).values()
    checked = subprocess.check_output(
        ["sha256sum", "--check", "SHA256SUMS"], cwd=packages().checksums.parent, text=True
    )
    assert {f"{path.name}: OK" for path in made if path != packages().checksums} <= set(checked.splitlines())
