# shellcheck shell=bash disable=SC2034
# api.pb: descriptors of containerd's and CRI's own protocol files, so that tests check ours against the originals.
containerd=2.4.2
version=$containerd-2

provide() {
  local go python
  go=$(need go)/bin/go
  python=$(need python)/bin/python
  cd "$1" || return
  "$go" mod init descriptors
  "$go" get "github.com/containerd/containerd/v2@v$containerd"
  folder() { "$go" mod download "$1" && "$go" list -m -f '{{.Dir}}' "$1"; }
  local api cri cgroups ttrpc
  api=$(folder github.com/containerd/containerd/api)
  cri=$(folder k8s.io/cri-api)
  cgroups=$(folder github.com/containerd/cgroups/v3)
  ttrpc=$(folder github.com/containerd/ttrpc)
  mkdir -p google/rpc
  echo 'syntax = "proto3"; package google.rpc; message Status { int32 code = 1; string message = 2; }' >google/rpc/status.proto
  "$python" -m grpc_tools.protoc -I. -I"$api" -I"$cri" -I"$cgroups" -I"$ttrpc" --include_imports --descriptor_set_out=api.pb \
    "$api"/{runtime/task/v{2,3}/shim,runtime/bootstrap/v1/bootstrap,events/task,services/ttrpc/events/v1/events}.proto \
    "$api"/types/{introspection,runc/options/oci,runtimeoptions/v1/api}.proto \
    "$api"/services/{containers/v1/containers,images/v1/images,tasks/v1/tasks,events/v1/events,version/v1/version}.proto \
    "$cri"/pkg/apis/runtime/v1/api.proto "$cgroups"/cgroup{1,2}/stats/metrics.proto "$ttrpc"/request.proto
}
