// The Kubernetes distributions that bring a containerd of their own, and where each keeps it.
#pragma once

#include <array>
#include <cstdint>

namespace wherry::cli {

// Who writes containerd's main file.
enum class Author : std::uint8_t {
  Operator,
  Rancher,   // At each start, from a Go template.
  K0s,       // At each start, for as long as the file has k0s's marker.
  MicroK8s,  // At each start, from a template that is TOML too.
  Docker,    // At each start, for a containerd without CRI.
};

struct Distribution {
  const char* name;
  Author author;
  const char* config;
  const char* programs;  // The folder of its containerd and runc. A relative one starts at the configuration's.
  const char* socket;
  const char* service_word;             // Any service that runs its containerd has this in its name.
  std::array<const char*, 2> services;  // The usual ones.
};

// Within the data folder of k3s or RKE2, which a flag can move.
inline constexpr const char* kRancherConfig = "agent/etc/containerd/config.toml";
inline constexpr const char* kMicroK8sTemplate = "containerd-template.toml";

inline constexpr Distribution kPlain{.name = "containerd",
                                     .author = Author::Operator,
                                     .config = "/etc/containerd/config.toml",
                                     .programs = nullptr,
                                     .socket = "/run/containerd/containerd.sock",
                                     .service_word = "containerd",
                                     .services = {"containerd", "containerd"}};

inline constexpr Distribution kK3s{.name = "k3s",
                                   .author = Author::Rancher,
                                   .config = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
                                   .programs = "../../../data/current/bin",
                                   .socket = "/run/k3s/containerd/containerd.sock",
                                   .service_word = "k3s",
                                   .services = {"k3s", "k3s-agent"}};

inline constexpr Distribution kRke2{.name = "RKE2",
                                    .author = Author::Rancher,
                                    .config = "/var/lib/rancher/rke2/agent/etc/containerd/config.toml",
                                    .programs = "../../../bin",
                                    .socket = "/run/k3s/containerd/containerd.sock",
                                    .service_word = "rke2",
                                    .services = {"rke2-server", "rke2-agent"}};

inline constexpr Distribution kK0s{.name = "k0s",
                                   .author = Author::K0s,
                                   .config = "/etc/k0s/containerd.toml",
                                   .programs = "/var/lib/k0s/bin",
                                   .socket = "/run/k0s/containerd.sock",
                                   .service_word = "k0s",
                                   .services = {"k0sworker", "k0scontroller"}};

inline constexpr Distribution kMicroK8s{
    .name = "MicroK8s",
    .author = Author::MicroK8s,
    .config = "/var/snap/microk8s/current/args/containerd.toml",
    .programs = "/snap/microk8s/current/bin",
    .socket = "/var/snap/microk8s/common/run/containerd.sock",
    .service_word = "microk8s",
    .services = {"snap.microk8s.daemon-containerd", "snap.microk8s.daemon-containerd"}};

inline constexpr Distribution kDocker{.name = "Docker",
                                      .author = Author::Docker,
                                      .config = "/var/run/docker/containerd/containerd.toml",
                                      .programs = nullptr,
                                      .socket = "/var/run/docker/containerd/containerd.sock",
                                      .service_word = "docker",
                                      .services = {"docker", "docker"}};

inline constexpr std::array kKubernetesDistributions{&kK3s, &kRke2, &kK0s, &kMicroK8s};

}  // namespace wherry::cli
