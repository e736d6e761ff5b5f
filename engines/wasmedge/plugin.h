// One plugin file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api.h"

namespace wherry::wasmedge {

// The `.so` files under a folder in the order of their paths, or just the file that `place` names. Throws the cause.
std::vector<std::filesystem::path> plugin_files(const std::filesystem::path& place);

class Plugin {
 public:
  // Runs the file's native code. Throws the cause. Any other library, such as one that a plugin beside it needs, has
  // no name and no instances.
  explicit Plugin(const std::filesystem::path& file);

  const std::string& name() const { return name_; }

  // Only an instance tells the name by which guests import it.
  std::vector<Instance*> instantiate() const;

 private:
  std::string name_;
};

std::string import_name(const Instance* instance);

}  // namespace wherry::wasmedge
