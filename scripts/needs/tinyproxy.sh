# shellcheck shell=bash disable=SC2034
# The HTTP proxy that guests' requests are sent through. This package has the program and no service.
packages=(tinyproxy-bin)
