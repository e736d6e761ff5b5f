# shellcheck shell=bash disable=SC2034
# The HTTP load generator of the benchmarks.
packages=(wrk)
