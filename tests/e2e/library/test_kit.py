"""scripts/test-shim: the behaviour tests, for any maker's shim."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support import kit
from support.deps import ROOT, need, shim_path
from support.projects import build_outside

OUTSIDE_PROJECT = """cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES C CXX)
find_package(wherry REQUIRED)
find_package(iwasm REQUIRED)
file(GLOB sources wamr/*.cpp)
add_executable(containerd-shim-wamr-v1 ${sources})
target_link_libraries(containerd-shim-wamr-v1 PRIVATE wherry::wherry wherry::wat wherry::lean iwasm::vmlib)
install(TARGETS containerd-shim-wamr-v1)
"""


def run_kit(shim, *flags):
    without_a_build = os.environ | {"WHERRY_BUILD": "/nonexistent"}
    command = [ROOT / "scripts/test-shim", shim, "-p", "no:cacheprovider", *flags]
    return subprocess.run(command, env=without_a_build, cwd="/", capture_output=True, text=True, check=False)


def passed(done):
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
    assert "skipped" not in done.stdout.splitlines()[-1]
    return int(re.findall(r"(\d+) passed", done.stdout)[-1])


def test_a_shim_without_wasi_passes_what_suits_it_and_hears_of_the_rest(greeter_shim):
    done = run_kit(greeter_shim, "-v")
    assert passed(done) >= 10
    assert "test_endless_recursion_is_a_trap[greeter] PASSED" in done.stdout
    for reason, example in [
        (kit.WASI, "test_arguments_arrive_unchanged"),
        (kit.COMPILER, "test_a_module_is_compiled_once_and_then_found"),
        ("they are for wasmtime alone", "test_the_shim_loads_only_the_c_library"),
    ]:
        assert re.search(rf"^Left out \d+ for greeter, because {reason}\n(  .*\n)*  .*::{example}$", done.stdout, re.M)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_wamr_engine_builds_on_the_installed_headers_alone_and_passes(tmp_path):
    engines, project = ROOT / "engines", tmp_path / "project"
    shutil.copytree(engines / "wamr", project / "wamr")
    assert sum(len(path.read_text().splitlines()) for path in (project / "wamr").iterdir()) <= 300
    # Only the declarations of the other engines' options, which it accepts.
    for header in engines / "shipped_options.h", *engines.glob("*/options.h"):
        copy = project / header.relative_to(engines)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(header, copy)
    (project / "CMakeLists.txt").write_text(OUTSIDE_PROJECT)
    done = run_kit(build_outside(project, tmp_path, need("wamr")) / "containerd-shim-wamr-v1")
    assert passed(done) >= 300
    reasons = set(re.findall(r"^Left out \d+ for wamr, because (.*)", done.stdout, re.M))
    assert {reason for reason in reasons if not reason.endswith(" alone")} == {kit.COMPILER, kit.BACKGROUND, kit.TOOL}


def test_a_shim_that_misbehaves_fails(bare_shim):
    done = run_kit(bare_shim, "-k", "recursion")
    assert done.returncode == 1 and "1 failed" in done.stdout


def test_a_shim_that_compiles_gets_the_tests_of_the_cache():
    done = run_kit(shim_path("wasmtime"), "-k", "compiled_once or background_compile")
    assert passed(done) == 1
    assert f"Left out 1 for wasmtime, because {kit.BACKGROUND}" in done.stdout


@pytest.mark.parametrize(
    ("name", "target", "complaint"),
    [
        ("shim", "wasmtime", "is not a file named containerd-shim-NAME-v1"),
        ("containerd-shim-other-v1", "wasmtime", "must be containerd-shim-wasmtime-v1"),
        ("containerd-shim-runc-v1", "runc", "does not describe itself"),
    ],
    ids=["no-shim", "misnamed", "another-library"],
)
def test_the_wrong_file_is_refused_with_the_reason(tmp_path, name, target, complaint):
    (tmp_path / name).symlink_to(shim_path(target))
    done = run_kit(tmp_path / name)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and complaint in done.stderr


def test_each_pattern_of_the_table_decides_some_test():
    folders = {ROOT / "tests/e2e" / pattern.partition("/")[0] for pattern in kit.NEEDS}
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "--engines=wasmtime", *folders]
    listed = re.findall(r"^tests/e2e/(\S+::\w+)", subprocess.check_output(command, cwd=ROOT, text=True), re.M)
    assert set(kit.NEEDS) - {kit.pattern_for(name) for name in listed} == set()
