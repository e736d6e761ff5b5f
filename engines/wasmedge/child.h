// Work that must leave no trace in this process. Call these only while it has a single thread.
#pragma once

#include <functional>
#include <string>

namespace wherry::wasmedge {

// Runs `work` in a child that has none of our descriptors, and returns its text or throws its Error. `operation`
// starts the message if the child dies.
std::string in_child(const std::string& operation, const std::function<std::string()>& work);

// For such a child: become nobody, in a root with nothing to open.
void drop_privileges();

}  // namespace wherry::wasmedge
