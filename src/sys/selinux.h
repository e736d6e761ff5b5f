// SELinux's labels and verdicts, straight from the kernel: libselinux would add to every start on every node.
#pragma once

#include <initializer_list>
#include <string>

namespace wherry {

bool selinux_is_enabled();

// These take an O_PATH descriptor too. The label is empty if the file has none.
std::string selinux_label_of(int file);
bool set_selinux_label(int file, const std::string& label);

// Whether the kernel would let a process do all that to an object, which it also does in permissive mode. It throws if
// the policy does not know a label, or forbids asking.
bool selinux_allows(const std::string& process_label, const std::string& object_label, const std::string& object_class,
                    std::initializer_list<const char*> permissions);

// Gives compiled code the label of an image's files, which every container may map and none may change. It does nothing
// without SELinux, or if the policy or the file system has no such label.
void share_with_labelled_containers(int file) noexcept;

}  // namespace wherry
