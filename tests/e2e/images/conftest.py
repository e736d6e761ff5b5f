from collections.abc import Iterator
from pathlib import Path

import pytest
from image_kit import saying

from support.host import Host
from support.registry import Registry


@pytest.fixture
def app(tmp_path: Path) -> Path:
    path = tmp_path / "app.wasm"
    path.write_bytes(saying("app"))
    return path


@pytest.fixture
def registry(host: Host) -> Iterator[Registry]:
    started = Registry(host)
    yield started
    started.stop()
