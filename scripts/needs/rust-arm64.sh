# shellcheck shell=bash disable=SC2034
# Makes cargo build for arm64 on another machine, once the folder's `env` is sourced. Debian's compiler takes only the
# standard library that was built with it, so both are unpacked here, where they disturb no other toolchain.
packages=(g++-aarch64-linux-gnu)

provide() {
  local rust native
  rust=$(need rust)
  native=$(dpkg --print-architecture)
  unpack_debian "$native" "$1/host" --with-dependencies libstd-rust-web-dev
  unpack_debian "$native" "$1/host" rustc-web
  unpack_debian arm64 "$1/host" libstd-rust-web-dev
  printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q --sysroot %q "$@"\n' \
    "$1/host/usr/lib/$(uname -m)-linux-gnu" "$1/host/usr/bin/rustc" "$1/host/usr" >"$1/rustc"
  chmod +x "$1/rustc"
  {
    cat "$rust/env"
    printf 'export RUSTC=%q CARGO_TARGET_DIR=%q\n' "$1/rustc" "$WHERRY_DEPS/cargo-arm64"
    echo 'export CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc'
  } >"$1/env"
}
