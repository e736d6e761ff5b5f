"""Components that real toolchains build from tests/guests and examples/."""

import subprocess
from pathlib import Path

from support.deps import ROOT, cached, need


def rust(name: str) -> Path:
    """A guest of tests/guests/components/rust/guests, or `http_service` for the example."""
    return need("rust-components") / f"{name}.wasm"


def interface_user(name: str = "user") -> Path:
    """A guest of tests/guests/components/interfaces/guests. src/lib.rs there lists the requests."""
    return need("interface-users") / f"{name}.wasm"


def python() -> Path:
    """A WASI 0.2 handler of more than 10 MB, by componentize-py."""
    return need("python-component") / "app.wasm"


def javascript() -> Path:
    """A WASI 0.2 handler of more than 10 MB, by jco."""
    return need("javascript-component") / "app.wasm"


def service(name: str) -> Path:
    """`flask`, `hono` or `rust`. tests/guests/services/README.md lists their routes."""
    return need(f"{name}-service") / "service.wasm"


def lasting_cache() -> dict[str, str | bool]:
    """Options for optimised code in a cache that outlives the test's host, since a service takes long to compile."""
    return {"cache_dir": str(need("test-host").parent / "compiled"), "cache_size": "1GiB", "wait_for_compile": True}


def assemble(text: str, name: str = "app") -> Path:
    """The binary of a component's text."""

    def make(output: Path) -> None:
        assembler = need("component-tools") / "bin/assemble"
        output.write_bytes(subprocess.run([assembler], input=text.encode(), stdout=subprocess.PIPE, check=True).stdout)

    return cached(f"{name}.wasm", [text], make)


def crashing(as_component: bool) -> bytes:
    """crash.c with its DWARF. It exports `crash`."""
    source = (ROOT / "tests/guests/components/crash.c").read_bytes()

    def make(output: Path) -> None:
        need("guest-tools")
        clang = "clang-19", "--target=wasm32", "-g", "-nostdlib", "-Wl,--no-entry", "-xc", "-", "-o", str(output)
        subprocess.run(clang, input=source, check=True)

    module = cached("crash.wasm", [source], make).read_bytes()
    if not as_component:
        return module
    lift = '(core instance $i (instantiate $m)) (func (export "crash") (canon lift (core func $i "crash")))'
    stand_in = '(core module $m (func (export "crash")))'
    # Text cannot hold DWARF, so the module takes the place of the first section, which is the stand-in.
    component = assemble(f"(component {stand_in} {lift})").read_bytes()
    size = bytes([len(module) & 0x7F | 0x80, len(module) >> 7])
    return component[:9] + size + module + component[10 + component[9] :]
