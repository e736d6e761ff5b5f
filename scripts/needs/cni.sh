# shellcheck shell=bash disable=SC2034
# The CNI plugins, in /usr/lib/cni.
packages=(containernetworking-plugins iptables)
