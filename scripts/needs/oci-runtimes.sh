# shellcheck shell=bash disable=SC2034
# bin/{runc,crun}. Debian 12's crun is too old for the specs that containerd writes.
version=1.4.1-1.27

provide() {
  local micromamba
  micromamba=$(need micromamba)
  "$micromamba/bin/conda-forge-install" "$1/env" "runc=${version%-*}" "crun=${version#*-}"
  mkdir "$1/bin"
  ln -s ../env/bin/{runc,crun} "$1/bin"
}
