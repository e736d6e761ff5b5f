# shellcheck shell=bash disable=SC2034
# bin/pip, and `bin/build-handler ARGUMENT...`, which runs componentize-py's `componentize` for a WASI 0.2 handler.
packages=(ca-certificates python3-venv)
version=0.25.1

provide() {
  local rust
  rust=$(need rust-components)
  cp -r "$rust/wit" "$1"
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install --quiet "componentize-py==$version"
  cat >"$1/bin/build-handler" <<SHELL
#!/bin/sh
exec "$1/bin/componentize-py" --wit-path "$1/wit" --world wasi:http/proxy@0.2.12 componentize "\$@"
SHELL
  chmod +x "$1/bin/build-handler"
}
