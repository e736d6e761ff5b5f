# shellcheck shell=bash disable=SC2034
# What the component tests use: an HTTP/2 client, certificates, and bin/assemble, which turns a component's text on
# stdin into its binary on stdout.
packages=(ca-certificates curl openssl python3-venv)
version=48.0.0

provide() {
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install --quiet "wasmtime==$version"
  printf '#!%s\nimport sys, wasmtime\nsys.stdout.buffer.write(wasmtime.wat2wasm(sys.stdin.read()))\n' "$1/bin/python" \
    >"$1/bin/assemble"
  chmod +x "$1/bin/assemble"
}
