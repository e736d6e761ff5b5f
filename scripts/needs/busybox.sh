# shellcheck shell=bash disable=SC2034
# bin/busybox, linked statically: the programs of native test containers. Installing it would replace the machine's own.
version=2

provide() {
  cd "$1" || return
  "$WHERRY_ROOT/scripts/trixie-apt" download busybox-static
  dpkg-deb --extract ./*.deb unpacked
  mv unpacked/usr/bin unpacked/usr/share/doc/busybox-static/copyright .
  rm -r unpacked ./*.deb
}
