# shellcheck shell=bash disable=SC2034
# Wasmtime and the Rust bridge as one static library, with Wasmtime's headers. The version is a hash of the bridge's
# sources, so any checkout with the same sources reuses the result without running cargo.
bridge=$WHERRY_ROOT/engines/wasmtime/bridge
version=$(cd "$bridge" && find .cargo Cargo.toml Cargo.lock src -type f | LC_ALL=C sort | xargs sha256sum | sha256sum | cut -c 1-16)
rust_recipe=rust

provide() {
  local rust
  rust=$(need "$rust_recipe")
  # shellcheck source=/dev/null
  source "$rust/env"

  # Cargo goes by modification times, which say nothing between two checkouts. A fresh copy is always newer.
  local sources=$CARGO_TARGET_DIR/bridge
  rm -rf "$sources"
  mkdir -p "$sources"
  cp -r "$bridge"/{.cargo,Cargo.toml,Cargo.lock,src} "$sources"
  (cd "$sources" && "$bridge/../build-bridge" "$1")

  find "$WHERRY_DEPS" -maxdepth 1 -type d -path "${1%-*}-*" -printf '%T@ %p\0' | sort -znr | tail -zn +6 |
    cut -zd ' ' -f 2- | xargs -0r rm -rf
}
