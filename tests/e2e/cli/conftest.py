from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.deps import shim_path
from support.host import Host
from support.tool import wherry


@pytest.fixture
def shim_dir(tmp_path: Path) -> Path:
    """A folder that is on no PATH, with just the Wasmtime shim."""
    folder = tmp_path / "shims"
    folder.mkdir()
    (folder / shim_path("wasmtime").name).symlink_to(shim_path("wasmtime"))
    return folder


@pytest.fixture
def config(tmp_path: Path) -> Path:
    """The place for a main file, in a folder of its own."""
    (tmp_path / "etc").mkdir()
    return tmp_path / "etc/config.toml"


@pytest.fixture
def install(config: Path, shim_dir: Path) -> Callable[..., str]:
    return lambda *flags: str(wherry("install", "--config", config, "--shim-dir", shim_dir, *flags))


@pytest.fixture
def bare_host() -> Iterator[Host]:
    """A host with no containerd."""
    with Host() as host:
        yield host
