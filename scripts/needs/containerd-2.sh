# shellcheck shell=bash disable=SC2034
# bin/{containerd,ctr,containerd-shim-runc-v2}: the newest containerd, built from its Go module.
version=2.4.2

provide() {
  local go
  go=$(need go)/bin/go
  CGO_ENABLED=0 GOBIN=$1/bin "$go" install -tags no_btrfs \
    github.com/containerd/containerd/v2/cmd/{containerd,ctr,containerd-shim-runc-v2}@v"$version"
}
