# shellcheck shell=bash disable=SC2034
# What every version of Docker needs, and how their recipes unpack one.
packages=(iptables tini)

# Fills the folder $1 from the Debian suite $2.
unpack_docker() {
  local package
  cd "$1" || return
  WHERRY_DEBIAN_SUITE=$2 "$WHERRY_ROOT/scripts/trixie-apt" download docker.io docker-cli
  for package in ./*.deb; do dpkg-deb --extract "$package" unpacked; done
  mkdir bin
  mv unpacked/usr/bin/docker unpacked/usr/sbin/{dockerd,docker-proxy} bin
  cp /usr/bin/tini-static bin/docker-init
  rm -r unpacked ./*.deb
}
