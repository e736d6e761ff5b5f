# shellcheck shell=bash disable=SC2034
# root/: Debian 12 with only its essential packages and those of $WHERRY_ROOT_PACKAGES, separated by commas.
packages=(mmdebstrap)
version=$(cksum <<<"${WHERRY_ROOT_PACKAGES:?}" | cut -d ' ' -f 1)

provide() { make_debian_root bookworm "$1/root" "$WHERRY_ROOT_PACKAGES"; }
