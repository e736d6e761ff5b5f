# shellcheck shell=bash disable=SC2034
# bin/promtool, which checks metrics. Installing its package would start a server.

provide() {
  cd "$1" || return
  # Debian ships it apart from the package prometheus, which depends on it.
  "$WHERRY_ROOT/scripts/trixie-apt" download promtool
  dpkg-deb --extract ./*.deb unpacked
  mv unpacked/usr/bin unpacked/usr/share/doc/promtool/copyright .
  rm -r unpacked ./*.deb
}
