# shellcheck shell=bash disable=SC2034
# service.wasm, from tests/guests/services/flask.
# shellcheck source=scripts/needs/componentize-py.sh
source "$WHERRY_ROOT/scripts/needs/componentize-py.sh"
sources=("$WHERRY_ROOT"/tests/guests/services/flask/*.{py,txt})
version+=-$(cat "${sources[@]}" | sha256sum | cut -c 1-12)

provide() {
  local tool
  tool=$(need componentize-py)
  mkdir "$1/work"
  cd "$1/work" || return
  cp "${sources[@]}" .
  "$tool/bin/pip" install --quiet --no-compile --no-deps --target . --requirement requirements.txt
  "$tool/bin/build-handler" app --output ../service.wasm
  rm -r "$1/work"
}
