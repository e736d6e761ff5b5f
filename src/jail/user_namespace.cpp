#include "jail/user_namespace.h"

#include <sched.h>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry {
namespace {

std::string to_lines(const std::vector<IdMapping>& ranges) {
  std::string lines;
  for (const auto& range : ranges) lines += text("{} {} {}\n", range.container_id, range.host_id, range.size);
  return lines;
}

}  // namespace

Fd make_user_namespace(const IdMappings& mappings) {
  if (mappings.uids.empty() || mappings.gids.empty()) {
    fail(Code::InvalidArgument, "a new user namespace needs both uidMappings and gidMappings");
  }
  const Process holder = hold_namespaces(CLONE_NEWUSER);
  // The caller may be in a PID namespace other than that of /proc.
  const std::string info = read_file(text("/proc/self/fdinfo/{}", holder.pidfd()));
  const std::string folder = text("/proc/{}", status_field(info, "Pid"));
  write_control(AT_FDCWD, folder + "/uid_map", to_lines(mappings.uids));
  write_control(AT_FDCWD, folder + "/gid_map", to_lines(mappings.gids));
  return open_file(folder + "/ns/user", O_RDONLY);
}

Fd open_user_namespace(const Spec& spec) {
  const NamespaceSpec* user = spec.find_namespace("user");
  if (user == nullptr) return {};
  return user->path.empty() ? make_user_namespace(spec.mappings) : open_file(user->path, O_RDONLY);
}

}  // namespace wherry
