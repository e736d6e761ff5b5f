# shellcheck shell=bash disable=SC2034
# root/: Debian 12 with only its essential packages and those of $WHERRY_ROOT_PACKAGES, separated by commas.
packages=(mmdebstrap)
version=$(cksum <<<"${WHERRY_ROOT_PACKAGES:?}" | cut -d ' ' -f 1)

provide() {
  local mirror
  # shellcheck disable=SC2016 # apt expands this.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p)
  mmdebstrap --quiet --mode=root --variant=essential --include="$WHERRY_ROOT_PACKAGES" \
    --aptopt='APT::Sandbox::User "root"' bookworm "$1/root" "$mirror"
}
