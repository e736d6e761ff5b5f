"""An emulated machine with systemd, pure cgroup v2 and AppArmor, which sees this machine's files at the same paths."""

import select
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from support.deps import BUILD, ROOT, need

BOOT = Path(__file__).parent / "boot"
BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
KERNEL_ARGUMENTS = [
    "console=ttyS0",
    "quiet",
    "panic=-1",
    "mitigations=off",
    "cryptomgr.notests",
    "no_timer_check",  # On a loaded machine the emulated timer ticks too late for this check.
    "cgroup_no_v1=all",
    "systemd.log_target=console",
    "systemd.default_standard_output=null",
]
# Where the VM sees the one folder that it may write to.
EXCHANGE = Path("/run/exchange")


def make_initramfs(parts: Path, folder: Path) -> Path:
    tree = shutil.copytree(BOOT, folder / "initramfs")
    shutil.copy(need("busybox") / "bin/busybox", tree)
    (release,) = (parts / "root/usr/lib/modules").iterdir()
    listing = subprocess.check_output(
        ["modprobe", "-d", parts / "root/usr", "-S", release.name, "--show-depends", "-a", *BOOT_MODULES], text=True
    )
    modules = dict.fromkeys(Path(line.split()[1]) for line in listing.splitlines() if line.startswith("insmod"))
    (tree / "modules").mkdir()
    for module in modules:
        shutil.copy(module, tree / "modules")
    (tree / "modules/order").write_text("".join(f"{module.name}\n" for module in modules))
    subprocess.run("find . | cpio --quiet -o -H newc >../initramfs.cpio", shell=True, cwd=tree, check=True)
    return folder / "initramfs.cpio"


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


@contextmanager
def boot(folder: Path, kernel_arguments: Sequence[str] = ()) -> Iterator[VirtualMachine]:
    """Keeps the VM's files in `folder`."""
    parts = need("vm")
    (folder / "exchange").mkdir()
    command = ["qemu-system-x86_64", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
    command += ["-accel", "tcg", "-cpu", "max,la57=off", "-smp", "2", "-m", "3G"]
    command += ["-kernel", str(parts / "vmlinuz"), "-initrd", str(make_initramfs(parts, folder))]
    command += ["-append", " ".join([*KERNEL_ARGUMENTS, *kernel_arguments])]
    command += ["-serial", f"file:{folder}/console", "-serial", "stdio"]
    for tag, path, access in [
        ("machine", Path("/"), ",readonly=on,multidevs=remap"),
        ("added", parts / "root", ",readonly=on"),
        ("exchange", folder / "exchange", ""),
    ]:
        command += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none{access}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        try:
            machine = VirtualMachine(qemu, folder)
            assert machine.read_line(600) == "ready"
            tmp = [BOOT / "replace-tmp", ROOT, BUILD, parts.parent]
            code, output = machine.run(list(map(str, tmp)), {}, timeout=600)
            assert code == 0, output
            yield machine
        finally:
            qemu.kill()
