# shellcheck shell=bash disable=SC2034
# bin/micromamba, and `bin/conda-forge-install FOLDER SPEC...`, which installs packages into an empty folder.
# Debian has no conda client, so where PATH has none, the conda project's Python library fetches it.
packages=(ca-certificates python3-venv)
version=2

provide() {
  if command -v micromamba >/dev/null; then
    install -D "$(command -v micromamba)" "$1/bin/micromamba"
  else
    /usr/bin/python3 -m venv "$1/rattler"
    "$1/rattler/bin/pip" install --quiet py-rattler==0.30.0
    "$1/rattler/bin/python" - "$1/env" <<'PYTHON'
import asyncio, os, sys, rattler

async def main():
    records = await rattler.solve(["conda-forge"], ["micromamba=2"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, sys.argv[1], show_progress=False)

asyncio.run(main())
os._exit(0)  # The library's threads can crash an interpreter that is shutting down.
PYTHON
    install -D "$1/env/bin/micromamba" "$1/bin/micromamba"
    rm -r "$1/rattler" "$1/env"
  fi
  cat >"$1/bin/conda-forge-install" <<'SHELL'
#!/bin/sh
set -eu
here=$(dirname "$0")
[ ! -d "$1" ] || rmdir "$1"
exec "$here/micromamba" create --yes --root-prefix "$here/../root" --override-channels --channel conda-forge --prefix "$@"
SHELL
  chmod +x "$1/bin/conda-forge-install"
}
