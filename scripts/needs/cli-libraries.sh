# shellcheck shell=bash disable=SC2034
# What the `wherry` tool builds with, beside the build tools.
packages=(libarchive-dev libcli11-dev libzstd-dev zlib1g-dev)
