# shellcheck shell=bash disable=SC2034
# cbindgen, which writes engines/wasmtime/bridge.h. Debian 12's plain package is too old for Rust 2024.
packages=(cbindgen-web)
