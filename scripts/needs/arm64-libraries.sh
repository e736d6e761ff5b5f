# shellcheck shell=bash disable=SC2034
# A cross compiler, and in root/ the arm64 builds of the libraries that the Wasmtime shim and the tool link.
# shellcheck source=scripts/needs/build-tools.sh
source "$WHERRY_ROOT/scripts/needs/build-tools.sh"
contents=("${packages[@]}")
# shellcheck source=scripts/needs/cli-libraries.sh
source "$WHERRY_ROOT/scripts/needs/cli-libraries.sh"
mapfile -t contents < <(printf '%s\n' "${contents[@]}" "${packages[@]}" libc6-dev | grep -e '-dev$')
packages=(g++-aarch64-linux-gnu)
version=$(cksum <<<"${contents[*]}" | cut -d ' ' -f 1)

provide() {
  unpack_debian arm64 "$1/root" --with-dependencies "${contents[@]}"
  # Absolute links would lead to this machine's files.
  find "$1/root" -type l -lname '/*' -printf '%l\0%p\0' | while read -rd '' target && read -rd '' link; do
    ln -sfn "$1/root$target" "$link"
  done
}
