# shellcheck shell=bash disable=SC2034
# For the tests of roots that are not kernel overlays.
packages=(e2fsprogs fuse-overlayfs fuse3)
