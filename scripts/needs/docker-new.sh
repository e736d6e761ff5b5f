# shellcheck shell=bash disable=SC2034
# bin/{docker,dockerd,docker-proxy,docker-init}: Docker 28 or later, unpacked from Debian 14's packages.
# shellcheck source=scripts/needs/docker.sh
source "$WHERRY_ROOT/scripts/needs/docker.sh"

provide() { unpack_docker "$1" forky; }
