# shellcheck shell=bash disable=SC2034
# The linters that Debian has. The others come with the python and rust recipes.
packages=(clang-format-22 clang-tidy-22 git shellcheck)
