# shellcheck shell=bash disable=SC2034
# app.wasm, a handler of more than 10 MB that componentize-py builds from tests/guests/components/python.
packages=(ca-certificates python3-venv)
tool=0.25.1
app=$WHERRY_ROOT/tests/guests/components/python/app.py
version=$tool-$(sha256sum <"$app" | cut -c 1-12)

provide() {
  local rust
  rust=$(need rust-components)
  mkdir "$1/work"
  cd "$1/work" || return
  cp "$app" .
  /usr/bin/python3 -m venv tool
  tool/bin/pip install --quiet "componentize-py==$tool"
  tool/bin/componentize-py --wit-path "$rust/wit" --world wasi:http/proxy@0.2.12 componentize app --output ../app.wasm
  rm -r "$1/work"
}
