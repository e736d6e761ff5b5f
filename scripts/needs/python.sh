# shellcheck shell=bash disable=SC2034
# A virtual environment with the test and lint tools of tests/requirements.txt.
packages=(ca-certificates python3-venv)
version=$(sha256sum <"$WHERRY_ROOT/tests/requirements.txt" | cut -c-12)

provide() {
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install --quiet --requirement "$WHERRY_ROOT/tests/requirements.txt"
}
