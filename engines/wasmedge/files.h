// Small helpers for files.
#pragma once

#include <filesystem>
#include <string>

namespace wherry::wasmedge {

// Changes when the file is replaced or rewritten. Empty if there is no such file.
std::string revision_of(const std::filesystem::path& file);

// Empty if the file cannot be read.
std::string contents_of(const std::filesystem::path& file);

}  // namespace wherry::wasmedge
