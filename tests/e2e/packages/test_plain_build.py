"""CMake alone, as a packager runs it: no root, no apt, no network, and the distribution's own libraries."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support.clean_root import CleanRoot
from support.deps import ROOT, need, runtime_name
from support.host import Host

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs"]


def configure(build, *options, **env):
    # A folder stands in for the bridge, which only the build reads.
    command = ["cmake", "-S", ROOT, "-B", build, f"-DWHERRY_WASMTIME_BRIDGE={build}/none", *options]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def copy_of_the_sources(folder):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        # Without scripts/, so that CMake cannot call it.
        if (ROOT / name).is_file() and not name.startswith("scripts/"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_user_builds_on_debian_13_and_the_result_runs_a_guest():
    # Wasmtime and the objects of earlier runs are reused, which saves half an hour.
    objects = need("build-root").parent / "plain-build-ccache"
    objects.mkdir(exist_ok=True)
    shutil.chown(objects, NOBODY, NOBODY)
    with Host() as host:
        root = CleanRoot(host, need("build-root") / "root", bridge=need("wasmtime-bridge"), ccache=objects)
        assert root.run("sh", "-c", "command -v apt-get apt sudo", check=False).stdout == ""
        copy_of_the_sources(root.given / "source")
        (root.given / "build").mkdir()
        shutil.chown(root.given / "build", NOBODY, NOBODY)

        env = ["CXXFLAGS=-O0", "CMAKE_CXX_COMPILER_LAUNCHER=ccache", "CCACHE_DIR=/given/ccache"]
        cmake = [*AS_NOBODY, "env", *env, "cmake"]
        root.run(*cmake, "-S", "/given/source", "-B", "/given/build", "-DWHERRY_WASMTIME_BRIDGE=/given/bridge")
        root.run(*cmake, "--build", "/given/build", "--parallel", os.cpu_count(), timeout=3000)
        assert root.run("find", "/", "-xdev", "-user", NOBODY).stdout == ""

        root.run("cmake", "--install", "/given/build", "--component", "runtime")
        assert "libseccomp.so" in root.run("ldd", "/usr/local/bin/containerd-shim-wasmtime-v1").stdout
        image = root.start_containerd()
        assert root.run("ctr", "run", "--rm", "--runtime", runtime_name("wasmtime"), image, "app").stdout == "hello\n"


def test_all_that_is_missing_is_named_at_once(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ["INCLUDE", "LIBRARY", "PACKAGE"]]
    done = configure(tmp_path, f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DWHERRY_ENGINES=wasmtime;wasmedge", *nowhere)
    assert done.returncode != 0
    report = done.stderr.partition("Wherry needs these")[2]
    named = set(re.findall(r"Debian(?: 13)?: ([\w-]+)", report))
    assert named >= {"libseccomp-dev", "libprotobuf-dev", "libfmt-dev", "libcli11-dev", "libwasmedge-dev"}
    assert "protobuf-compiler" not in named


def flags_of_a_build(build, **env):
    """The compiler's for a file of the library, and the linker's for the shim."""
    done = configure(build, "-GUnix Makefiles", **env)
    assert done.returncode == 0, done.stderr
    commands = json.loads((build / "compile_commands.json").read_text())
    compiler = next(each["command"] for each in commands if "/src/jail/" in each["file"])
    linker = (build / "engines/wasmtime/CMakeFiles/containerd-shim-wasmtime-v1.dir/link.txt").read_text()
    return compiler.split(), linker.split()


def test_without_flags_the_build_is_optimised_and_hardened(tmp_path):
    compiler, linker = flags_of_a_build(tmp_path, CXXFLAGS="", LDFLAGS="")
    assert {"-O3", "-fstack-protector-strong", "-D_FORTIFY_SOURCE=2", "-D_GLIBCXX_ASSERTIONS"} <= set(compiler)
    assert any("-z,relro,-z,now" in flag for flag in linker)


def test_a_packagers_flags_are_not_overridden(tmp_path):
    given = ["-Os", "-fstack-protector-all", "-D_FORTIFY_SOURCE=3"]
    compiler, linker = flags_of_a_build(tmp_path, CXXFLAGS=" ".join(given), LDFLAGS="-pie")
    assert [flag for flag in compiler if flag.startswith(("-O", "-fstack-protector", "-D_FORTIFY"))] == given
    assert "-pie" in linker
    assert "-no-pie" not in linker


def test_bridge_of_other_sources_is_refused(tmp_path):
    sources = shutil.copytree(ROOT / "engines/wasmtime/bridge", tmp_path / "bridge", ignore=lambda *_: ["target"])
    command = [ROOT / "engines/wasmtime/build-bridge", tmp_path / "output", need("wasmtime-bridge")]
    subprocess.run(command, cwd=sources, check=True)
    assert (tmp_path / "output/include/wasmtime.h").exists()

    with open(sources / "src/lib.rs", "a") as source:
        source.write("\n")
    done = subprocess.run(command, cwd=sources, capture_output=True, text=True)
    assert done.returncode == 1
    assert "present sources" in done.stderr
