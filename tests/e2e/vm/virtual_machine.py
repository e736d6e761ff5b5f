"""An emulated machine with systemd, pure cgroup v2 and AppArmor, which sees this machine's files at the same paths."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from support.deps import BUILD, ROOT, need
from support.qemu import KERNEL_ARGUMENTS, VirtualMachine, emulate, make_initramfs

BOOT = Path(__file__).parent / "boot"
BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
OWN_KERNEL_ARGUMENTS = [
    "console=ttyS0",
    "no_timer_check",  # On a loaded machine the emulated timer ticks too late for this check.
    "systemd.log_target=console",
    "systemd.default_standard_output=null",
]


@contextmanager
def boot(folder: Path, kernel_arguments: Sequence[str] = ()) -> Iterator[VirtualMachine]:
    """Keeps the VM's files in `folder`."""
    parts = need("vm")
    tree = shutil.copytree(BOOT, folder / "initramfs")
    initramfs = make_initramfs(tree, need("busybox"), parts / "root/usr", BOOT_MODULES)
    command = [
        "qemu-system-x86_64",
        "-cpu",
        "max,la57=off",
        "-kernel",
        str(parts / "vmlinuz"),
        "-initrd",
        str(initramfs),
    ]
    command += ["-append", " ".join([*KERNEL_ARGUMENTS, *OWN_KERNEL_ARGUMENTS, *kernel_arguments]), "-serial", "stdio"]
    with emulate(command, folder, {"machine": Path("/"), "added": parts / "root"}) as machine:
        tmp = [BOOT / "replace-tmp", ROOT, BUILD, parts.parent]
        code, output = machine.run(list(map(str, tmp)), {}, timeout=600)
        assert code == 0, output
        yield machine
