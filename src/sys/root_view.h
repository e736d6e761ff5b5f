// Resolves paths as a process inside a container would, from outside it. Links and `..` never lead out of the root, and
// volumes can be grafted on without mounting them.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "wherry/fd.h"

namespace wherry {

class RootView {
 public:
  explicit RootView(Fd root);

  // Shows the host's `source` at `destination`. An empty source shows nothing there.
  void graft(std::string_view destination, std::string source);

  struct Resolved {
    std::string path;  // Absolute, and free of links.
    Fd fd;             // An O_PATH descriptor, or empty when nothing is there.
  };
  Resolved resolve(std::string_view path) const;

 private:
  Fd open_child(int parent, const std::string& path) const;

  Fd root_;
  std::map<std::string, std::string> grafts_;
};

}  // namespace wherry
