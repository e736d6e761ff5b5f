# shellcheck shell=bash disable=SC2034
# root/: Debian 13 with what Wherry builds with, as a packager would have it.
# shellcheck source=scripts/needs/build-tools.sh
source "$WHERRY_ROOT/scripts/needs/build-tools.sh"
contents=${packages[*]}
# shellcheck source=scripts/needs/cli-libraries.sh
source "$WHERRY_ROOT/scripts/needs/cli-libraries.sh"
contents+=" ${packages[*]}"
packages=(debian-archive-keyring mmdebstrap)
version=$(cksum <<<"$contents" | cut -d ' ' -f 1)

provide() { make_debian_root trixie "$1/root" "$contents"; }
