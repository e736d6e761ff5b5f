# shellcheck shell=bash disable=SC2034
# Wasmer's C API as a static library, with its headers. The crate's own lock file pins what it depends on.
packages=(build-essential cmake pkg-config)
version=7.4.2

provide() {
  local rust work=$WHERRY_DEPS/wasmer-work
  rust=$(need rust)
  # shellcheck source=/dev/null
  source "$rust/env"

  # The crate's build script writes beside its sources, and insists on a folder named `target`.
  mkdir -p "$work"
  cd "$work" || return
  cargo info "wasmer-c-api@$version" >/dev/null
  cp -rpT "$(find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"wasmer-c-api-$version" -maxdepth 0 | sed -n 1p)" .
  # Guests run Cranelift's code, so optimising the 450 crates around it further would buy little.
  CARGO_TARGET_DIR=$work/target CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo rustc --release --locked --lib \
    --crate-type staticlib --no-default-features --features cranelift,wasi,wat
  install -D -m 644 -t "$1/include" wasm.h wasmer.h
  install -D -m 644 -t "$1/lib" target/release/libwasmer.a
  rm -rf "$work"
}
