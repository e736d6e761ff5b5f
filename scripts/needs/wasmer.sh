# shellcheck shell=bash disable=SC2034
# Wasmer's C API as a static library, with its headers, and without its WASI. The crate's own lock file pins what it
# depends on. It gains wherry_wasmer_set_stack_size, because the C API cannot change a guest's stack of 1 MiB.
packages=(build-essential cmake pkg-config)
wasmer=7.4.2
version=$wasmer-2

provide() {
  local rust work=$WHERRY_DEPS/wasmer-work
  rust=$(need rust)
  # shellcheck source=/dev/null
  source "$rust/env"

  # The crate's build script writes beside its sources, and insists on a folder named `target`.
  copy_crate wasmer-c-api "$wasmer" "$work"
  cd "$work" || return
  cat >>src/lib.rs <<'RUST'

#[unsafe(no_mangle)]
pub extern "C" fn wherry_wasmer_set_stack_size(bytes: usize) {
    wasmer_api::sys::vm::set_stack_size(bytes)
}
RUST
  # Guests run Cranelift's code, so optimising the crates around it further would buy little.
  CARGO_TARGET_DIR=$work/target CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo rustc --release --locked --lib \
    --crate-type staticlib --no-default-features --features cranelift,wat -- --cap-lints allow
  install -D -m 644 -t "$1/include" wasm.h wasmer.h
  install -D -m 644 -t "$1/lib" target/release/libwasmer.a
  rm -rf "$work"
}
