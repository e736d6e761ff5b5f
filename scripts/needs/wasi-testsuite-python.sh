# shellcheck shell=bash disable=SC2034
# bin/python for wasi-testsuite's runner, which needs a newer one than Debian 12's.
packages=(git)
version=3.13

provide() {
  local micromamba
  micromamba=$(need micromamba)
  "$micromamba/bin/conda-forge-install" "$1" "python=$version" colorama
}
