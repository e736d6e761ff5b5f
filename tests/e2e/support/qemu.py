"""What the emulated machines share: starting QEMU, and running commands through a shell on its standard streams."""

import lzma
import select
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from support.deps import ROOT

KERNEL_ARGUMENTS = ["quiet", "panic=-1", "mitigations=off", "cryptomgr.notests", "cgroup_no_v1=all"]
# Where the VM sees the one folder that it may write to.
EXCHANGE = Path("/run/exchange")


def make_initramfs(tree: Path, busybox: Path, kernel_root: Path, modules: Sequence[str]) -> Path:
    """Adds BusyBox to the folder `tree`, and the named modules of `kernel_root`/lib/modules, and archives it."""
    shutil.copy(busybox / "bin/busybox", tree)
    (release,) = (kernel_root / "lib/modules").iterdir()
    listing = subprocess.check_output(
        ["modprobe", "-d", kernel_root, "-S", release.name, "--show-depends", "-a", *modules], text=True
    )
    files = dict.fromkeys(Path(line.split()[1]) for line in listing.splitlines() if line.startswith("insmod"))
    (tree / "modules").mkdir()
    for file in files:
        content = file.read_bytes()
        (tree / "modules" / file.stem).write_bytes(lzma.decompress(content) if file.suffix == ".xz" else content)
    (tree / "modules/order").write_text("".join(f"{file.stem}\n" for file in files))
    subprocess.run("find . | cpio --quiet -o -H newc >../initramfs.cpio", shell=True, cwd=tree, check=True)
    return tree.parent / "initramfs.cpio"


class VirtualMachine:
    def __init__(self, qemu: subprocess.Popen[bytes], folder: Path) -> None:
        self._qemu = qemu
        self._console = folder / "console"
        self._exchange = folder / "exchange"

    def read_line(self, timeout: float) -> str:
        assert self._qemu.stdout
        ready, _, _ = select.select([self._qemu.stdout], [], [], timeout)
        line = self._qemu.stdout.readline() if ready else b""
        if not line:
            raise RuntimeError(f"the VM does not answer; its console shows:\n{self._console.read_text('latin-1')}")
        return line.decode().strip()

    def run(self, command: Sequence[str], env: Mapping[str, str], timeout: int) -> tuple[int, str]:
        """Runs a command in the checkout, and gives its exit code and output."""
        assert self._qemu.stdin
        variables = [f"{name}={value}" for name, value in env.items()]
        words = ["timeout", "-k", "30", str(timeout), "env", "-C", str(ROOT), *variables, *command]
        self._qemu.stdin.write(f"{shlex.join(words)} </dev/null >{EXCHANGE}/output 2>&1; echo $?\n".encode())
        self._qemu.stdin.flush()
        return int(self.read_line(timeout + 120)), (self._exchange / "output").read_text(errors="replace")

    def pass_tests(self, python: str, options: Sequence[str], selection: Sequence[str], env: Mapping[str, str]) -> None:
        """Runs pytest inside, and asserts that each of the selected tests passes."""
        # Finding the tests takes minutes under emulation, so it is done here.
        collect = [sys.executable, "-m", "pytest", *options, *selection, "--collect-only", "-q"]
        tests = [line for line in subprocess.check_output(collect, cwd=ROOT, text=True).splitlines() if "::" in line]
        assert tests
        command = [python, "-m", "pytest", *options, "-v", "--timeout=900", "-p", "no:cacheprovider", *tests]
        code, output = self.run(command, env, timeout=3600)
        print(output)
        assert code == 0
        assert f" {len(tests)} passed" in output


@contextmanager
def emulate(command: Sequence[str], folder: Path, shares: Mapping[str, Path]) -> Iterator[VirtualMachine]:
    """The machine gets the `shares` read-only, by their tags, and `folder`/exchange. It logs to its first port."""
    (folder / "exchange").mkdir()
    common = ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-accel", "tcg", "-smp", "2", "-m", "3G"]
    common += ["-serial", f"file:{folder}/console"]
    common += ["-virtfs", f"local,path={folder}/exchange,mount_tag=exchange,security_model=none"]
    for tag, path in shares.items():
        common += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,readonly=on,multidevs=remap"]
    with subprocess.Popen([command[0], *common, *command[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        try:
            machine = VirtualMachine(qemu, folder)
            assert machine.read_line(600) == "ready"
            yield machine
        finally:
            qemu.kill()
