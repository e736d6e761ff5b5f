# shellcheck shell=bash disable=SC2034
# What wasmtime-bridge holds, built for arm64 on another machine.
# shellcheck source=scripts/needs/wasmtime-bridge.sh
source "$WHERRY_ROOT/scripts/needs/wasmtime-bridge.sh"
rust_recipe='rust-arm64'
