# shellcheck shell=bash disable=SC2034
# app.wasm, a handler of more than 10 MB that componentize-py builds from tests/guests/components/python.
# shellcheck source=scripts/needs/componentize-py.sh
source "$WHERRY_ROOT/scripts/needs/componentize-py.sh"
app=$WHERRY_ROOT/tests/guests/components/python/app.py
version+=-$(sha256sum <"$app" | cut -c 1-12)

provide() {
  local tool
  tool=$(need componentize-py)
  mkdir "$1/work"
  cd "$1/work" || return
  cp "$app" .
  "$tool/bin/build-handler" app --output ../app.wasm
  rm -r "$1/work"
}
