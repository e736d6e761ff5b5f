# shellcheck shell=bash disable=SC2034
# bin/python for wasi-testsuite's runner, which needs a newer one than Debian 12's.
packages=(git)
version=3.13-requests

provide() {
  local micromamba
  micromamba=$(need micromamba)
  "$micromamba/bin/conda-forge-install" "$1" python=3.13 colorama requests=2
}
