# shellcheck shell=bash disable=SC2034
# Other makers' tools for images: bin/oras, and Debian's registry and skopeo.
packages=(docker-registry skopeo time)
version=1.2.3

provide() {
  local micromamba
  micromamba=$(need micromamba)
  "$micromamba/bin/conda-forge-install" "$1" "oras=$version"
}
