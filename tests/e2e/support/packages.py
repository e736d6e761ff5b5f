"""What `make package` writes, made once for a test run."""

import dataclasses
import functools
import subprocess
from pathlib import Path

from support.deps import BUILD, ROOT


@dataclasses.dataclass
class Packages:
    tarball: Path
    deb: Path
    installer_image: Path


@functools.cache
def packages() -> Packages:
    paths = subprocess.check_output([ROOT / "scripts/package", BUILD], text=True).splitlines()
    by_suffix = {path.suffix: path for path in map(Path, paths)}
    return Packages(by_suffix[".gz"], by_suffix[".deb"], by_suffix[".tar"])
