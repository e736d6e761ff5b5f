# shellcheck shell=bash disable=SC2034
# qemu-aarch64, which runs the tool of a cross build for its completions.
packages=(qemu-user)
