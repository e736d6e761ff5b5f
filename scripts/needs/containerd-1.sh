# shellcheck shell=bash disable=SC2034
# bin/{containerd,ctr,containerd-shim-runc-v2}: containerd 1.7, unpacked from Debian 13's package.
version=1.7

provide() {
  cd "$1" || return
  "$WHERRY_ROOT/scripts/trixie-apt" download containerd
  dpkg-deb --extract containerd_"$version".*.deb unpacked
  mv unpacked/usr/bin bin
  rm -r unpacked ./*.deb
}
