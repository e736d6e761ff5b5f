// A container's cgroup together with its driver, which the form of the path decides.
#pragma once

#include <optional>
#include <string>

#include "jail/cgroup/cgroup.h"
#include "jail/cgroup/systemd.h"
#include "oci/resources.h"

namespace wherry {

class ContainerCgroup {
 public:
  explicit ContainerCgroup(const std::string& cgroups_path);

  const Cgroup& files() const { return files_; }
  bool uses_systemd() const { return scope_.has_value(); }

  // Removing a cgroup kills its processes, so a container must not share one.
  void require_unused() const;

  // The two halves of creating it, around the start of the first process. The first returns the v2 folder to start in.
  Fd before_spawn(const Resources& resources) const;
  void after_spawn(pid_t pid, const Resources& resources) const;

  void update(const Resources& resources) const;
  void destroy() const;

 private:
  void create(const Resources& resources) const;

  std::optional<SystemdScope> scope_;
  Cgroup files_;
};

}  // namespace wherry
