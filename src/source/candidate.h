// A guest that has no container yet, and how it travels to a shim's executable.
#pragma once

#include <string>
#include <vector>

#include "sys/process.h"
#include "wherry/runtime_context.h"

namespace wherry {

struct Candidate {
  Source source;
  std::vector<std::string> args{};
  std::vector<std::string> env{};
  std::map<std::string, Blob> code{};  // By the name of its CompileUnit.

  // The folder of the image's files, if the source is the File of an engine's AppManifest. The shim finds the rest.
  std::optional<Blob> root{};
};

// For judging it: there are no limits, and the working directory is the root.
RuntimeContext context_of(const Candidate& candidate, Options options);

// Gives the command a descriptor, which it borrows, and returns the path by which the command can open that.
std::string hand_over(Command& command, int fd);

// Adds the flag -guest. The command borrows the candidate's descriptors, and the one that is returned.
[[nodiscard]] Fd pass_candidate(Command& command, const Candidate& candidate);

// The other end, given that flag's value. Call it once.
Candidate read_candidate(const std::string& path);

}  // namespace wherry
