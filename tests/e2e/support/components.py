"""Components that real toolchains build from tests/guests/components and examples/."""

import subprocess
from pathlib import Path

from support.deps import cached, need


def rust(name: str) -> Path:
    """A guest of tests/guests/components/rust/guests, or `http_service` for the example."""
    return need("rust-components") / f"{name}.wasm"


def python() -> Path:
    """A WASI 0.2 handler of more than 10 MB, by componentize-py."""
    return need("python-component") / "app.wasm"


def javascript() -> Path:
    """A WASI 0.2 handler of more than 10 MB, by jco."""
    return need("javascript-component") / "app.wasm"


def assemble(text: str, name: str = "app") -> Path:
    """The binary of a component's text."""

    def make(output: Path) -> None:
        assembler = need("component-tools") / "bin/assemble"
        output.write_bytes(subprocess.run([assembler], input=text.encode(), stdout=subprocess.PIPE, check=True).stdout)

    return cached(f"{name}.wasm", [text], make)
