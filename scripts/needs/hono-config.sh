# shellcheck shell=bash disable=SC2034
# app.wasm, from tests/guests/components/hono-config.
# shellcheck source=scripts/needs/hono-service.sh
source "$WHERRY_ROOT/scripts/needs/hono-service.sh"
sources=("$WHERRY_ROOT"/tests/guests/{components/hono-config/app.js,services/hono/package.json})
config_wit=$WHERRY_ROOT/tests/guests/components/interfaces/wit/deps/config-rc1.wit
version=${version%-*}-$(cat "${sources[@]}" "$config_wit" | sha256sum | cut -c 1-12)

provide() {
  local jco
  jco=$(need jco)
  bundle "$1"
  mkdir wit
  cp -r "$jco/wit/deps" wit
  cp "$config_wit" wit/deps
  echo "package wherry:tests; world app { include wasi:http/proxy@$wasi; import wasi:config/store@0.2.0-rc.1; }" >wit/app.wit
  "$jco/node_modules/.bin/jco" componentize bundle.js --out ../app.wasm --wit wit
  rm -r "$1/work"
}
