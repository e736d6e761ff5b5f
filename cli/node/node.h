// Which containerd a command is about: its distribution, its files, and the process if it is running.
#pragma once

#include <optional>
#include <string>

#include "node/containerd_config.h"
#include "node/daemon.h"
#include "node/distributions.h"

namespace wherry::cli {

struct Node {
  const Distribution* distribution = &kPlain;
  std::string config;  // The main file that containerd reads.
  std::string named;   // The template or the drop-in that --config named, or empty.
  std::optional<Daemon> daemon;

  // `given` is the value of --config. Without one, a running containerd comes before files that lie on the disk.
  static Node find(const std::string& given);

  // As containerd would read it now.
  ContainerdConfig load(const std::vector<FileEdit>& planned = {}) const;

  Author author() const;

  // A path beside the main file.
  std::string beside(const std::string& name) const;

  // The containerd that is known to read these files. The PATH's counts only for the usual main file.
  std::optional<std::string> containerd() const;

  // Where that containerd would find a program.
  std::optional<std::string> find_program(const std::string& name) const;

  // What to restart.
  std::string service() const;
};

}  // namespace wherry::cli
