"""Components that real toolchains build from tests/guests/components and examples/."""

from pathlib import Path

from support.deps import need


def rust(name: str) -> Path:
    """A guest of tests/guests/components/rust/guests, or `http_service` for the example."""
    return need("rust-components") / f"{name}.wasm"


def python() -> Path:
    """A WASI 0.2 handler of more than 10 MB, by componentize-py."""
    return need("python-component") / "app.wasm"


def javascript() -> Path:
    """A WASI 0.2 handler of more than 10 MB, by jco."""
    return need("javascript-component") / "app.wasm"
