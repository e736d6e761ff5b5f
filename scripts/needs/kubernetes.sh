# shellcheck shell=bash disable=SC2034
# bin/: the programs of a Kubernetes node and control plane, kubectl and etcd.
packages=(openssl)
version=1.34.3

provide() {
  local micromamba
  micromamba=$(need micromamba)
  "$micromamba/bin/conda-forge-install" "$1" kubernetes-{server,node,client}="$version" etcd=3.4.16
}
