# shellcheck shell=bash
# For scripts that run inside scripts/test-host.

# Starts the containerd on PATH, without CRI, and waits for its socket.
start_containerd() {
  export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
  mkdir /etc/containerd
  printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >/etc/containerd/config.toml
  containerd &>/var/log/containerd.log &
  for _ in {1..1200}; do
    [ ! -S /run/containerd/containerd.sock ] || return 0
    kill -0 $! 2>/dev/null || break
    sleep 0.05
  done
  die "containerd did not start: $(tail -n 5 /var/log/containerd.log)"
}
