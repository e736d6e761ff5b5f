# shellcheck shell=bash disable=SC2034
# What scripts/package runs.
packages=(binutils dpkg-dev jq rpm)
