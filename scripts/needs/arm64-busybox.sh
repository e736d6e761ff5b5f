# shellcheck shell=bash disable=SC2034
# What the recipe busybox holds, for arm64.

provide() {
  unpack_suite trixie arm64 "$1/unpacked" busybox-static
  mv "$1"/unpacked/usr/{bin,share/doc/busybox-static/copyright} "$1"
  rm -r "$1/unpacked"
}
