// `wherry run --watch`: a new guest for each new version of a file, and the old one until the new one has loaded.
#pragma once

#include <functional>
#include <string>

namespace wherry::cli {

// `become_shim` is called in a child, with the descriptor that RunRequest.gate_fd describes, and never returns.
[[noreturn]] void watch(const std::string& path, const std::function<void(int gate)>& become_shim);

}  // namespace wherry::cli
