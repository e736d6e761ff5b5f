# shellcheck shell=bash disable=SC2034
# app.wasm, a handler of more than 10 MB that jco builds from tests/guests/components/javascript.
tool=1.42.0
app=$WHERRY_ROOT/tests/guests/components/javascript/app.js
version=$tool-$(sha256sum <"$app" | cut -c 1-12)

provide() {
  local rust micromamba
  rust=$(need rust-components)
  micromamba=$(need micromamba)
  mkdir "$1/work"
  cd "$1/work" || return
  "$micromamba/bin/conda-forge-install" "$PWD/node" nodejs=22
  PATH=$PWD/node/bin:$PATH
  npm install --prefix . --no-audit --no-fund --ignore-scripts "@bytecodealliance/jco@$tool" \
    @bytecodealliance/componentize-js@0.23.0
  # The JavaScript engine's own `fetch` event exports exactly this version of WASI.
  cp -r "$rust/wit" .
  sed -i 's/0\.2\.12/0.2.10/g' wit/deps/*.wit
  npx jco componentize "$app" --wit wit --world-name wasi:http/proxy@0.2.10 --out ../app.wasm
  rm -r "$1/work"
}
