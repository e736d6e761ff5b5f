# shellcheck shell=bash disable=SC2034
# app.wasm, a handler of more than 10 MB that jco builds from tests/guests/components/javascript.
# shellcheck source=scripts/needs/jco.sh
source "$WHERRY_ROOT/scripts/needs/jco.sh"
app=$WHERRY_ROOT/tests/guests/components/javascript/app.js
version+=-$(sha256sum <"$app" | cut -c 1-12)

provide() {
  local jco
  jco=$(need jco)
  cd "$1" || return
  "$jco/bin/build-handler" "$app" app.wasm
}
