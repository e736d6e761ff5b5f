# shellcheck shell=bash disable=SC2034
# What the pages of docs/languages take for granted on a developer's machine.
packages=(ca-certificates curl python3-venv unzip)
