// Opening files from the shim with the rights of a container's process. The kernel judges, so ACLs, idmapped mounts and
// network file systems have their say. Only the calling thread takes on those rights, for one system call at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "oci/spec.h"
#include "wherry/fd.h"

namespace wherry {

// What the kernel consults when a thread opens a file. The ids are the host's.
struct FileRights {
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::vector<std::uint32_t> groups;
  std::uint64_t capabilities = 0;
};

class FileUser {
 public:
  // `process` is the container's own, or an exec in it.
  FileUser(const Spec& spec, const ProcessSpec& process);

  // Runs `lookup` on a thread that ends with it, since a failure can leave a thread with the container's rights.
  void isolate(const std::function<void()>& lookup) const;

  // An Opener, for use inside isolate().
  Fd operator()(int folder, const std::string& name, int flags) const;

 private:
  bool capabilities_reach(int file) const;

  IdMappings mappings_;
  FileRights rights_;
  std::string selinux_label_;
};

}  // namespace wherry
