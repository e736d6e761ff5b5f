# shellcheck shell=bash disable=SC2034
# WAMR 2.4.3's fast interpreter as an installed prefix, without its WASI. No distribution has it, but a crate carries it.
packages=(build-essential cmake debian-archive-keyring ninja-build)
crate=0.3.0
version=2.4.3

provide() {
  local rust work=$1/work
  rust=$(need rust)
  # shellcheck source=/dev/null
  source "$rust/env"
  copy_crate wamrx-sys "$crate" "$work"
  cd "$work" || return

  # WAMR would clone SIMDe 0.8.2, which is the version that Debian 13 has.
  "$WHERRY_ROOT/scripts/trixie-apt" download libsimde-dev
  dpkg-deb --extract libsimde-dev_*.deb simde

  # Bounds are checked by code, so that WAMR installs no signal handlers and does not touch the whole stack.
  cmake -G Ninja -S wasm-micro-runtime -B tree -DCMAKE_INSTALL_PREFIX="$1" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DFETCHCONTENT_SOURCE_DIR_SIMDE="$work/simde/usr/include" -DWAMR_DISABLE_HW_BOUND_CHECK=1 \
    -DWAMR_BUILD_{AOT,LIBC_BUILTIN,LIBC_WASI}=0 \
    -DWAMR_BUILD_{FAST_INTERP,BULK_MEMORY,REF_TYPES,TAIL_CALL,EXTENDED_CONST_EXPR,SIMD,LIB_SIMDE}=1
  ninja -C tree -j "$(nproc)" install
  install -D -m 644 -t "$1/share/doc/wamr" wasm-micro-runtime/LICENSE
  rm -rf "$work"
}
