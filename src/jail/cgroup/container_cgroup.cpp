#include "jail/cgroup/container_cgroup.h"

#include <algorithm>

#include "jail/cgroup/devices.h"
#include "jail/cgroup/limits.h"
#include "sys/fail.h"

namespace wherry {

ContainerCgroup::ContainerCgroup(const std::string& cgroups_path)
    : scope_(SystemdScope::parse(cgroups_path)), files_(scope_ ? scope_->cgroup_path() : cgroups_path) {}

void ContainerCgroup::require_unused() const {
  if (!files_.processes().empty())
    fail(Code::FailedPrecondition, "linux.cgroupsPath names a cgroup that has processes");
}

void ContainerCgroup::create(const Resources& resources) const {
  files_.create();
  apply_limits(files_, resources);
  restrict_devices(files_, resources.devices);
}

Fd ContainerCgroup::before_spawn(const Resources& resources) const {
  if (scope_) return {};
  if (files_.is_v2()) create(resources);
  return files_.open_v2();
}

// Under v1 the process joins by itself, so it can start while the cgroups are being made.
void ContainerCgroup::after_spawn(pid_t pid, const Resources& resources) const {
  if (scope_) scope_->start(pid, resources, files_.is_v2());
  if (scope_ && files_.is_v2() && !std::ranges::binary_search(files_.processes(), pid)) {
    fail(Code::FailedPrecondition, "systemd did not put the container in {}", scope_->cgroup_path());
  }
  if (scope_ || !files_.is_v2()) create(resources);
}

void ContainerCgroup::update(const Resources& resources) const {
  // The kernel goes first, so that systemd never keeps a value that the kernel refused.
  apply_limits(files_, resources);
  if (!scope_) return;
  scope_->update(resources, files_);
  apply_limits(files_, resources);  // systemd rounds some values.
}

void ContainerCgroup::destroy() const {
  files_.kill_and_wait();
  if (scope_ && files_.read(files_.is_v2() ? "cgroup.procs" : "pids.current")) scope_->stop();
  files_.remove();
}

}  // namespace wherry
