# shellcheck shell=bash disable=SC2034
# node/bin/npm, and `bin/build-handler SCRIPT OUTPUT`, with which jco makes a WASI 0.2 handler of a `fetch` listener.
version=1.42.0
# The JavaScript engine's own `fetch` event exports exactly this version of WASI.
wasi=0.2.10

provide() {
  local rust micromamba
  rust=$(need rust-components)
  micromamba=$(need micromamba)
  cd "$1" || return
  "$micromamba/bin/conda-forge-install" "$1/node" nodejs=22
  PATH=$1/node/bin:$PATH npm install --prefix . --no-audit --no-fund --ignore-scripts "@bytecodealliance/jco@$version" \
    @bytecodealliance/componentize-js@0.23.0
  cp -r "$rust/wit" .
  sed -i "s/0\.2\.12/$wasi/g" wit/deps/*.wit
  mkdir bin
  cat >bin/build-handler <<SHELL
#!/bin/sh
PATH="$1/node/bin:\$PATH" exec "$1/node_modules/.bin/jco" componentize "\$1" --out "\$2" \\
  --wit "$1/wit" --world-name wasi:http/proxy@$wasi
SHELL
  chmod +x bin/build-handler
}
