// The systemd cgroup driver: each container is a transient scope, named by a path of the form `SLICE:PREFIX:NAME`.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "jail/cgroup/cgroup.h"
#include "oci/resources.h"

namespace wherry {

class SystemdScope {
 public:
  // Unset when `cgroups_path` has another form.
  static std::optional<SystemdScope> parse(const std::string& cgroups_path);

  std::string cgroup_path() const;

  // systemd is told the limits as well, or its next reload would undo them.
  void start(pid_t pid, const Resources& resources, bool v2) const;
  void update(const Resources& resources, const Cgroup& cgroup) const;  // `cgroup` has the new limits already.
  void stop() const;

 private:
  SystemdScope(std::string slice, std::string unit) : slice_(std::move(slice)), unit_(std::move(unit)) {}

  std::string slice_;
  std::string unit_;
};

}  // namespace wherry
