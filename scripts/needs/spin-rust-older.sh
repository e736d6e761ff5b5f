# shellcheck shell=bash disable=SC2034
# sdk3.wasm and sdk6.wasm, from tests/guests/spin/rust. Only slow tests use them.
# shellcheck source=scripts/needs/spin-rust.sh
source "$WHERRY_ROOT/scripts/needs/spin-rust.sh"
targets=([sdk3]=wasm32-wasip1 [sdk6]=wasm32-wasip2)
