// The commands for a node. docs/cli.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace wherry::cli {

// Where to look. Empty means the usual places.
struct NodePaths {
  std::string config;
  std::string shim_dir;
};

void install(const NodePaths& paths, bool dry_run);
void uninstall(const NodePaths& paths, bool dry_run);

// For the installer's DaemonSet. `config` is a path on the node.
void install_on_node(const std::string& config);

// False if it found a fault.
bool doctor(const NodePaths& paths, bool run_guest);

void list_cache(const NodePaths& paths, bool as_json);

struct PruneRequest {
  bool all = false;
  std::string keep_size;
  std::string unused_for;
};
void prune_cache(const NodePaths& paths, const PruneRequest& request);

inline constexpr const char* kDefaultEngine = "wasmtime";

struct WarmRequest {
  std::vector<std::string> targets;  // Wasm files, OCI archives and layouts, or names of images in containerd.
  std::vector<std::string> engines;  // Empty means kDefaultEngine.
  std::string address;
  std::string containerd_namespace = "k8s.io";
};
// False if any target failed.
bool warm_cache(const NodePaths& paths, const WarmRequest& request);

}  // namespace wherry::cli
