// `wherry run --watch`: a new guest for each new version of its files, and the old one until the new one has loaded.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace wherry::cli {

// The files that the guest is made from. While the first is missing, there is no version to take up.
using ListInputs = std::function<std::vector<std::string>()>;

// `become_shim` is called in a child, with the descriptor that RunRequest.gate_fd describes, and never returns.
[[noreturn]] void watch(const ListInputs& list_inputs, const std::function<void(int gate)>& become_shim);

}  // namespace wherry::cli
