"""What `make package` writes, made once for a test run."""

import dataclasses
import functools
import re
import subprocess
from pathlib import Path
from typing import Self

from support.deps import BUILD, ROOT


@dataclasses.dataclass
class Packages:
    tarball: Path
    shim_archive: Path
    spin_archive: Path
    deb: Path
    rpm: Path
    installer_image: Path
    installer_index: Path
    shim_resource: Path
    spin_resource: Path
    checksums: Path

    @classmethod
    def of(cls, build: Path, output: Path) -> Self:
        printed = subprocess.check_output([ROOT / "scripts/package", build, output], text=True).splitlines()
        endings = [r"/wherry-[^/]*\.gz", r"/containerd-shim-wasmtime-[^/]*", r"/containerd-shim-spin-[^/]*"]
        endings += [r"\.deb", r"\.rpm", r"-a..64\.tar", r"\.\d+\.tar", r"/shim\.yaml", r"/shim-spin\.yaml", "SUMS"]
        return cls(*(next(Path(path) for path in printed if re.search(f"{ending}$", path)) for ending in endings))


@functools.cache
def packages() -> Packages:
    return Packages.of(BUILD, BUILD / "packages")
