"""A whole emulated arm64 machine, with 16 KiB pages and cgroup v2. It sees the checkout at the same path."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from support.deps import ROOT, need
from support.qemu import KERNEL_ARGUMENTS, VirtualMachine, emulate, make_initramfs

BOOT_MODULES = ["virtio_blk", "crc32c", "ext4", "9pnet_virtio", "9p"]


def boot(folder: Path) -> AbstractContextManager[VirtualMachine]:
    """Keeps the machine's files in `folder`. Its writes to the disk are thrown away."""
    parts = need("arm64-machine")
    tree = shutil.copytree(Path(__file__).parent / "boot", folder / "initramfs")
    (tree / "checkout").write_text(str(ROOT))
    initramfs = make_initramfs(tree, need("arm64-busybox"), parts, BOOT_MODULES)
    # This CPU is Graviton2's. Emulating a newer one's pointer authentication would take most of the time.
    command = ["qemu-system-aarch64", "-machine", "virt", "-cpu", "neoverse-n1", "-kernel", str(parts / "vmlinuz")]
    command += ["-initrd", str(initramfs), "-append", " ".join(["console=ttyAMA0", *KERNEL_ARGUMENTS])]
    command += ["-drive", f"file={parts}/disk.img,format=raw,if=virtio,snapshot=on"]
    command += ["-device", "virtio-rng-pci", "-device", "virtio-serial-pci"]
    command += ["-chardev", "stdio,id=commands", "-device", "virtconsole,chardev=commands"]
    return emulate(command, folder, {"checkout": ROOT})
