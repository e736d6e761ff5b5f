# shellcheck shell=bash disable=SC2034
# libFuzzer and the compiler that it belongs to.
packages=(clang-19 libclang-rt-19-dev)
