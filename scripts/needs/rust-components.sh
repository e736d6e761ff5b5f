# shellcheck shell=bash disable=SC2034
# NAME.wasm for each guest of tests/guests/components/rust, http_service.wasm from the example, and WASI 0.2's wit/.
version=$(cd "$WHERRY_ROOT" && find tests/guests/components/rust examples/http-service -name target -prune -o -type f -print |
  LC_ALL=C sort | xargs sha256sum | sha256sum | cut -c 1-16)

provide() {
  local rust wasip2
  rust=$(need rust-wasm)
  # shellcheck source=/dev/null
  source "$rust/env"

  # Cargo goes by modification times, which say nothing between two checkouts. A fresh copy is always newer.
  rm -rf "$rust/sources"
  mkdir "$rust/sources"
  cd "$rust/sources" || return
  cp -r "$WHERRY_ROOT"/{tests/guests/components/rust,examples/http-service} .
  cargo build --release --locked --manifest-path rust/Cargo.toml --examples
  cargo build --release --locked --manifest-path http-service/Cargo.toml

  local built=$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET/release guest
  for guest in rust/guests/*.rs; do cp "$built/examples/$(basename "$guest" .rs).wasm" "$1"; done
  cp "$built/http_service.wasm" "$1"

  wasip2=$(cargo metadata --locked --format-version 1 --manifest-path http-service/Cargo.toml |
    grep -o '"manifest_path":"[^"]*/wasip2-[^"]*"' | cut -d '"' -f 4)
  cp -r "$(dirname "$wasip2")/wit" "$1"
}
