# shellcheck shell=bash disable=SC2034
# A Rust toolchain new enough for Wasmtime. The folder's `env` file, once sourced, puts it first on PATH.
oldest_cargo=1.95

version_of() { "$1" --version 2>/dev/null | cut -d ' ' -f 2 || true; }
is_new_enough() { printf '%s\n' "$oldest_cargo" "$1" | sort -C -V; }

cargo_version=$(version_of cargo)
if is_new_enough "$cargo_version" && [ "$(command -v cargo)" != /usr/bin/cargo ] &&
  cargo clippy --version &>/dev/null && cargo fmt --version &>/dev/null; then
  toolchain=$(rustc --print sysroot)/bin
  version=$cargo_version-$(cksum <<<"$toolchain" | cut -d ' ' -f 1)
else
  packages=(cargo-web rustc-web rust-web-clippy rustfmt-web)
  toolchain=/usr/bin
  version=debian
fi

provide() {
  is_new_enough "$(version_of "$toolchain/cargo")" ||
    die "Wasmtime needs Rust $oldest_cargo: add Debian's security repository, then upgrade ${packages[*]}"
  # shellcheck disable=SC2016
  printf 'export PATH=%q:$PATH CARGO_TARGET_DIR=%q\n' "$toolchain" "$WHERRY_DEPS/cargo" >"$1/env"
}
