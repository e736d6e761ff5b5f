# shellcheck shell=bash
# Shared by the project's scripts.

WHERRY_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the checkout, so that a second clone reuses what the first one built.
WHERRY_DEPS=${WHERRY_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/wherry-build}
export WHERRY_ROOT WHERRY_DEPS
DEBIAN_KEYS="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"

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

# Usage: debian_sources deb|deb-src. Prints apt's lines for the machine's release and its updates.
debian_sources() {
  debian_mirror >/dev/null
  apt-get indextargets --format "$1 $DEBIAN_KEYS \$(REPO_URI) \$(RELEASE) main" 'Origin: Debian' 'Identifier: Packages' | sort -u
}

# Usage: private_apt SOURCES ARCHITECTURE ARGUMENT...
# Runs apt-get on the lines of SOURCES, as if nothing were installed. The machine's own sources and lists stay untouched.
private_apt() (
  state=$(mktemp -d)
  trap 'rm -rf "$state"' EXIT
  mkdir -p "$state"/{lists/partial,cache,parts}
  echo "$1" >"$state/sources.list"
  apt_options=(
    -o "Dir::Etc::sourcelist=$state/sources.list" -o "Dir::Etc::sourceparts=$state/parts" -o "Dir::State::lists=$state/lists"
    -o "Dir::Cache=$state/cache" -o Dir::State::status=/dev/null -o Acquire::Languages=none -o APT::Sandbox::User=root
    -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o Debug::NoLocking=true
  )
  apt-get "${apt_options[@]}" -qq update
  apt-get "${apt_options[@]}" -q "${@:3}"
)

# Usage: unpack_debian ARCHITECTURE FOLDER [--with-dependencies] PACKAGE...
# Unpacks packages of the machine's release, with its security updates, and runs none of their scripts. The folder's
# var/lib/dpkg/status describes them, for `dpkg-query --root`.
unpack_debian() (
  architecture=$1 folder=$2 debs=$(mktemp -d)
  trap 'rm -rf "$debs"' EXIT
  shift 2
  sources=$(debian_sources deb)
  mkdir -p "$debs/partial" "$folder/var/lib/dpkg"
  cd "$debs" || exit
  if [ "$1" = --with-dependencies ]; then
    private_apt "$sources" "$architecture" install -y --download-only --no-install-recommends -o "Dir::Cache::archives=$debs" "${@:2}"
  else
    private_apt "$sources" "$architecture" download "$@"
  fi
  for deb in *.deb; do
    dpkg-deb --fsys-tarfile "$deb" | tar --extract --keep-directory-symlink --directory "$folder"
    printf 'Status: install ok unpacked\n%s\n\n' "$(dpkg-deb --field "$deb" Package Architecture Multi-Arch Version Source Maintainer Description)" \
      >>"$folder/var/lib/dpkg/status"
  done
)

# Usage: unpack_suite SUITE ARCHITECTURE FOLDER PACKAGE. Unpacks one package of another release of Debian.
unpack_suite() (
  mkdir -p "$3" && cd "$3" || exit
  private_apt "deb $DEBIAN_KEYS $(debian_mirror) $1 main" "$2" download "$4"
  dpkg-deb --extract ./*.deb .
  rm ./*.deb
)

# Usage: cmake_setting BUILD_FOLDER NAME
cmake_setting() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"; }

# Prints what `uname -m` says where the program can run.
machine_of() {
  case $(LC_ALL=C readelf --file-header "$1") in
    *AArch64*) echo aarch64 ;;
    *X86-64*) echo x86_64 ;;
    *) die "$1 is for neither amd64 nor arm64" ;;
  esac
}
