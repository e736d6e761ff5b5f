# shellcheck shell=bash disable=SC2034
# bin/nerdctl, built from its Go module. Its `replace` line rules out `go install`, so a module of ours requires it.
version=2.4.2

provide() {
  local go module=github.com/containerd/nerdctl/v2
  go=$(need go)/bin/go
  cd "$1" || return
  "$go" mod init nerdctl
  "$go" get "$module/cmd/nerdctl@v$version"
  CGO_ENABLED=0 "$go" build -o bin/nerdctl "$module/cmd/nerdctl"
}
