# shellcheck shell=bash disable=SC2034
# bin/{redis-server,redis-cli}. Debian's tools hold the server under another name, and start no service.
packages=(redis-tools)

provide() {
  mkdir "$1/bin"
  ln -s /usr/bin/redis-check-rdb "$1/bin/redis-server"
  ln -s /usr/bin/redis-cli "$1/bin"
}
