// Finding the files that a component's `files` and `exclude_files` name.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>

#include "field.h"
#include "manifest_file.h"

namespace wherry::spin {

// From where the component sees each to its absolute path.
using FoundFiles = std::map<std::string, std::string>;

inline constexpr std::size_t kMaxAppFiles = 100'000;

// One serves a whole app, which the limits apply to.
class FileFinder {
 public:
  FileFinder(const std::string& folder, Listing listing) : folder_(folder), listing_(listing) {}

  FoundFiles files_of(const Field& component);

 private:
  class Search;

  std::filesystem::path folder_;
  Listing listing_;
  std::size_t file_count_ = 0;
  std::size_t step_count_ = 0;
};

}  // namespace wherry::spin
