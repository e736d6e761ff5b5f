# shellcheck shell=bash disable=SC2034
# python.wasm, from tests/guests/spin/python.
# shellcheck source=scripts/needs/componentize-py.sh
source "$WHERRY_ROOT/scripts/needs/componentize-py.sh"
tool=componentize-py==$version
sdk=5.0.0
app=$WHERRY_ROOT/tests/guests/spin/python/app.py
version+=-$sdk-$(sha256sum <"$app" | cut -c 1-12)

provide() {
  mkdir "$1/work"
  cd "$1/work" || return
  cp "$app" .
  /usr/bin/python3 -m venv tools
  tools/bin/pip install --quiet --no-compile "$tool" "spin-sdk==$sdk"
  VIRTUAL_ENV=$PWD/tools tools/bin/componentize-py --world spin:up/http-trigger@4.1.0 componentize app --output ../python.wasm
  rm -r "$1/work"
}
