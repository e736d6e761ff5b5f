# shellcheck shell=bash disable=SC2034
# Succeeds once rustfmt and clippy have passed on all of the project's Rust, as it is now.
crates=(engines/wasmtime/bridge tests/guests/{components,services}/rust examples/{http-service,static-files})
# For these, clippy would spend minutes on the SDKs.
only_formatted=(tests/guests/spin/rust/sdk{5,7})
version=$(cd "$WHERRY_ROOT" && find "${crates[@]}" tests/guests/spin/rust -name target -prune -o -type f -print | LC_ALL=C sort |
  xargs sha256sum | sha256sum | cut -c 1-16)

provide() {
  local rust crate
  rust=$(need rust)
  # shellcheck source=/dev/null
  source "$rust/env"
  for crate in "${crates[@]}" "${only_formatted[@]}"; do
    cargo fmt --check --manifest-path "$WHERRY_ROOT/$crate/Cargo.toml"
  done

  # `cargo clippy` would check Wasmtime afresh. This way it reads the libraries that the build has made.
  cd "$WHERRY_ROOT/${crates[0]}" || return
  RUSTC_WORKSPACE_WRAPPER=$(command -v clippy-driver) \
    cargo rustc --quiet --release --locked --crate-type rlib -- --deny warnings -C opt-level=0

  for crate in "${crates[@]:1}"; do
    cargo clippy --quiet --locked --lib --examples --manifest-path "$WHERRY_ROOT/$crate/Cargo.toml" -- --deny warnings
  done
}
