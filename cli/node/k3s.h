// k3s and RKE2 write containerd's main file anew at each start, from a Go template. These are the edits to that.
#pragma once

#include <string>
#include <vector>

#include "node/node.h"
#include "node/registration.h"

namespace wherry::cli {

struct RancherTemplate {
  std::string path;
  int version;  // Of the configuration that it renders.

  // The one that the node uses, whether or not it exists.
  static RancherTemplate of(const Node& node);

  // The folder of drop-ins that newer releases import by themselves, relative to the main file.
  std::string drop_in_folder() const { return version >= 3 ? "config-v3.toml.d" : "config.toml.d"; }

  // Makes it import that folder.
  FileEdit with_import() const;

  // For containerd 1, where a drop-in would displace the node's own CRI settings.
  FileEdit with_runtimes(const Node& node, const ContainerdConfig& rendered, const std::vector<Shim>& shims) const;
};

std::vector<FileEdit> unregister_from_templates(const Node& node);

}  // namespace wherry::cli
