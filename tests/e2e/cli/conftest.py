from pathlib import Path

import pytest

from support.deps import shim_path


@pytest.fixture
def shim_dir(tmp_path: Path) -> Path:
    """A folder that is on no PATH, with just the Wasmtime shim."""
    folder = tmp_path / "shims"
    folder.mkdir()
    (folder / shim_path("wasmtime").name).symlink_to(shim_path("wasmtime"))
    return folder
