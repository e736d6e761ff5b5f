# shellcheck shell=bash disable=SC2034
# The shells that the tool writes completions for, beside bash.
packages=(fish zsh)
