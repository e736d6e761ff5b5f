# shellcheck shell=bash disable=SC2034
# Debian 13's WasmEdge source package, unpacked into src/. It comes from the mirror that apt already uses.
packages=(debian-archive-keyring dpkg-dev xz-utils)
version=0.14.1

provide() {
  local mirror apt
  apt-get update -qq || true
  # shellcheck disable=SC2016 # apt expands this.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [ -n "$mirror" ] || die "apt lists no Debian mirror to fetch WasmEdge's source from"

  cd "$1" || return
  mkdir -p apt/lists/partial
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >apt/sources.list
  apt=(apt-get -q -o "Dir::Etc::sourcelist=$1/apt/sources.list" -o Dir::Etc::sourceparts=-
    -o "Dir::State::lists=$1/apt/lists" -o "Dir::Cache=$1/apt" -o APT::Sandbox::User=root)
  "${apt[@]}" update
  (cd apt && "${apt[@]}" source --download-only wasmedge)
  dpkg-source --no-copy -x apt/wasmedge_"$version"*.dsc src
  rm -rf apt
}
