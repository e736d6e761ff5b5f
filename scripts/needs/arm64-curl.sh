# shellcheck shell=bash disable=SC2034
# What the recipe curl holds, built for arm64 on another machine.
# shellcheck source=scripts/needs/curl.sh
source "$WHERRY_ROOT/scripts/needs/curl.sh"

provide() {
  local libraries
  libraries=$(need arm64-libraries)
  build_curl "$1" --toolchain "$WHERRY_ROOT/cmake/arm64.cmake" -DCMAKE_SYSROOT="$libraries/root"
}
