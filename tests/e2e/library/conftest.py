from pathlib import Path

import pytest

from support.deps import ROOT, need
from support.projects import build_outside


@pytest.fixture(scope="session")
def greeter_shim(tmp_path_factory: pytest.TempPathFactory) -> Path:
    built = build_outside(ROOT / "examples/greeter-shim", tmp_path_factory.mktemp("greeter"), need("wasmedge") / "run")
    return built / "containerd-shim-greeter-v1"


@pytest.fixture(scope="session")
def bare_shim(tmp_path_factory: pytest.TempPathFactory) -> Path:
    built = build_outside(Path(__file__).with_name("bare-shim"), tmp_path_factory.mktemp("bare"))
    return built / "containerd-shim-bare-v1"
