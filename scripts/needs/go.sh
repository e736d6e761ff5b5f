# shellcheck shell=bash disable=SC2034
# bin/go, new enough for containerd. An older Go, from PATH or else from conda-forge, fetches it as a module.
version=1.26.6

provide() {
  local go=go found micromamba toolchain=go$version
  found=$(go env GOVERSION 2>/dev/null) || found=go0
  if dpkg --compare-versions "${found#go}" ge "$version"; then
    toolchain=local
  elif dpkg --compare-versions "${found#go}" lt 1.21; then
    micromamba=$(need micromamba)
    "$micromamba/bin/conda-forge-install" "$1/bootstrap" go-nocgo=1.26
    go=$1/bootstrap/bin/go
  fi
  found=$(GOTOOLCHAIN=$toolchain "$go" env GOROOT)
  mkdir "$1/bin"
  ln -s "$found/bin/go" "$1/bin/go"
}
