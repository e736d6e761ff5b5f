"""Another distribution's files as the root of a part of a test host."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from support import spin
from support.containerd import ADDRESS
from support.deps import need
from support.guests import guest
from support.host import Arg, Host
from support.wait import wait_for

# pivot_root, since a jail cannot be built inside a chroot.
ENTER_CLEAN_ROOT = """
mkdir -p /run/clean/upper /run/clean/work /run/clean/root
mount -t overlay -o "lowerdir=$1,upperdir=/run/clean/upper,workdir=/run/clean/work" overlay /run/clean/root
cd /run/clean/root
mkdir -p given var/lib/containerd machine proc sys dev run etc tmp usr/local
for folder in proc sys dev; do mount --rbind /$folder $folder; done
for folder in run var/lib/containerd; do mount -t tmpfs tmpfs $folder; done
mount --rbind "$2" given
pivot_root . machine
/given/busybox umount -l /machine
exec /given/busybox sleep inf
"""


class CleanRoot:
    """A throwaway copy of `files`, with containerd. The files of `given`, and the `shared` folders, are in /given."""

    def __init__(self, host: Host, files: Arg, **shared: Path) -> None:
        self.host = host
        self.given = host.new_dir()
        programs = [need("containerd-2") / "bin" / name for name in ["containerd", "ctr"]]
        for each in [*programs, need("busybox") / "bin/busybox"]:
            shutil.copy(each, self.given)
        for name, folder in shared.items():
            host.run("mount", "--mkdir", "--bind", folder, self.given / name)
        host.daemon("root", "unshare", "--mount", "sh", "-ec", ENTER_CLEAN_ROOT, "sh", files, self.given)
        holder = ["/given/busybox", "sleep", "inf"]
        (self.pid,) = wait_for(
            lambda: [pid for pid, command in host.processes().items() if command == holder],
            (host.dir / "root.log").read_text,
        )
        self.path = host.proc(self.pid) / "root"
        search = "PATH=/usr/local/bin:/usr/bin:/usr/sbin:/given"
        self._enter: list[Arg] = ["env", "-i", search, "nsenter", "-t", self.pid, "-m"]

    def run(self, *command: Arg, **options: Any) -> subprocess.CompletedProcess[Any]:
        return self.host.run(*self._enter, *command, **options)

    def start(self, name: str, *command: Arg) -> subprocess.Popen[Any]:
        return self.host.daemon(name, *self._enter, *command)

    def start_containerd(self, *variables: str) -> str:
        """Returns the name of an image of the probe. Variables have the form NAME=VALUE."""
        self.start("containerd", "busybox", "env", *variables, "containerd")
        wait_for((self.path / ADDRESS[1:]).exists, "containerd")
        return self.import_guest(guest("probe.c"))

    def import_guest(self, wasm: Path) -> str:
        """Returns the name of its image, which the installed `wherry` has packed."""
        image = f"wherry.test/{wasm.stem}:1"
        shutil.copy(wasm, self.given)
        self.run("wherry", "pack", f"/given/{wasm.name}", "-t", image, "-o", f"/tmp/{wasm.stem}.tar")
        self.run("ctr", "images", "import", f"/tmp/{wasm.stem}.tar")
        return image

    def serve_spin_app(self, runtime: str) -> spin.Client:
        """Runs the Rust app, which the installed `wherry` packs, on the host's port 80."""
        image = "wherry.test/spin:1"
        spin.write_app(self.given / "spin", spin.manifest(spin.component("sdk5", route="/...")))
        self.run("wherry", "pack", "/given/spin/spin.toml", "-t", image, "-o", "/tmp/spin.tar")
        self.run("ctr", "images", "import", "/tmp/spin.tar")
        for name in "hosts", "resolv.conf":  # --net-host mounts them.
            (self.path / "etc" / name).touch()
        self.start("spin", "ctr", "run", "--rm", "--net-host", "--runtime", runtime, image, "spin", "/")
        log = self.host.dir / "spin.log"
        wait_for(lambda: "Serving HTTP" in log.read_text(), log.read_text)
        return spin.Client(self.host, ("127.0.0.1", 80))
