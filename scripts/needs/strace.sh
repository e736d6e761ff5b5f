# shellcheck shell=bash disable=SC2034
# For the tests that make system calls fail.
packages=(strace)
