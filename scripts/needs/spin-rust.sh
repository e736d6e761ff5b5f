# shellcheck shell=bash disable=SC2034
# sdk5.wasm and sdk7.wasm, from tests/guests/spin/rust.
crate=$WHERRY_ROOT/tests/guests/spin/rust
version=$(cat "$crate"/{Cargo.*,*/Cargo.toml,src/*} | sha256sum | cut -c 1-12)
# Each for the target that its SDK's template names.
declare -A targets=([sdk5]=wasm32-wasip1 [sdk7]=wasm32-wasip2)

provide() {
  local rust guest
  rust=$(need rust-wasip2)
  export PATH=$rust/bin:$PATH CARGO_TARGET_DIR=$rust/target

  # Cargo goes by modification times, which say nothing between two checkouts. A fresh copy is always newer.
  cp -r "$crate" "$1/work"
  for guest in "${!targets[@]}"; do
    cargo build --release --locked --manifest-path "$1/work/$guest/Cargo.toml" --target "${targets[$guest]}"
    cp "$CARGO_TARGET_DIR/${targets[$guest]}/release/$guest.wasm" "$1"
  done
  rm -r "$1/work"
}
