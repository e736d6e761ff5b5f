# shellcheck shell=bash disable=SC2034
# bin/cargo and bin/rustc with the real target wasm32-wasip2, as `rustup target add` would give them. Only Debian 13
# packages that target, for its own rustc, which therefore runs on that release's C library. The linker is rust-wasm's.
packages=(gcc libc6-dev libllvm22)
version=1.99

provide() {
  local rust deb libraries
  rust=$(need rust-wasm)/toolchain
  cd "$1" || return
  WHERRY_DEBIAN_SUITE=trixie-backports "$WHERRY_ROOT/scripts/trixie-apt" download rustc "libstd-rust-$version" \
    libstd-rust-dev libstd-rust-dev-wasm32
  "$WHERRY_ROOT/scripts/trixie-apt" download libc6 libgcc-s1 libstdc++6
  for deb in ./*.deb; do dpkg-deb --extract "$deb" .; done
  rm ./*.deb

  libraries=$1/usr/lib/$(uname -m)-linux-gnu
  mkdir bin
  cat >bin/rustc <<SHELL
#!/bin/sh
PATH="\$PATH:$rust/lib/rustlib/$(uname -m)-unknown-linux-gnu/bin" exec $(echo "$libraries"/ld-linux-*) \\
  --library-path "$libraries" "$1/usr/bin/rustc" --sysroot "$1/usr" "\$@"
SHELL
  chmod +x bin/rustc
  ln -s "$rust/bin/cargo" bin
}
