#include "jail/selinux_label.h"

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/selinux.h"

namespace wherry {
namespace {

bool may_run(const std::string& label, const Blob& code) {
  return selinux_allows(label, selinux_label_of(code.fd()), "file", {"open", "getattr", "read", "map", "execute"});
}

Blob private_copy(const Blob& code, const std::string& mount_label) {
  Blob copy(memory_file("compiled").release(), code.size());
  copy_bytes(code.fd(), copy.fd(), code.size());
  seal(copy.fd());
  if (mount_label.empty() || !set_selinux_label(copy.fd(), mount_label)) share_with_labelled_containers(copy.fd());
  return copy;
}

// A file of /proc takes its process's label whenever it is looked up. Those that are already open would keep the old
// one, and so could no longer be read.
void relabel_own_files(int proc) {
  const Fd own = open_at(proc, "self", O_PATH | O_DIRECTORY);
  for (const auto& name : list_dir(own.get())) {
    const Fd looked_up(::openat(own.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  }
}

}  // namespace

void require_label_may_read(const std::string& label, int folder_or_file) {
  // Without SELinux, the jail refuses the label.
  if (label.empty() || !selinux_is_enabled()) return;
  const mode_t mode = stat_of(folder_or_file).st_mode;
  const std::string object = selinux_label_of(folder_or_file);
  if (object.empty()) return;
  try {
    if (S_ISDIR(mode) ? selinux_allows(label, object, "dir", {"search"})
                      : !S_ISREG(mode) || selinux_allows(label, object, "file", {"read"})) {
      return;
    }
  } catch (const Error& error) {
    fail(Code::InvalidArgument, "apply process.selinuxLabel {}: {}", quote(label), error.what());
  }
  fail(Code::PermissionDenied, "SELinux does not let {} read {}", label, object);
}

void keep_usable_under_label(Payload& payload, const Spec& spec, const ProcessSpec& process) {
  if (process.selinux_label.empty() || !selinux_is_enabled()) return;
  // containerd's own files are not Wherry's to label. A mapping outlasts the change, and costs nothing until it is
  // read.
  if (const auto* oci = std::get_if<Oci>(&payload.source)) {
    for (const Layer& layer : oci->layers) layer.blob.bytes();
  } else {
    std::get<File>(payload.source).blob.bytes();
  }
  try {
    for (auto& [name, code] : payload.code) {
      if (!may_run(process.selinux_label, code)) code = private_copy(code, spec.mount_label);
    }
  } catch (const Error& error) {
    fail(error.code(), "apply process.selinuxLabel {}: {}", quote(process.selinux_label), error.what());
  }
}

Fd open_selinux_label(int proc) {
  // Another security module could take the write for its own.
  if (read_if_exists(proc, "filesystems").value_or("").find("selinuxfs") == std::string::npos) {
    fail(Code::FailedPrecondition, "cannot apply process.selinuxLabel: SELinux is not enabled on this node");
  }
  return open_at(proc, "thread-self/attr/current", O_WRONLY);
}

void take_selinux_label(const std::string& label, int current, int proc) {
  if (::write(current, label.data(), label.size()) >= 0) return relabel_own_files(proc);
  const int number = errno;
  const std::string step = text("apply process.selinuxLabel {}", quote(label));
  if (number == EACCES) {
    fail(Code::PermissionDenied,
         "{}: the node's policy does not grant the container runtime setcurrent and dyntransition, as "
         "container-selinux does",
         step);
  }
  if (number == EPERM) {
    fail(Code::FailedPrecondition, "{}: a plugin has started a thread, after which SELinux lets no label change", step);
  }
  throw_errno(number, step);
}

}  // namespace wherry
