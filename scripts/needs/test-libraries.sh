# shellcheck shell=bash disable=SC2034
# What the unit tests build with.
packages=(libgmock-dev libgtest-dev librapidcheck-dev)
