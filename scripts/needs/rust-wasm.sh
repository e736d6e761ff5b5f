# shellcheck shell=bash disable=SC2034
# A Rust toolchain that builds components. Source the folder's `env`. Neither Debian 12 nor conda-forge has the
# wasm32-wasip2 target, so it uses that target's linker on wasm32-unknown-unknown: guests call WASI through its crates.
version=1.96.0

provide() {
  local micromamba
  micromamba=$(need micromamba)
  "$micromamba/bin/conda-forge-install" "$1/toolchain" --no-deps "rust=$version" \
    "rust-std-wasm32-unknown-unknown=$version" "rust-std-$(uname -m)-unknown-linux-gnu=$version"
  {
    # shellcheck disable=SC2016
    printf 'export PATH=%q:$PATH CARGO_TARGET_DIR=%q\n' "$1/toolchain/bin" "$1/target"
    echo "export CARGO_BUILD_TARGET=wasm32-unknown-unknown CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER=wasm-component-ld"
  } >"$1/env"
}
