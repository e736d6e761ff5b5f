// Resolves paths as a process inside a container would, from outside it. Links and `..` never lead out of the root, and
// volumes can be grafted on without mounting them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/fd.h"

namespace wherry {

// Opens `name` in `folder` with somebody's rights; an empty name opens `folder` itself anew, whatever it is. The result
// is empty when there is no such file. A refusal throws PermissionDenied.
using Opener = std::function<Fd(int folder, const std::string& name, int flags)>;

// The Opener with the caller's own rights.
Fd open_as_caller(int folder, const std::string& name, int flags);

class RootView {
 public:
  explicit RootView(Fd root);

  // Shows the host's `source` at `destination`. An empty source shows nothing there.
  void graft(std::string_view destination, std::string source);

  // Shows a mount that is attached nowhere. `mount` is called only if a path leads there, and owns what it returns.
  void graft_detached(std::string_view destination, std::function<int()> mount);

  struct Resolved {
    std::string path;  // Absolute, and free of links.
    Fd fd;             // An O_PATH descriptor, or empty when nothing is there.
    bool is_detached = false;
  };
  Resolved resolve(std::string_view path) const;

  // For a process that needs the right to search each folder on the way, but was put into `cwd` without it.
  Resolved resolve(std::string_view path, std::string_view cwd, const Opener& open) const;

 private:
  struct Graft {
    std::string source;
    std::function<int()> mount;
  };
  // From the root down. `..` pops it instead of asking the kernel, so moving a folder meanwhile cannot lead outside.
  using Trail = std::vector<Resolved>;

  void add(std::string_view destination, Graft graft);
  void walk(Trail& trail, std::string_view path, const Opener& open) const;
  Resolved open_child(const Resolved& parent, const std::string& name, const Opener& open) const;

  Fd root_;
  std::map<std::string, Graft> grafts_;
};

}  // namespace wherry
