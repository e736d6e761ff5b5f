# shellcheck shell=bash disable=SC2034
# service.wasm, from tests/guests/services/hono.
# shellcheck source=scripts/needs/jco.sh
source "$WHERRY_ROOT/scripts/needs/jco.sh"
sources=("$WHERRY_ROOT"/tests/guests/services/hono/{app.js,package.json})
version+=-$(cat "${sources[@]}" | sha256sum | cut -c 1-12)

# bundle OUTPUT_FOLDER: leaves this shell in a new folder there, work/, which holds bundle.js.
bundle() {
  PATH=$(need jco)/node/bin:$PATH
  mkdir "$1/work"
  cd "$1/work" || return
  cp "${sources[@]}" .
  npm install --no-audit --no-fund --ignore-scripts --legacy-peer-deps
  npx esbuild app.js --bundle --format=esm '--external:wasi:*' --outfile=bundle.js
  # jco-std has no adapter for the engine's version of WASI.
  sed -i "s/@0\.2\.12\"/@$wasi\"/" bundle.js
}

provide() {
  bundle "$1"
  "$(need jco)/bin/build-handler" bundle.js ../service.wasm
  rm -r "$1/work"
}
