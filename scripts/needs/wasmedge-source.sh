# shellcheck shell=bash disable=SC2034
# Debian 13's WasmEdge source package, unpacked into src/.
packages=(debian-archive-keyring dpkg-dev xz-utils)
version=0.14.1

provide() {
  cd "$1" || return
  "$WHERRY_ROOT/scripts/trixie-apt" source --download-only wasmedge
  dpkg-source --no-copy -x wasmedge_"$version"*.dsc src
  rm wasmedge_*
}
