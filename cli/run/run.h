// `wherry run`. docs/run.md describes it.
#pragma once

#include <string>
#include <vector>

namespace wherry::cli {

struct RunRequest {
  std::string target;
  std::vector<std::string> args;
  std::vector<std::string> env;
  std::vector<std::string> volumes;
  std::vector<std::string> listen;
  std::vector<std::string> options;
  std::string workdir;
  std::string memory;
  std::string engine;
  bool watch = false;
};

// Ends the process as the guest ends.
[[noreturn]] void run_guest(const RunRequest& request, const std::string& shim_dir);

}  // namespace wherry::cli
