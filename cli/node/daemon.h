// The containerds that are running on this node, as /proc shows them.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace wherry::cli {

struct Daemon {
  std::string program;
  std::string config;
  std::string address;                     // Empty unless its command line has one.
  std::optional<std::string> search_path;  // Its PATH, with its own folder, where it looks for shims too.
  std::string service;                     // The systemd unit that holds it, without `.service`, or empty.
};

// Leaves out those in containers, such as the nodes of kind, and those of other users.
std::vector<Daemon> running_containerds();

}  // namespace wherry::cli
