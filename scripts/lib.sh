# shellcheck shell=bash
# Shared by the project's scripts.

WHERRY_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the checkout, so that a second clone reuses what the first one built.
WHERRY_DEPS=${WHERRY_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/wherry-build}
export WHERRY_ROOT WHERRY_DEPS

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

need() { "$WHERRY_ROOT/scripts/need" "$@"; }

require_root() { [ "$(id -u)" = 0 ] || die "$1 needs root; run it with sudo"; }

# Installs those of the named Debian packages that are missing.
apt_install() {
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  require_root "installing ${missing[*]}"
  say "Installing ${missing[*]}"
  mkdir -p "$WHERRY_DEPS"
  (
    flock 9
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq || true
    apt-get install -y -q --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}"
  ) 9>"$WHERRY_DEPS/apt.lock" >&2 || die "cannot install ${missing[*]}"
}

# Usage: copy_crate NAME VERSION FOLDER. Needs cargo on PATH.
copy_crate() {
  (cd / && cargo info "$1@$2" >/dev/null)
  cp -rpT "$(find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$1-$2" -maxdepth 0 | sed -n 1p)" "$3"
}

# Prints the Debian mirror that apt uses.
debian_mirror() {
  # shellcheck disable=SC2016 # apt expands this.
  local list=(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages')
  [ -n "$("${list[@]}")" ] || apt-get update -qq >&2
  "${list[@]}" | sed -n 1p | grep . || die "apt has no Debian mirror among its sources"
}

# Usage: make_debian_root SUITE FOLDER PACKAGES. The root has the essential packages too, which apt is not among.
make_debian_root() {
  local mirror
  mirror=$(debian_mirror)
  mmdebstrap --quiet --mode=root --variant=essential --include="$3" --aptopt='APT::Sandbox::User "root"' "$1" "$2" "$mirror"
}
