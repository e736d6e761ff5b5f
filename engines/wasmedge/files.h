// Small helpers for files and their errors.
#pragma once

#include <filesystem>
#include <string>

namespace wherry::wasmedge {

// Changes when the file is replaced or rewritten. Empty if there is no such file.
std::string revision_of(const std::filesystem::path& file);

// Empty if the file cannot be read.
std::string contents_of(const std::filesystem::path& file);

// The text for errno.
std::string last_error();

// Throws "OPERATION: CAUSE" if a system call's result is negative.
void check_call(long result, const std::string& operation);

}  // namespace wherry::wasmedge
