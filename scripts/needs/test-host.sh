# shellcheck shell=bash disable=SC2034
# What scripts/test-host runs.
packages=(iproute2 mount tini util-linux)
