# shellcheck shell=bash disable=SC2034
# service.wasm, from tests/guests/services/rust.
crate=$WHERRY_ROOT/tests/guests/services/rust
version=$(cat "$crate"/{Cargo.*,src/*} | sha256sum | cut -c 1-12)

provide() {
  local rust
  rust=$(need rust-wasm)
  # shellcheck source=/dev/null
  source "$rust/env"

  # Cargo goes by modification times, which say nothing between two checkouts. A fresh copy is always newer.
  rm -rf "$rust/service"
  mkdir "$rust/service"
  cd "$rust/service" || return
  cp -r "$crate"/{Cargo.*,src} .
  cargo build --release --locked
  cp "$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET/release/service.wasm" "$1"
}
