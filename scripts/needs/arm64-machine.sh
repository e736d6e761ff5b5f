# shellcheck shell=bash disable=SC2034
# The emulated arm64 machine: vmlinuz, lib/modules and disk.img. The disk holds Debian 12 with Python and the tests' packages,
# and its /deps has what the recipes of the same names provide elsewhere. The kernel is Debian 13's with 16 KiB pages, the
# largest that Debian builds. containerd and runc come from Debian 13 and 14, since building them would take minutes.
packages=(cpio e2fsprogs kmod qemu-system-arm)
version=$(sha256sum <"$WHERRY_ROOT/tests/requirements.txt" | cut -c-12)

add_debian() {
  local folder
  for folder in bin sbin lib; do mkdir -p "root/usr/$folder" && ln -s "usr/$folder" root; done
  unpack_debian arm64 "$PWD/root" --with-dependencies base-files base-passwd bash containernetworking-plugins coreutils dash grep \
    iproute2 kmod mount python3-minimal libpython3-stdlib libseccomp2 sed util-linux wabt
  rm -r root/usr/share/{doc,locale,man}
}

add_python_packages() {
  local python
  python=$(need python)/bin/python
  "$python" -m pip install --quiet --target root/usr/lib/python3/dist-packages --only-binary :all: --no-compile \
    --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 --constraint "$WHERRY_ROOT/tests/requirements.txt" \
    grpcio opentelemetry-proto protobuf pytest pytest-timeout
  # Under emulation this would take minutes at every boot.
  "$python" -m compileall -q -s root -p / --invalidation-mode unchecked-hash root/usr/lib/python3{,.*}
}

add_kernel() {
  local image
  image=$(private_apt "deb $DEBIAN_KEYS $(debian_mirror) trixie main" arm64 install --simulate linux-image-arm64-16k |
    awk '$1 == "Inst" && $2 ~ /^linux-image-[0-9]/ { print $2 }')
  unpack_suite trixie arm64 kernel "$image"
  mv kernel/boot/vmlinuz-* vmlinuz
  rm -r kernel/usr/lib/modules/*/kernel/sound
  find kernel/usr/lib/modules/*/kernel/drivers -type f ! -regex '.*/\(virtio[^/]*\|loop.ko.*\|veth.ko.*\)' -delete
  mv kernel/usr/lib/modules root/usr/lib
  depmod -b root "${image#linux-image-}"
  rm -r kernel
}

add_programs() {
  local each busybox
  unpack_suite trixie arm64 root/deps/containerd-1 containerd
  unpack_suite forky arm64 root/deps/containerd-2 containerd
  unpack_suite forky arm64 root/deps/oci-runtimes runc
  unpack_suite forky arm64 root libc6 # Theirs, which runs the older programs too.
  for each in root/deps/*; do ln -s usr/bin "$each"; done
  busybox=$(need arm64-busybox)
  cp -r "$busybox" root/deps/busybox
}

provide() {
  cd "$1" || return
  add_debian
  add_python_packages
  add_kernel
  add_programs
  mkfs.ext4 -q -O ^has_journal -d root disk.img 3G
  mkdir lib && mv root/usr/lib/modules lib
  rm -r root
}
