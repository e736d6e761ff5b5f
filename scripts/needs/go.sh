# shellcheck shell=bash disable=SC2034
# bin/go: the one on PATH if it is new enough for containerd, or else conda-forge's.
version=1.26.6

provide() {
  local found micromamba
  found=$(go env GOVERSION 2>/dev/null) || found=go0
  if dpkg --compare-versions "${found#go}" ge "$version"; then
    mkdir "$1/bin"
    ln -s "$(go env GOROOT)/bin/go" "$1/bin/go"
  else
    micromamba=$(need micromamba)
    "$micromamba/bin/conda-forge-install" "$1" "go-nocgo>=$version,<1.27"
  fi
}
