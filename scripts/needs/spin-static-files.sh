# shellcheck shell=bash disable=SC2034
# static_files.wasm, from examples/static-files.
crate=$WHERRY_ROOT/examples/static-files
version=$(cat "$crate"/{Cargo.*,src/*} | sha256sum | cut -c 1-12)

provide() {
  local rust
  rust=$(need rust-wasip2)
  export PATH=$rust/bin:$PATH CARGO_TARGET_DIR=$rust/target

  # Cargo goes by modification times, which say nothing between two checkouts. A fresh copy is always newer.
  mkdir "$1/work"
  cp -r "$crate"/{Cargo.*,src} "$1/work"
  cargo build --release --locked --manifest-path "$1/work/Cargo.toml" --target wasm32-wasip2
  cp "$CARGO_TARGET_DIR/wasm32-wasip2/release/static_files.wasm" "$1"
  rm -r "$1/work"
}
