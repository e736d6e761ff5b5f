# shellcheck shell=bash disable=SC2034
# The library that assembles WAT text for the WasmEdge and WAMR shims.
packages=(wabt)
