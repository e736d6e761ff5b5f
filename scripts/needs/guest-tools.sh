# shellcheck shell=bash disable=SC2034
# What builds preview 1 guests from C and WAT.
packages=(clang-19 libclang-rt-19-dev-wasm32 lld-19 python3 wabt wasi-libc)
