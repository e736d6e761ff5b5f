// The entries of `imports` in containerd's configuration, read as Go's filepath.Glob reads them.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace wherry::cli {

class Import {
 public:
  // `entry` as the file `importer` has it.
  Import(const std::string& importer, const std::string& entry);

  // Only a `*` makes a pattern. Without one, `?` and `[` stand for themselves, and the file must exist.
  bool is_pattern() const { return path_.find('*') != std::string::npos; }

  // Whether containerd would read `path` for this entry, if it existed.
  bool covers(const std::string& path) const;

  // In containerd's order. `planned` are files that do not exist yet.
  std::vector<std::string> files(const std::vector<std::string>& planned) const;

  // A file with Wherry's name that this pattern covers.
  std::optional<std::string> own_file() const;

 private:
  std::string path_;
};

// Whether two paths lead to the same place, which need not exist.
bool is_same_path(const std::string& one, const std::string& other);

}  // namespace wherry::cli
