# shellcheck shell=bash disable=SC2034
# NAME.wasm for each guest of tests/guests/components/interfaces.
crates=("$WHERRY_ROOT"/tests/guests/components/{interfaces,rust})
version=$(find "${crates[0]}" "${crates[1]}/src" -name target -prune -o -type f -print | LC_ALL=C sort | xargs cat |
  sha256sum | cut -c 1-12)

provide() {
  local rust guest
  rust=$(need rust-wasm)
  # shellcheck source=/dev/null
  source "$rust/env"

  # Cargo goes by modification times, which say nothing between two checkouts. A fresh copy is always newer.
  rm -rf "$rust/interface-users"
  mkdir "$rust/interface-users"
  cp -r "${crates[@]}" "$rust/interface-users"
  cd "$rust/interface-users/interfaces" || return
  cargo build --release --locked --examples
  for guest in guests/*.rs; do
    cp "$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET/release/examples/$(basename "$guest" .rs).wasm" "$1"
  done
}
